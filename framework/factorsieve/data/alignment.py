"""Puts rows and series on one calendar of periods."""

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.data.frequency import Frequency, infer_frequency
from factorsieve.errors import InputError

_SAMPLE = 500_000  # rows enough to tell the frequency by


def calendar_of(
    dates: pd.DatetimeIndex, codes: Ints, complete: bool = True
) -> tuple[Frequency, pd.DatetimeIndex, Ints]:
    """The frequency, the label of each period, and each row's position among the periods.

    If the data must be `complete`, a missing period is refused.
    """
    places, moments = dates.factorize()
    order, days = pd.DatetimeIndex(moments).tz_localize(None).normalize().factorize(sort=True)
    positions, days = order[places], pd.DatetimeIndex(days).as_unit("us")
    numbers = (days - days[0]).days.to_numpy()
    span = 2 * (numbers[-1] + 1)  # so that a step to the next asset is longer than any gap
    some = (codes - codes[0]) % np.int32(1 + len(codes) // _SAMPLE) == 0
    gaps = np.diff(np.sort(codes[some].astype(np.int64) * span + numbers[positions[some]]))
    frequency = infer_frequency(days, gaps[(gaps > 0) & (gaps <= numbers[-1])])
    periods, times = np.unique(frequency.number(days), return_inverse=True)
    calendar = frequency.label(days[np.searchsorted(times, np.arange(len(periods)), "right") - 1])
    # Markets close for days and even weeks, but never for a month.
    longest = {"daily": 31, "weekly": 3}.get(frequency.name, 1)
    if complete and len(holes := np.flatnonzero(np.diff(periods) > longest)):
        raise InputError(
            f"The data is {frequency.name}, but has no rows between {calendar[holes[0]]:%F} and "
            f"{calendar[holes[0] + 1]:%F}. Add the missing periods, or start after them."
        )
    return frequency, calendar.rename("date"), times[positions]


def rates_on(
    rate: "float | pd.Series[float]", calendar: pd.DatetimeIndex, frequency: Frequency
) -> Floats:
    """Each period's risk-free return, from a yearly rate or a series of such returns."""
    if isinstance(rate, pd.Series):
        return returns_on(rate, calendar, frequency, "risk_free")
    if not -0.5 < rate < 1:
        raise InputError(f"risk_free = {rate} must be a yearly rate as a decimal: 0.03 for 3%.")
    return np.asarray((1 + rate) ** frequency.years(calendar) - 1)


def returns_on(
    table: "pd.Series[float] | pd.DataFrame",
    calendar: pd.DatetimeIndex,
    frequency: Frequency,
    what: str,
) -> Floats:
    """As `values_on`, for returns."""
    values = values_on(table, calendar, frequency, what)
    if (values < -1).any() or np.isinf(values).any():
        raise InputError(
            f"{what}: a value is infinite or worse than a total loss. Give returns as decimals, "
            "or set percent = true in its table."
        )
    return values


def values_on(
    table: "pd.Series[float] | pd.DataFrame",
    calendar: pd.DatetimeIndex,
    frequency: Frequency,
    what: str,
) -> Floats:
    """Values by date, put on the calendar period by period; NaN where they do not reach."""
    periods = pd.Index(frequency.number(pd.DatetimeIndex(table.index).tz_localize(None)))
    if not periods.is_unique:
        raise InputError(
            f"{what}: it must be {frequency.name}, as the data is, but has more than one row for "
            f"the period of {table.index[periods.duplicated()][0]:%F}."
        )
    return table.set_axis(periods).reindex(frequency.number(calendar)).to_numpy(float, copy=True)
