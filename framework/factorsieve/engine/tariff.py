"""A cost model's rates on each date, asked for once and shared by the accounts that pay them."""

import numpy as np

from factorsieve.arrays import Floats
from factorsieve.contracts.answers import checked_rates
from factorsieve.contracts.trading import CostModel
from factorsieve.data.panel import Panel
from factorsieve.work.calls import Caller


class Tariff:
    """A cost model, for a fund of a given size. Without a model, trading is free."""

    def __init__(
        self, model: CostModel | None, capital: float | None, panel: Panel, caller: Caller
    ) -> None:
        self.model, self.capital, self.panel, self.caller = model, capital, panel, caller
        self._latest: tuple[int, Floats] | None = None

    def rates(self, t: int) -> Floats:
        """The four rates of `CostRates` × the assets listed on date t."""
        if self.model is None:
            return np.zeros((4, len(self.panel._market.listings(t))))
        if self._latest is None or self._latest[0] != t:
            past = self.panel._cut(t, None, None)
            with self.caller.on(past.date):
                self._latest = t, checked_rates(self.model.rates(past, self.capital), past.listed)
        return self._latest[1]
