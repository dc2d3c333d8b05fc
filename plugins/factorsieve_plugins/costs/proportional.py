"""Costs in proportion to the amount traded."""

from factorsieve import CostModel, CostRates, Panel
from factorsieve_plugins.costs.rates import BasisPoints, decimal


class Proportional(CostModel):
    """A share of the amount bought or sold. Each parameter is a number or a column."""

    bps: BasisPoints = 10.0
    """The cost in basis points."""
    buy_bps: BasisPoints | None = None
    """That of a purchase, where it differs."""
    sell_bps: BasisPoints | None = None
    """That of a sale, where it differs."""
    borrow_bps: BasisPoints = 0.0
    """What a short position costs a year."""

    def check(self, panel: Panel) -> None:
        self.rates(panel, None)

    def rates(self, panel: Panel, capital: float | None) -> CostRates:
        return CostRates(
            buy=decimal(self.bps if self.buy_bps is None else self.buy_bps, panel),
            sell=decimal(self.bps if self.sell_bps is None else self.sell_bps, panel),
            borrow=decimal(self.borrow_bps, panel),
        )
