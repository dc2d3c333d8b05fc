"""Characteristics on the dates when they were published, without a copy for every date."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factorsieve.arrays import Bools, Floats, Ints, read_only
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import record_repair


class Repeated(NamedTuple):
    """A column whose values each stand in many rows, as a monthly figure does in daily ones."""

    values: NDArray[Any]
    places: Ints
    """For each row, the position of its value, or −1 if it has none."""


Columns = Mapping[str, NDArray[Any]]
"""The characteristics that `assemble_panel` takes, by name."""


@dataclass(frozen=True)
class Compact:
    """Listings × characteristics, where a value that many listings share is stored once.

    Indexed by rows, it gives the array that a plain table would.
    """

    columns: tuple[Floats, ...]
    groups: tuple[int | None, ...]
    """Which of `places` each column goes by; None if it has a value for every listing."""
    places: tuple[Ints, ...]

    def __post_init__(self) -> None:
        for array in (*self.columns, *self.places):
            read_only(array)

    def __getitem__(self, rows: Ints | slice) -> Floats:
        places = [each[rows] for each in self.places]
        parts = zip(self.columns, self.groups, strict=True)
        return np.array([each[rows if g is None else places[g]] for each, g in parts]).T

    def column(self, i: int) -> Floats:
        """One characteristic, a value per listing."""
        group = self.groups[i]
        return self.columns[i] if group is None else self.columns[i][self.places[group]]

    def of(self, rows: Ints | slice) -> Self:
        """Some listings. Values are in order of first use, so those that come later are cut off."""
        places = tuple(each[rows] for each in self.places)
        used = [slice(int(each.max(initial=0)) + 1) for each in places]
        parts = zip(self.columns, self.groups, strict=True)
        columns = tuple(each[rows if g is None else used[g]] for each, g in parts)
        return type(self)(columns, self.groups, places)


def with_columns(table: Floats | Compact, more: Floats) -> Floats | Compact:
    """The table with further columns, which are given as characteristics × listings."""
    if isinstance(table, Compact):
        return Compact((*table.columns, *more), table.groups + (None,) * len(more), table.places)
    return np.concatenate([table.T, more]).T if table.shape[1] else more.T


class Publication:
    """Gives each listing the value that had been published by its date.

    `keys` are the rows' periods × `assets` + their codes, in the sorted `order`.
    """

    def __init__(
        self, lags: Mapping[str, int], keys: Ints, order: Ints, assets: int, listed: Bools
    ) -> None:
        self._lags, self._sources = lags, {0: order[listed]}
        for periods in set(lags.values()) - {0}:
            if periods < 0:
                raise InputError(f"lag = {periods} would use the future. It must be 0 or more.")
            if periods > (span := int(keys[-1]) // assets):
                raise InputError(
                    f"lag = {periods} is counted in periods, and the data has only {span + 1}."
                )
            earlier = np.searchsorted(keys, wanted := keys[listed] - periods * assets)
            self._sources[periods] = np.where(keys[earlier] == wanted, order[earlier], -1)

    def known(self, name: str, column: NDArray[Any]) -> NDArray[Any]:
        """A value for each listing."""
        rows = self._sources[lag := self._lags.get(name, 0)]
        values = column.take(rows)
        if lag:
            values[rows < 0] = np.nan
        return values

    def table(self, columns: Columns, repeated: Mapping[str, Repeated]) -> Floats | Compact:
        """Listings × characteristics in float32."""
        plain = np.empty((len(columns), len(self._sources[0])), dtype=np.float32)
        for row, (name, column) in zip(plain, columns.items(), strict=True):
            row[:] = self.known(name, column)
            _blank_infinite(row)
        if not repeated:
            return plain.T
        stored, places, used = [*plain], list[Ints](), list[Ints]()
        groups: list[int | None] = [None] * len(plain)
        known: dict[tuple[int, int], int] = {}
        for name, (values, rows) in repeated.items():
            lag = self._lags.get(name, 0)
            groups.append(group := known.setdefault((id(rows), lag), len(known)))
            if group == len(places):
                sources = self._sources[lag]
                place, kept = _by_first_use(np.where(sources < 0, -1, rows[sources]))
                places.append(place)
                used.append(kept)
            stored.append(np.append(np.nan, values[used[group]]).astype(np.float32))
            _blank_infinite(stored[-1])
        return Compact(tuple(stored), tuple(groups), tuple(places))


def lags_of(
    lag: int | Mapping[str, int], described: list[str], others: list[str]
) -> dict[str, int]:
    """The lag of each column that has one. A single number is for the `described` columns."""
    lags = dict(lag) if isinstance(lag, Mapping) else dict.fromkeys(described, lag)
    for name in lags.keys() - set(known := described + others):
        raise InputError(f"lag: there is no column {name!r}. {suggest(name, known)}")
    return lags


def _by_first_use(rows: Ints) -> tuple[Ints, Ints]:
    """Each row's place among the distinct ones, from 1 and with 0 for −1; and those rows."""
    places, distinct = pd.factorize(np.append(-1, rows))
    return places[1:].astype(np.int32), distinct[1:]


def _blank_infinite(values: Floats) -> None:
    values[infinite := np.isinf(values)] = np.nan
    record_repair("an infinite characteristic counts as missing", int(infinite.sum()))
