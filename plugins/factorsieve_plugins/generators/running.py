"""A model's history and its covariance, without going over all the dates on every date."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from factorsieve import Floats, Panel, Period

T = TypeVar("T")


def by_date(model: object, panel: Panel, rows: Callable[[Panel], pd.DataFrame]) -> pd.DataFrame:
    """`rows(panel)`, where each row follows from the model and that date's data alone."""
    if not panel.split:
        return rows(panel)
    earlier, since = panel.split
    room: dict[Any, Any] = earlier.once(by_date, lambda _: {})
    old, new = kept_for(model, room, lambda: rows(earlier)), rows(since)
    first = old.index.searchsorted(panel.dates[0])
    values = np.concatenate([old.to_numpy()[first:], new.to_numpy()])
    return pd.DataFrame(values, old.index[first:].append(new.index), new.columns, copy=False)


def kept_for(model: object, room: dict[Any, Any], compute: Callable[[], T]) -> T:
    """`compute()`, kept in `room` for as long as the model is in use."""
    if (key := (kept_for, id(model))) not in room:
        room[key] = compute(), weakref.ref(model, lambda _: room.pop(key, None))
    return cast(T, room[key][0])


def dates_of(periods: list[Period], panel: Panel) -> pd.DatetimeIndex:
    """The ends of the panel's `periods`, which may be none."""
    dates = panel.dates
    return pd.DatetimeIndex([each.date for each in periods], dtype=dates.dtype, name=dates.name)


def running_covariance(panel: Panel, key: Hashable, values: Floats, dates: pd.Index) -> Floats:
    """The sample covariance of `values`, whose row for a date is always the same under `key`."""
    if not panel.split or panel.split[0].dates[0] != panel.dates[0]:
        return np.atleast_2d(np.cov(values, rowvar=False))

    def sums(rows: Floats) -> Floats:
        # Measured from the first row, a column that never moves has no variance from rounding.
        rows = np.column_stack([rows - values[0], np.ones(len(rows))])
        return rows.T @ rows

    earlier = panel.split[0]
    old = dates.searchsorted(earlier.date, "right")
    total = earlier.once((running_covariance, key), lambda _: sums(values[:old]))
    total = total + sums(values[old:])
    squares, level = total[:-1, :-1], total[-1, :-1]
    return np.asarray((squares - np.outer(level, level) / len(values)) / (len(values) - 1))
