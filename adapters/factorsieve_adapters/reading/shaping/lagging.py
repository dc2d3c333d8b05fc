"""Characteristics that were lagged already, moved back to the date on which they were known."""

from dataclasses import replace

import numpy as np

from factorsieve import InputError
from factorsieve.data import sorted_rows
from factorsieve_adapters.reading.shaping.calendars import Calendar
from factorsieve_adapters.reading.shaping.rows import Rows


def moved_back(rows: Rows, calendar: Calendar) -> Rows:
    """Lagged characteristics beside a period's return are current ones beside the next.

    Whether an asset can be traded stays with its own date. So an asset with no next row is still
    there to be bought, with the characteristics that it had, and one that was halted is not.
    """
    if rows.kind != "returns":
        raise InputError(
            "lagged = true says that a row's characteristics were known before its return was "
            f"earned, which needs kind = 'returns', not {rows.kind!r}."
        )
    codes, times, count = rows.assets.codes.astype(np.intp), calendar.times, len(calendar.days)
    keys = codes * (count + 1) + times
    order = sorted_rows(keys, rows.dates, rows.assets.categories, codes)
    follows = np.diff(keys[order]) == 1
    earlier = np.where(np.append(False, follows), np.roll(order, 1), -1)
    is_first = np.append(True, np.diff(codes[order]) != 0)
    final = order[~np.append(follows, False) & (times[order] < count - 1)]
    blank = np.full(len(final), np.nan)

    values, delisting = rows.values, rows.marks.get("delisting", np.full(len(keys), np.nan))
    has_begun = np.maximum.accumulate(np.where(np.isnan(values), -1, codes)[order]) == codes[order]
    quoted = np.empty(len(keys), dtype=bool)
    quoted[order] = ~np.isnan(values[order]) | ~has_begun
    quoted |= ~np.isnan(rows.marks.get("price", values))
    quoted &= np.isnan(delisting) & (rows.marks.get("tradable", 1) != 0)

    own = np.concatenate([earlier, final])
    marks = {name: np.where(own < 0, np.nan, column[own]) for name, column in rows.marks.items()}
    marks["tradable"] = np.where(own < 0, np.append(is_first, blank), quoted[own])
    if "delisting" in marks:
        marks["delisting"] = np.append(delisting[order], blank)
    days = calendar.around(1)[np.append(times[order], times[final] + 1)]
    return replace(
        rows.take(np.append(order, final)),
        dates=days.where(own < 0, rows.dates[own]),
        values=np.append(values[order], blank),
        kind="forward_returns",
        marks=marks,
    )
