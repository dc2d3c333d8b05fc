"""A cost model: it says what a trade in each asset costs."""

from factorsieve import CostModel, CostRates, Panel, hookimpl


class Method(CostModel):
    """A commission, and a spread that is wider for assets that have been more volatile."""

    commission_bps: float = 2.0
    """Basis points of every amount bought or sold."""
    spread_bps: float = 8.0
    """Half the bid-ask spread of an asset of median volatility, in basis points."""

    def rates(self, panel: Panel, capital: float | None) -> CostRates:
        # Every listed asset needs a rate, also one that is new or outside the universe.
        volatility = panel.returns_of(panel.listed).tail(24).std()
        relative = (volatility / volatility.median()).fillna(1.0).clip(0.25, 4.0)
        rate = (self.commission_bps + self.spread_bps * relative) / 1e4  # rates are decimals
        return CostRates(buy=rate, sell=rate)


@hookimpl
def factorsieve_cost_models() -> dict[str, type]:
    return {"NAME": Method}
