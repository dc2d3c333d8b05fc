"""A spread, market impact under the square-root law, and a borrow fee."""

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from factorsieve import CostModel, CostRates, Floats, InputError, Panel
from factorsieve_plugins.costs.rates import BasisPoints, decimal, filled, numbers

_TRADING_DAYS = 252
# The periods from which volatility is estimated: a year of them, but two years of months.
_LEAST_PERIODS, _LEAST_KNOWN = 24, 6
# No market's typical asset moves this much in a day.
_IMPLAUSIBLE = 0.15


class Impact(CostModel):
    """A trade of z, a share of wealth, costs |z|·(spread + impact·σ·√(|z|·capital/volume))."""

    volume: str
    """The column of average traded value a day, in the currency of `capital`."""
    volatility: str | None = None
    """The column of daily volatility, as a decimal. By default it comes from past returns."""
    spread_bps: BasisPoints = 5.0
    """What a small trade pays, in basis points: half the bid-ask spread, and fees."""
    impact: float = Field(default=1.0, ge=0)
    """The coefficient of the square-root law."""
    borrow_bps: BasisPoints = 0.0
    """What a short position costs a year, in basis points."""
    volume_unit: PositiveFloat = 1.0
    """What 1 in the volume column stands for, such as 1e6 for a column in millions."""

    def check(self, panel: Panel) -> None:
        self.rates(panel, 1.0)

    def rates(self, panel: Panel, capital: float | None) -> CostRates:
        if capital is None:
            raise InputError(
                "impact depends on the size of the fund. Set capital, such as capital = 5e8, "
                "in [backtest] or backtest()."
            )
        traded = numbers(self.volume, panel)
        if (traded < 0).any():
            raise InputError(
                f"the column {self.volume!r} has negative values, so it is not a traded value. "
                "Give one that is neither standardised nor a logarithm."
            )
        traded = filled(np.where(traded > 0, traded, np.nan), self.volume, dear=False)
        slope = self.impact * self._volatility(panel) * np.sqrt(capital / self.volume_unit / traded)
        spread, borrow = decimal(self.spread_bps, panel), decimal(self.borrow_bps, panel)
        return CostRates(spread, spread, pd.Series(slope, panel.listed), borrow)

    def _volatility(self, panel: Panel) -> Floats:
        if self.volatility is None:
            return filled(_past_volatility(panel), "past returns", dear=True)
        values = filled(numbers(self.volatility, panel), self.volatility, dear=True)
        if values.min() < 0 or np.median(values) > _IMPLAUSIBLE:
            raise InputError(
                f"the column {self.volatility!r} runs from {values.min():.3g} and has the median "
                f"{np.median(values):.3g}, so it is not a daily volatility as a decimal. "
                "Convert it, or leave 'volatility' out to use past returns."
            )
        return values


def _past_volatility(panel: Panel) -> Floats:
    """The daily standard deviation of each listed asset; NaN if it has too few returns."""
    per_year = panel.frequency.per_year
    returns = panel.last(max(per_year, _LEAST_PERIODS)).returns_of(panel.listed)
    known = np.isfinite(values := returns.to_numpy())
    values, counts = np.where(known, values, 0), known.sum(axis=0)
    squares = np.einsum("tn,tn->n", values, values) - values.sum(axis=0) ** 2 / counts.clip(1)
    variances = np.maximum(squares, 0) / (counts - 1).clip(1) * min(per_year / _TRADING_DAYS, 1)
    return np.where(counts >= min(_LEAST_KNOWN, len(values)), np.sqrt(variances), np.nan)
