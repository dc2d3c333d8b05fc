"""Characteristics that follow from past returns alone. Each looks back from its own date."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError, suggest
from factorsieve.data import Market, with_columns
from factorsieve_adapters.reading.guards.timing import average_return
from factorsieve_adapters.reading.sizes import check_memory

_COVERAGE = 2 / 3  # the share of a window's returns that must be known
_WORKING_COPIES = 14


class _Past:
    """Statistics of trailing windows, dates × assets. Windows are given in months."""

    def __init__(self, market: Market) -> None:
        self.market, self.returns = market, market.returns
        self.logs = np.log1p(np.maximum(self.returns, -0.9999))

    def periods(self, months: int, least: int = 1) -> int:
        return max(least, round(months * self.market.frequency.per_year / 12))

    def mean(self, values: Floats, window: int, least: float | None = None) -> Floats:
        known = ~np.isnan(values)
        totals, counts = np.where(known, values, 0).cumsum(axis=0), known.cumsum(axis=0)
        for running in (totals, counts):
            running[window:] = running[window:] - running[:-window]
        return np.asarray(
            totals / np.where(counts >= (least or _COVERAGE * window), counts, np.nan)
        )

    def growth(self, months: int, skipped: int = 0) -> Floats:
        """The compound return from `months` ago to `skipped` months ago."""
        skip = self.periods(skipped, 0)
        window = max(1, self.periods(months) - skip)
        growth = np.expm1(window * self.mean(self.logs, window))
        return pd.DataFrame(growth).shift(skip).to_numpy()

    def moment(self, power: int) -> Floats:
        return self.mean(self.returns**power, self.periods(12, 4))

    @cached_property
    def volatility(self) -> Floats:
        return np.asarray(np.sqrt(np.maximum(self.moment(2) - self.moment(1) ** 2, 0)))

    def skewness(self) -> Floats:
        mean, spread = self.moment(1), np.where(self.volatility > 1e-6, self.volatility, np.nan)
        return np.asarray((self.moment(3) - 3 * mean * spread**2 - mean**3) / spread**3)

    def highest(self, values: Floats) -> Floats:
        window = self.periods(12, 4)
        least = int(np.ceil(_COVERAGE * window))
        return pd.DataFrame(values).rolling(window, min_periods=least).max().to_numpy()

    def drawdown(self) -> Floats:
        level = np.where(np.isnan(self.logs), np.nan, np.nancumsum(self.logs, axis=0))
        return np.asarray(-np.expm1(level - self.highest(level)))

    @cached_property
    def regression(self) -> tuple[Floats, Floats]:
        """The slope on the equal-weighted market over three years, and the residuals' spread."""
        y = self.returns
        x = np.where(np.isnan(y), np.nan, average_return(self.market)[:, None])

        def mean(values: Floats) -> Floats:
            return self.mean(values, self.periods(36, 8), self.periods(12, 4))

        mean_x, mean_y = mean(x), mean(y)
        variance, covariance = mean(x * x) - mean_x**2, mean(x * y) - mean_x * mean_y
        beta = covariance / np.where(variance > 1e-12, variance, np.nan)
        return beta, np.sqrt(np.maximum(mean(y * y) - mean_y**2 - beta * covariance, 0))


DERIVED: dict[str, Callable[[_Past], Floats]] = {
    "reversal": lambda past: past.growth(1),
    "momentum_6": lambda past: past.growth(6, 1),
    "momentum": lambda past: past.growth(12, 1),
    "long_reversal": lambda past: past.growth(36, 12),
    "seasonality": lambda past: past.growth(12, 11),
    "volatility": lambda past: past.volatility,
    "skewness": _Past.skewness,
    "max_return": lambda past: past.highest(past.returns),
    "drawdown": _Past.drawdown,
    "beta": lambda past: past.regression[0],
    "residual_volatility": lambda past: past.regression[1],
}


def with_derived(market: Market, wanted: bool | Sequence[str]) -> Market:
    """The market with the named characteristics added, or with all for True."""
    names = list(DERIVED if wanted is True else dict.fromkeys(wanted or ()))
    if not names:
        return market
    for name in names:
        if name not in DERIVED:
            raise InputError(f"derive: {name!r} is unknown. {suggest(name, DERIVED)}")
        if name in market.characteristic_names or name in market.attributes:
            raise InputError(
                f"derive: the data has a column {name!r} already. List the others in 'derive', "
                "or that one in 'ignore'."
            )
    shape = (len(names), len(market.codes))
    check_memory(_WORKING_COPIES * market.returns.nbytes + 4 * shape[0] * shape[1])
    table = np.empty(shape, dtype=np.float32)
    past, times = _Past(market), np.repeat(np.arange(len(market.dates)), np.diff(market.offsets))
    for row, name in zip(table, names, strict=True):
        row[:] = DERIVED[name](past)[times, market.codes]
    all_names = pd.Index([*market.characteristic_names, *names], dtype=object)
    whole = with_columns(market.characteristics, table)
    return replace(market, characteristic_names=all_names, characteristics=whole)
