"""A trader: it moves from the holdings towards a target."""

import pandas as pd

from factorsieve import Trader, TradingInputs, hookimpl


class Method(Trader):
    """Leaves a position alone while it is near its target, which saves the cost of small trades."""

    band: float = 0.25
    """How far a position may stray, as a share of its target."""

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        # Both are weights by asset, and leave out what is zero. So does the answer: it is sold.
        held = holdings.reindex(target.index, fill_value=0.0)
        return held.where((held - target).abs() <= self.band * target.abs(), target)


@hookimpl
def factorsieve_traders() -> dict[str, type]:
    return {"NAME": Method}
