"""From short periods to longer ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from factorsieve import InputError, record_repair
from factorsieve.data import FREQUENCIES, FrequencyName, calendar_of, check_values, sorted_rows
from factorsieve_adapters.reading.shaping.rows import Rows

_CLOSED_DAYS = 2  # the weekdays at a period's edge on which a market may be closed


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
    names = rows.assets.categories
    check_values(rows.values, rows.kind, rows.dates, names, codes)
    order = sorted_rows(codes * len(calendar) + times, rows.dates, names, codes)
    if rows.kind == "prices":
        order = order[~np.isnan(rows.values[order])]
    around = calendar.insert(0, own.preceding(calendar[0]))
    around = around.insert(len(around), own.following(calendar[-1]))
    periods = target.number(around) - target.number(around[:1])
    stride = int(periods[-1]) + 2
    keys = (codes * stride + periods[times + 1])[order]
    is_last = np.append(keys[1:] != keys[:-1], True)
    last, keys = order[is_last], keys[is_last]

    def covers(date: pd.Timestamp, side: str) -> bool:
        period = date.to_period(target.alias)
        if own.name != "daily":
            return bool(period.asfreq(own.alias, side) == date.to_period(own.alias))  # type: ignore[arg-type]
        edge = period.start_time if side == "start" else period.end_time.normalize()
        days = pd.date_range(min(date, edge), max(date, edge)).drop([date])
        if own.per_year == 365:
            return days.empty
        return int((days.day_of_week < 5).sum()) <= (_CLOSED_DAYS if side == "start" else 1)

    values, ahead = rows.values[last], int(rows.kind == "forward_returns")
    if rows.kind != "prices":
        earned_in = periods[times + 1 + ahead]
        growth = pd.Series(1 + rows.values).groupby(codes * stride + earned_in).prod(min_count=1)
        values = growth.reindex(keys + ahead).to_numpy() - 1
        known = times[~np.isnan(rows.values)] + 1 + ahead
        for place, side in ((known.min(), "start"), (known.max(), "end")) if len(known) else ():
            if not covers(around[place], side):
                values[keys % stride + ahead == periods[place]] = np.nan
                record_repair(f"the data covers its {side}ing period in part, so it has no return")
    ends = pd.Series(calendar).groupby(periods[1:-1]).transform("max")
    whole = replace(rows.take(last), dates=pd.DatetimeIndex(ends)[times[last]], values=values)
    if covers(calendar[-1], "end"):
        return whole
    record_repair("the last period is not over, and was left out")
    return whole.take(np.flatnonzero(keys % stride != periods[-2]))
