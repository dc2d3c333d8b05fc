"""From short periods to longer ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError, Ints, record_repair
from factorsieve.data import (
    FREQUENCIES,
    Frequency,
    FrequencyName,
    calendar_of,
    check_values,
    sorted_rows,
)
from factorsieve_adapters.reading.shaping.calendars import trading_days
from factorsieve_adapters.reading.shaping.rows import Rows, taken

_CLOSED_DAYS = 2  # the weekdays at a period's edge on which a market may be closed
_LAST_DAYS = 3  # an asset with no quote on this many last dates of a period is halted at its end


def compounded(rows: Rows, name: FrequencyName) -> Rows:
    """A row per asset and longer period: its last, with the last price or the return Π(1 + r) − 1.

    A period that the data covers only in part has no return.
    """
    codes, target = rows.assets.codes.astype(np.intp), FREQUENCIES[name]
    own, calendar, times = calendar_of(rows.dates, codes)
    if own.name == name:
        return rows
    if own.per_year < target.per_year or own.name == "weekly":
        raise InputError(f"frequency: {own.name} periods do not add up to {name} ones.")
    names, ahead = rows.assets.categories, int(rows.kind == "forward_returns")
    check_values(rows.values, rows.kind, rows.dates, names, codes)
    order = sorted_rows(codes * len(calendar) + times, rows.dates, names, codes)
    around = calendar.insert(len(calendar), own.following(calendar[-1]))
    periods = target.number(around) - target.number(around[:1]) + 1
    stride = int(periods[-1]) + 2
    listed_in = codes * stride + periods[times]
    # A forward return belongs with the row of the period before the one in which it is earned.
    paid_with = codes * stride + periods[times + ahead] - ahead
    is_known = ~np.isnan(rows.values)
    keys = np.union1d(listed_in, paid_with[is_known & (paid_with % stride > 0)])
    keys = keys[np.isin(keys % stride, periods[:-1])]

    def last_of(chosen: Ints) -> Ints:
        """For each key, the last of the `chosen` rows, which are in order; −1 if there is none."""
        found = np.full(len(keys), -1)
        found[np.searchsorted(keys, listed_in[chosen])] = chosen
        return found

    def growth(returns: Floats) -> Floats:
        grown = pd.Series(1 + returns).groupby(paid_with).prod(min_count=1)
        return grown.reindex(keys).to_numpy() - 1

    is_quoted = is_known | bool(ahead)
    if rows.kind == "returns" and "price" in rows.marks:
        is_quoted |= ~np.isnan(rows.marks["price"])
    quote, last = last_of(order[is_quoted[order]]), last_of(order)
    marks = dict(taken(rows.marks, quote))
    if "delisting" in marks:
        marks["delisting"] = growth(rows.marks["delisting"])
    final = np.searchsorted(periods[:-1], keys % stride, "right") - 1
    missed = final - times[quote]
    if own.name == "daily":  # a weekend on which only coins trade is no halt of the stocks
        missed = np.minimum(missed, trading_days(calendar[times[quote]], calendar[final]))
    is_fresh = (quote >= 0) & (missed < (_LAST_DAYS if own.name == "daily" else 1))
    marks["tradable"] = (is_fresh & (marks.get("tradable", 1) != 0)).astype(np.float64)

    if rows.kind == "prices":
        values = np.where(quote < 0, np.nan, rows.values[quote])
    else:
        values, known = growth(rows.values), times[is_known] + ahead
        for place, side in ((known.min(), "start"), (known.max(), "end")) if len(known) else ():
            if not _covers(around[place], side, own, target):
                values[keys % stride + ahead == periods[place]] = np.nan
                record_repair(f"the data covers its {side}ing period in part, so it has no return")
    days = pd.DatetimeIndex(pd.Series(rows.dates).groupby(times).max())
    whole = replace(
        rows.take(np.where(quote < 0, last, quote)),
        dates=days[final],
        assets=pd.Categorical.from_codes(keys // stride, names),
        values=values,
        marks=marks,
    )
    if _covers(calendar[-1], "end", own, target):
        return whole
    record_repair("the last period is not over, and was left out")
    return whole.take(np.flatnonzero(keys % stride != periods[-2]))


def _covers(date: pd.Timestamp, side: str, own: Frequency, target: Frequency) -> bool:
    """Whether a date is the first, or the last, that its longer period could have."""
    period = date.to_period(target.alias)
    if own.name != "daily":
        return bool(period.asfreq(own.alias, side) == date.to_period(own.alias))  # type: ignore[arg-type]
    edge = period.start_time if side == "start" else period.end_time.normalize()
    days = pd.date_range(min(date, edge), max(date, edge)).drop([date])
    missed = sum(own.weekdays[day] == "1" for day in days.day_of_week)
    return missed <= (0 if own.per_year == 365 else _CLOSED_DAYS if side == "start" else 1)
