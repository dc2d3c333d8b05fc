"""An allocator: it turns the chosen factors into asset weights."""

import pandas as pd

from factorsieve import Allocator, Factors, Forecast, Need, Panel, hookimpl


class Method(Allocator):
    """The same amount in each chosen factor, long or short as its forecast says."""

    gross: float = 2.0
    """The sum of the weights' sizes."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({"factors", "forecast", "portfolios"})

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        direction = 2.0 * (forecast.center[chosen] >= 0) - 1
        weights = factors.portfolios[chosen].mul(direction).sum(axis=1)
        return weights * float(self.gross / (weights.abs().sum() or 1))


@hookimpl
def factorsieve_allocators() -> dict[str, type]:
    return {"NAME": Method}
