"""The arrays behind a panel."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factorsieve.arrays import Bools, Floats, Ints, read_only
from factorsieve.data.characteristics import Compact
from factorsieve.data.frequency import Frequency
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import Repair

BENCHMARK_ASSET = "<benchmark>"
"""The label under which an ensemble holds the benchmark among its assets."""


@dataclass(frozen=True)
class Market:
    """Data on one calendar, every value at the date on which it became known.

    A listing is one asset on a date when it can be traded. Listings are sorted by date and then
    by asset name, so those of date t are the rows `offsets[t]:offsets[t + 1]`.
    """

    frequency: Frequency
    dates: pd.DatetimeIndex
    names: pd.Index
    returns: Floats
    """Total returns of the period that ends on each date, dates × names; NaN if missing."""
    payoffs: Floats
    """What a holder earns: `returns`, and the whole move across a gap when prices resume."""
    halted: Bools
    """Dates × names: the asset has a row, but cannot be traded."""
    delisted: Bools
    """Dates × names: the date's return is the asset's last, and closes every position in it."""
    earned: Bools
    """Whether each date has any return at all."""
    offsets: Ints
    codes: Ints
    """Each listing's position in `names`."""
    member: Bools
    """Whether each listing may be in a universe."""
    shortable: Bools
    """Whether each listing may be sold short."""
    characteristic_names: pd.Index
    characteristics: Floats | Compact
    """Listings × characteristics, float32."""
    attributes: Mapping[str, NDArray[Any]]
    """Other columns, a value per listing."""
    risk_free: Floats
    benchmark: Floats | None
    observed_names: pd.Index
    observed: Floats
    repairs: tuple[Repair, ...] = ()
    prices: Floats | None = None
    """Each listing's unadjusted price."""
    covariate_names: pd.Index = field(default_factory=lambda: pd.Index([], dtype=object))
    covariates: Floats | None = None
    """Dates × covariates: the latest figure that had been published; NaN before the first."""
    source: "tuple[Market, Ints] | None" = None
    """If this was `sampled`: the market that it came from, and the place of each date in that."""

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.attributes.values()):
            if isinstance(value, np.ndarray):
                read_only(value)

    def head(self, count: int) -> Self:
        """The first `count` dates. Nothing is copied."""
        if count == len(self.dates):
            return self
        rows = self.offsets[count]
        return replace(
            self,
            dates=self.dates[:count],
            returns=self.returns[:count],
            payoffs=self.payoffs[:count],
            halted=self.halted[:count],
            delisted=self.delisted[:count],
            earned=self.earned[:count],
            offsets=self.offsets[: count + 1],
            codes=self.codes[:rows],
            member=self.member[:rows],
            shortable=self.shortable[:rows],
            characteristics=self.characteristics_of(slice(rows)),
            attributes={name: column[:rows] for name, column in self.attributes.items()},
            risk_free=self.risk_free[:count],
            benchmark=None if self.benchmark is None else self.benchmark[:count],
            observed=self.observed[:count],
            prices=None if self.prices is None else self.prices[:rows],
            covariates=None if self.covariates is None else self.covariates[:count],
            source=self.source
            and (self.source[0].head(self.source[1][count - 1] + 1), self.source[1][:count]),
        )

    def sampled(self, times: Ints, frequency: Frequency) -> Self:
        """The market on some of its dates, with returns compounded from each to the next."""
        rows = np.concatenate([self.listings(t) for t in times])
        returns = payoffs = compounded_to(self.payoffs, times)
        # The forward return of an asset that has no row on one of these dates may run on past it.
        early = np.isnan(self.returns[times]) & ~np.isnan(self.payoffs[times]) & ~self.halted[times]
        early[np.repeat(np.arange(len(times)), np.diff(self.offsets)[times]), self.codes[rows]] = 0
        if early.any():
            known = self.payoffs.copy()
            known[times] = np.where(early, np.nan, known[times])
            returns = compounded_to(known, times)
        return replace(
            self,
            frequency=frequency,
            dates=self.dates[times],
            returns=returns,
            payoffs=payoffs,
            halted=self.halted[times],
            delisted=np.logical_or.reduceat(self.delisted[: times[-1] + 1], [0, *times[:-1] + 1]),
            earned=np.asarray(~np.isnan(payoffs).all(axis=1)),
            offsets=np.concatenate([[0], np.diff(self.offsets)[times].cumsum()]),
            codes=self.codes[rows],
            member=self.member[rows],
            shortable=self.shortable[rows],
            characteristics=self.characteristics_of(rows),
            attributes={name: column[rows] for name, column in self.attributes.items()},
            risk_free=compounded_to(self.risk_free, times),
            benchmark=None if self.benchmark is None else compounded_to(self.benchmark, times),
            observed=compounded_to(self.observed, times),
            prices=None if self.prices is None else self.prices[rows],
            covariates=None if self.covariates is None else self.covariates[times],
            source=(self.head(times[-1] + 1), times),
        )

    def unsampled(self, t: int) -> "tuple[Market, int]":
        """The market at the data's own frequency, and the place of date t in it."""
        return (self.source[0], int(self.source[1][t])) if self.source else (self, t)

    def listings(self, t: int) -> Ints:
        """The rows of the assets listed on date t."""
        return np.arange(self.offsets[t], self.offsets[t + 1])

    def date_of(self, row: int) -> int:
        """The date of a listing."""
        return int(np.searchsorted(self.offsets, row, "right")) - 1

    def characteristics_of(self, rows: Ints | slice) -> Floats | Compact:
        """Some listings' characteristics, stored as all of them are."""
        if isinstance(table := self.characteristics, Compact):
            return table.of(rows)
        return table[rows] if isinstance(rows, slice) else table.T.take(rows, axis=1).T

    def column(self, name: str) -> NDArray[Any]:
        """A characteristic or attribute, a value per listing."""
        if name in self.attributes:
            return self.attributes[name]
        if name in self.characteristic_names:
            table, i = self.characteristics, list(self.characteristic_names).index(name)
            return table.column(i) if isinstance(table, Compact) else table[:, i]
        known = [*self.characteristic_names, *self.attributes]
        raise InputError(f"The data has no column {name!r}. {suggest(name, known)}")

    @cached_property
    def digests(self) -> list[str]:
        """For each date, a SHA-256 digest of everything known by then and of nothing later."""
        if self.source:
            known = [self.source[0].digests[t] for t in self.source[1]]
            return list(accumulate(known, _chained, initial=repr(self.frequency)))[1:]
        columns = list(self.characteristic_names), list(self.attributes), list(self.observed_names)
        header = self.frequency, columns, *self.covariate_names
        running, digests = hashlib.sha256(repr(header).encode()), []
        names = pd.util.hash_array(self.names.to_numpy())
        attributes = [pd.util.hash_array(column) for column in self.attributes.values()]
        for t, date in enumerate(self.dates.strftime("%F")):
            rows, paid = slice(*self.offsets[t : t + 2]), ~np.isnan(self.payoffs[t])
            parts = [names[paid], self.returns[t, paid], self.payoffs[t, paid]]
            parts += [self.risk_free[t], self.observed[t]]
            parts += [names[self.codes[rows]], self.characteristics[rows].T]
            parts += [column[rows] for column in (*attributes, self.member, self.shortable)]
            parts += [names[self.halted[t]], self.halted[t].sum(), names[self.delisted[t]]]
            parts += [] if self.benchmark is None else [self.benchmark[t]]
            parts += [] if self.prices is None else [self.prices[rows]]
            parts += [] if self.covariates is None else [self.covariates[t]]
            running.update(f"{date} {paid.sum()} {rows.stop - rows.start}".encode())
            for part in parts:
                running.update(part.tobytes())
            digests.append(running.hexdigest())
        return digests

    def fingerprint(self) -> str:
        """A digest of all the data."""
        return self.digests[-1]


def _chained(before: str, digest: str) -> str:
    return hashlib.sha256((before + digest).encode()).hexdigest()


def compounded_to(returns: Floats, times: Ints) -> Floats:
    """The known returns after each of `times` up to the next; NaN for the first, or if none is."""
    later, starts = returns[times[0] + 1 : times[-1] + 1], times[:-1] - times[0]
    known = ~np.isnan(later)
    compounded = np.full((len(times), *returns.shape[1:]), np.nan)
    if len(starts):
        growth = np.multiply.reduceat(np.where(known, 1 + later, 1), starts)
        compounded[1:] = np.where(np.logical_or.reduceat(known, starts), growth - 1, np.nan)
    return compounded
