"""Costs in proportion to the amount traded."""

from pydantic import Field

from factorsieve import CostModel, CostRates, Panel


class Proportional(CostModel):
    """A fixed share of the amount bought or sold."""

    bps: float = Field(default=10.0, ge=0)
    """The cost in basis points."""

    def rates(self, panel: Panel, capital: float | None) -> CostRates:
        return CostRates(buy=self.bps / 1e4, sell=self.bps / 1e4)
