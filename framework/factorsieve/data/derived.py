"""What the cuts of one panel work out once and share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from factorsieve.arrays import Floats, Ints, read_only
from factorsieve.data.cross_section import CrossSection


class Period(NamedTuple):
    """A cross-section with the excess returns that its assets earned next, by `date`."""

    date: pd.Timestamp
    section: CrossSection
    returns: Floats


class ByDate:
    """A table with a row for each date, filled in as the rows are asked for."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._values, self._filled = np.zeros((0, *shape), dtype), np.zeros(0, bool)

    def rows(self, times: Ints, compute: Callable[[int], Any]) -> NDArray[Any]:
        """A read-only copy of the rows of `times`, which ascend."""
        if len(times) and (lacking := times[-1] + 1 - len(self._filled)) > 0:
            more = np.zeros((lacking + len(self._filled), *self._values.shape[1:]), bool)
            self._values = np.concatenate([self._values, more])
            self._filled = np.pad(self._filled, (0, len(more)))
        for t in times[~self._filled[times]].tolist():
            self._values[t], self._filled[t] = compute(t), True
        return read_only(self._values.take(times, axis=0))

    def head(self, count: int) -> "ByDate":
        """A copy of the rows of the first `count` dates."""
        first = ByDate((), bool)
        first._values, first._filled = self._values[:count].copy(), self._filled[:count].copy()
        return first


@dataclass
class Derived:
    """What follows from one date and one universe alone, shared by all cuts of a panel."""

    rows: dict[int, Ints] = field(default_factory=dict)
    assets: dict[int, pd.Index] = field(default_factory=dict)
    sections: dict[int, CrossSection] = field(default_factory=dict)
    periods: dict[int, Period] = field(default_factory=dict)
    described: ByDate = field(default_factory=lambda: ByDate((), bool))
    managed: dict[float, ByDate] = field(default_factory=dict)
    memos: dict[pd.Timestamp, dict[Any, Any]] = field(default_factory=dict)
    latest: dict[Hashable, tuple[int, Any]] = field(default_factory=dict)
    fine: "dict[str, Derived]" = field(default_factory=dict)
