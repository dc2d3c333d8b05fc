"""The point-in-time panel: all the data, or the part of it that was known on a date."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints, read_only
from factorsieve.data.cross_section import CrossSection
from factorsieve.data.derived import ByDate, Derived, Period
from factorsieve.data.frequency import Frequency, When
from factorsieve.data.market import Market
from factorsieve.data.universe import Universe
from factorsieve.errors import InputError

T = TypeVar("T")
_BLOCK = 64


def _last_listed(market: Market) -> int:
    """Forward returns end a period after their last rows, on a date that has no assets."""
    now = len(market.dates) - 1
    return now - 1 if now and market.offsets[now] == market.offsets[now + 1] else now


def market_behind(panel: "Panel") -> Market:
    """The arrays behind a panel, for code that reads or checks data. Plugins have no use for it."""
    return panel._market


class Panel:
    """Returns and characteristics up to `date`, read-only.

    The loop hands plugins a panel that ends on the decision date, limited to the strategy's
    window and universe. All its returns are in excess of the risk-free rate. Outside the loop, a
    last date that has returns and no rows shows the assets of the date before.
    """

    def __init__(
        self, market: Market, window: int | None = None, universe: Universe | None = None
    ) -> None:
        self._market = market
        self._window = window
        self._universe = universe or Universe()
        self._now = len(market.dates) - 1
        self._today = _last_listed(market)
        self._memory: dict[str, Derived] = {}

    def until(
        self,
        date: When,
        window: int | None = None,
        universe: Universe | Mapping[str, Any] | None = None,
    ) -> "Panel":
        """What was known on `date`: the latest `window` periods, for the assets of `universe`."""
        count = self.frequency.between(self._market.dates, None, date).stop
        if not count:
            raise InputError(f"The data starts on {self._market.dates[0]:%F}, after {date}.")
        rules = Universe(**universe) if isinstance(universe, Mapping) else universe
        past = self._cut(count - 1, window or self._window, rules or self._universe)
        past._today = _last_listed(past._market)
        return past

    def _cut(self, t: int, window: int | None, universe: Universe | None) -> "Panel":
        past = Panel(self._market.head(t + 1), window, universe)
        past._memory, past._today = self._memory, t
        return past

    @property
    def frequency(self) -> Frequency:
        """The length of a period; `frequency.per_year` of them make a year."""
        return self._market.frequency

    @cached_property
    def date(self) -> pd.Timestamp:
        """The latest date: in the loop, that of the decision."""
        return self._market.dates[-1]

    @cached_property
    def fine(self) -> "Panel":
        """The same span of time at the data's own frequency, which is better for measuring risk.

        It differs from this panel only where decisions are further apart than the data's dates.
        """
        market, now = self._market.unsampled(self._now)
        if market is self._market:
            return self
        window = None
        if self._window and self._window <= self._now:
            window = now - self._market.unsampled(self._now - self._window)[1]
        fine = Panel(market, window, self._universe)
        fine._memory = self._derived.fine
        return fine

    def last(self, periods: int) -> "Panel":
        """This panel with a window of at most so many periods."""
        return self._cut(self._now, min(periods, self._window or periods), self._universe)

    @cached_property
    def split(self) -> "tuple[Panel, Panel] | None":
        """An earlier panel, which is the same for 64 dates in a row, and the periods since.

        Work on the first can be done `once`, so that a date's cost hardly grows with the history.
        It is None while the window is too short to gain from that.
        """
        if len(self._span) < 4 * _BLOCK:
            return None
        since = self._now % _BLOCK + 1
        return self._cut(self._now - since, self._window, self._universe), self.last(since)

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        """The ends of the periods in the window that have returns."""
        return self._dates_of(self._span)

    @cached_property
    def assets(self) -> pd.Index:
        """The universe on `date`, sorted by name."""
        if (t := self._today) not in (known := self._derived.assets):
            known[t] = self._market.names[self._market.codes[self._rows(t)]]
        return known[t]

    @cached_property
    def listed(self) -> pd.Index:
        """Every asset that can be traded on `date`, in the universe or not."""
        return self._market.names[self._market.codes[self._market.listings(self._today)]]

    @property
    def returns(self) -> pd.DataFrame:
        """Excess returns, `dates` × `assets`; NaN where missing."""
        return pd.DataFrame(self._returns, self.dates, self.assets, copy=False)

    def returns_of(self, assets: pd.Index) -> pd.DataFrame:
        """Excess returns of assets that may have left the universe, such as those of a fit."""
        if assets is self.assets:
            return self.returns
        codes = self._market.names.get_indexer(assets)
        values = self._excess(codes)
        values[:, codes < 0] = np.nan
        return pd.DataFrame(values, self.dates, assets, copy=False)

    @property
    def characteristic_names(self) -> pd.Index:
        """The characteristics, without the constant."""
        return self._market.characteristic_names

    def column(self, name: str) -> "pd.Series[Any]":
        """A characteristic or attribute of the `listed` assets on `date`, as it was read."""
        values = self._market.column(name)[self._market.listings(self._today)]
        return pd.Series(values, self.listed, dtype=values.dtype, name=name)

    def latest(self, name: str, assets: pd.Index) -> "pd.Series[Any]":
        """As `column`, but for any assets: each one's value when it was last listed."""
        market = self._market
        column, codes = market.column(name), market.names.get_indexer(assets)
        rows, reach = np.full(len(market.names) + 1, -1), 1
        while reach and (rows[codes[codes >= 0]] < 0).any():
            first = market.offsets[max(self._now + 1 - reach, 0)]
            np.maximum.at(rows, market.codes[first:], np.arange(first, len(market.codes)))
            reach *= 4 * bool(first)
        values = pd.Series(column[rows[codes]], assets, dtype=column.dtype, name=name)
        return values if (known := rows[codes] >= 0).all() else values.where(known)

    @property
    def observed(self) -> pd.DataFrame:
        """The returns of the observed factors that came with the data, `dates` × factors."""
        market = self._market
        return pd.DataFrame(market.observed[self._span], self.dates, market.observed_names)

    @property
    def covariates(self) -> pd.DataFrame:
        """The data's other series, by date up to `date`, each as it was known on that date.

        A figure holds until the next is published, and is NaN before the first.
        """
        market = self._market
        window = slice(-self._window if self._window else 0, None)
        values = None if market.covariates is None else market.covariates[window]
        return pd.DataFrame(values, market.dates[window], market.covariate_names, dtype=float)

    @property
    def prices(self) -> "pd.Series[float] | None":
        """The unadjusted prices of the `listed` assets on `date`, if the data has any."""
        if (prices := self._market.prices) is None:
            return None
        return pd.Series(prices[self._market.listings(self._today)], self.listed, name="price")

    @property
    def section(self) -> CrossSection:
        """The universe's characteristics on `date`."""
        return self._section(self._today)

    @property
    def periods(self) -> list[Period]:
        """Each period of the window that began with characteristics: the training rows."""
        return [self._period(t) for t in self._described.tolist()]

    def managed_returns(self, ridge: float) -> pd.DataFrame:
        """Returns of the managed portfolios, a row for each of `periods` × P."""
        columns, times = self.section.columns, self._described
        known = self._derived.managed.setdefault(ridge, ByDate((len(columns),), np.float64))

        def earned(t: int) -> Floats:
            return self._section(t - 1).managed_returns(ridge, self._period(t).returns)

        return pd.DataFrame(known.rows(times, earned), self._dates_of(times), columns, copy=False)

    def fingerprint(self) -> str:
        """A digest of all its data, with its window and universe."""
        return f"{self._market.fingerprint()} {self._window} {self._universe!r}"

    def memo(self, date: pd.Timestamp) -> dict[Any, Any]:
        """Room for what is slow to derive from the data up to `date`, for this universe.

        Every strategy and later date shares it, so a key must hold all else that its value
        depends on, such as the window. It may be empty at any time, as on a worker.
        """
        if date > self.date:
            raise InputError(f"{date:%F} is after the panel's date, {self.date:%F}.")
        return self._derived.memos.setdefault(date, {})

    def once(self, key: Hashable, compute: "Callable[[Panel], T]") -> T:
        """`compute(panel)`, done once for this date, window and universe by all who give `key`.

        Only the latest answer is kept, so this suits what is too large for `memo`.
        """
        known, key = self._derived.latest, (key, self._window)
        if key not in known or known[key][0] != self._now:
            known[key] = self._now, compute(self)
        return cast(T, known[key][1])

    @cached_property
    def _span(self) -> Ints:
        first = 0 if self._window is None else max(0, self._now + 1 - self._window)
        return first + np.flatnonzero(self._market.earned[first:])

    @cached_property
    def _described(self) -> Ints:
        span, known = self._span, self._derived.described
        return span.compress(known.rows(span, lambda t: t and self._section(t - 1).is_described))

    def _dates_of(self, times: Ints) -> pd.DatetimeIndex:
        is_run = len(times) and times[-1] - times[0] == len(times) - 1
        return self._market.dates[slice(times[0], times[-1] + 1) if is_run else times]

    @cached_property
    def _returns(self) -> Floats:
        return read_only(self._excess(self._market.codes[self._rows(self._today)]))

    def _excess(self, codes: Ints) -> Floats:
        if not len(span := self._span):
            return np.empty((0, len(codes)))
        window = self._market.returns[span[0] :].take(codes, axis=1)
        if (rates := self._market.risk_free[span[0] :]).any():
            window -= rates[:, None]
        return window if len(window) == len(span) else window[span - span[0]]

    @cached_property
    def _derived(self) -> Derived:
        return self._memory.setdefault(repr(self._universe), Derived())

    def _rows(self, t: int) -> Ints:
        if t not in (known := self._derived.rows):
            known[t] = self._universe.listings(self._market, t)
        return known[t]

    def _section(self, t: int) -> CrossSection:
        if t not in (known := self._derived.sections):
            known[t] = CrossSection(self._market, t, self._rows(t))
        return known[t]

    def _period(self, t: int) -> Period:
        if t not in (known := self._derived.periods):
            market = self._market
            excess = market.returns[t, market.codes[self._rows(t - 1)]] - market.risk_free[t]
            known[t] = Period(market.dates[t], self._section(t - 1), read_only(excess))
        return known[t]

    def __reduce__(self) -> tuple[Any, ...]:
        # What is remembered may reach past this cut, and is cheap to derive again.
        return Panel, (self._market, self._window, self._universe)

    def __repr__(self) -> str:
        market = self._market
        return (
            f"<Panel: {self.frequency.name}, {market.dates[0]:%F} to {self.date:%F}, "
            f"{len(np.unique(market.codes))} assets, "
            f"{len(self.characteristic_names)} characteristics>"
        )
