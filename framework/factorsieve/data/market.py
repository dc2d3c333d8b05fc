"""The arrays behind a panel."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factorsieve.arrays import Bools, Floats, Ints, read_only
from factorsieve.data.frequency import Frequency
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import Repair

BENCHMARK_ASSET = "<benchmark>"


@dataclass(frozen=True)
class Market:
    """Data on one calendar, every value at the date on which it became known.

    A listing is one asset on one date. Listings are sorted by date and then by asset name, so
    those of date t are the rows `offsets[t]:offsets[t + 1]`.
    """

    frequency: Frequency
    dates: pd.DatetimeIndex
    names: pd.Index
    returns: Floats
    """Total returns of the period that ends on each date, dates × names; NaN if missing."""
    earned: Bools
    """Whether each date has any return at all."""
    offsets: Ints
    codes: Ints
    """Each listing's position in `names`."""
    characteristic_names: pd.Index
    characteristics: Floats
    """Listings × characteristics, float32."""
    attributes: Mapping[str, NDArray[Any]]
    """Other columns, a value per listing."""
    risk_free: Floats
    benchmark: Floats | None
    observed_names: pd.Index
    observed: Floats
    repairs: tuple[Repair, ...] = ()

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
            earned=self.earned[:count],
            offsets=self.offsets[: count + 1],
            codes=self.codes[:rows],
            characteristics=self.characteristics[:rows],
            attributes={name: column[:rows] for name, column in self.attributes.items()},
            risk_free=self.risk_free[:count],
            benchmark=None if self.benchmark is None else self.benchmark[:count],
            observed=self.observed[:count],
        )

    def listings(self, t: int) -> Ints:
        """The rows of the assets listed on date t."""
        return np.arange(self.offsets[t], self.offsets[t + 1])

    def column(self, name: str) -> NDArray[Any]:
        """A characteristic or attribute, a value per listing."""
        if name in self.attributes:
            return self.attributes[name]
        if name in self.characteristic_names:
            return self.characteristics[:, list(self.characteristic_names).index(name)]
        known = [*self.characteristic_names, *self.attributes]
        raise InputError(f"The data has no column {name!r}. {suggest(name, known)}")

    @cached_property
    def digests(self) -> list[str]:
        """For each date, a SHA-256 digest of everything known by then and of nothing later."""
        columns = list(self.characteristic_names), list(self.attributes), list(self.observed_names)
        running, digests = hashlib.sha256(repr((self.frequency, columns)).encode()), []
        names = pd.util.hash_array(self.names.to_numpy())
        attributes = [pd.util.hash_array(column) for column in self.attributes.values()]
        for t, date in enumerate(self.dates.strftime("%F")):
            rows, paid = slice(*self.offsets[t : t + 2]), ~np.isnan(self.returns[t])
            parts = [names[paid], self.returns[t, paid], self.risk_free[t], self.observed[t]]
            parts += [names[self.codes[rows]], self.characteristics[rows].T]
            parts += [column[rows] for column in attributes]
            parts += [] if self.benchmark is None else [self.benchmark[t]]
            running.update(f"{date} {paid.sum()} {rows.stop - rows.start}".encode())
            for part in parts:
                running.update(part.tobytes())
            digests.append(running.hexdigest())
        return digests

    def fingerprint(self) -> str:
        """A digest of all the data."""
        return self.digests[-1]
