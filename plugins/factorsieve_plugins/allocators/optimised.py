"""Allocators whose holdings come from the optimising trader."""

from typing import ClassVar

import pandas as pd
from pydantic import Field

from factorsieve import Allocator, Mandate, TradingInputs
from factorsieve_plugins.traders.optimise import Optimise

USUAL_GROSS = 2.0


class Optimised(Allocator):
    """An allocator that states an outlook, and trades on it as `optimise` does."""

    keeps_mandate: ClassVar[bool] = True

    cost_bps: float | None = Field(default=None, ge=0)
    """A flat cost to weigh against one period's gain, in place of the backtest's cost model."""

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        return Optimise(cost_bps=self.cost_bps).rebalance(target, holdings, inputs)


def sized(limits: Mandate, given: Mandate | None, gross: float) -> Mandate:
    """Under a mandate, the size of a target is a limit. The usual one gives way to a risk aim."""
    if given is None or (given.aim and gross == USUAL_GROSS):
        return limits
    return limits.filled(gross=gross)
