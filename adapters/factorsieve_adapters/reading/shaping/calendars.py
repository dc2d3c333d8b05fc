"""The real days behind a table's dates, on which joins go before any date is relabelled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from factorsieve import Bools, InputError, Ints, record_repair
from factorsieve.data import FREQUENCIES, Frequency, calendar_of
from factorsieve_adapters.reading.options import DatedBy

_LONGEST_CLOSURE = pd.Timedelta(days=10)
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Dating:
    """When each row of a table became known."""

    known: pd.DatetimeIndex
    frequency: Frequency | None
    """None if the dates are not evenly spaced."""
    first_days: bool
    """The dates are the first days of periods, and were taken to stand for those periods."""
    period_ends: bool
    """The dates are the ends of calendar periods, whether or not a market was open."""

    def take(self, rows: Ints | Bools) -> Self:
        """That of some of the rows."""
        return replace(self, known=self.known[rows])


def dating_of(
    dates: pd.DatetimeIndex, dated_by: DatedBy | None, codes: Ints | None = None
) -> Dating:
    """A date that names a period is known at the period's end, and any other on the day itself."""
    codes = np.zeros(len(dates), dtype=np.intp) if codes is None else codes
    try:
        frequency = calendar_of(dates, codes, complete=False)[0]
    except InputError:
        frequency = None
    places, days = dates.factorize()
    assert isinstance(days, pd.DatetimeIndex)
    period, first_days = frequency or FREQUENCIES["monthly"], False
    if dated_by is None and period.name != "daily":
        for each in (period, FREQUENCIES["monthly"]):
            if (days.to_period(each.alias).start_time == days).all():
                period, first_days = each, True
                break
    if first_days or dated_by == "period":
        days = _period_ends(days, period)
    ends = days.day_of_week == 6 if period.name == "weekly" else days.is_month_end
    return Dating(days[places], frequency, first_days, dated_by != "day" and bool(ends.all()))


class Calendar:
    """The periods of the main table, and the day on which each one's decision is made."""

    def __init__(
        self, dates: pd.DatetimeIndex, codes: Ints, dated_by: DatedBy | None, are_prices: bool
    ) -> None:
        self.frequency, self.labels, self.times = calendar_of(dates, codes)
        self._places, days = dates.factorize(sort=True)
        assert isinstance(days, pd.DatetimeIndex)
        self._days = days
        periods = self.frequency.number(days)
        self.days: pd.DatetimeIndex = days[np.append(np.diff(periods) != 0, True)]
        """The last date written in each period."""
        first_days = dating_of(self.days, dated_by).first_days
        self._names_periods = first_days or dated_by == "period"
        # Prices dated the 1st are as often that day's as a month's last, and only one is safe.
        self._in_doubt = first_days and are_prices
        short = trading_days(self.days, self.days + pd.offsets.MonthEnd(0))
        self._closes_months = self.frequency.per_year <= 12 and bool(np.median(short) < 1)

    def around(self, before: int) -> pd.DatetimeIndex:
        """`days`, with that many periods before them and one after."""
        earlier = [self._stepped(self.days[0], -count) for count in range(before, 0, -1)]
        days = [*earlier, *self.days, self._stepped(self.days[-1], 1)]
        return pd.DatetimeIndex(days).as_unit("us")

    def labels_around(self) -> pd.DatetimeIndex:
        """`labels`, with that of the period after them, which forward returns reach."""
        return self.labels.insert(len(self.labels), self.frequency.following(self.labels[-1]))

    def ends(self, days: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """The day on which each of these periods really ends."""
        return _period_ends(days, self.frequency) if self._names_periods else days

    def reach(self, days: pd.DatetimeIndex, other: Dating) -> pd.DatetimeIndex:
        """The latest of another table's dates that is known on each of these sorted days.

        A figure dated at a calendar period's end is there at its last close, which may be earlier.
        """
        if self._names_periods or not other.period_ends:
            return self.ends(days)
        if self._closes_months:
            ends = days + pd.offsets.MonthEnd(0)
        elif self.frequency.name == "daily":
            ends = days[1:].insert(len(days) - 1, self._stepped(days[-1], 1)) - _DAY
        else:
            ends = days + pd.offsets.BDay() - _DAY
        return ends.where(ends - days <= _LONGEST_CLOSURE, days)

    def safe_reach(self, days: pd.DatetimeIndex, other: Dating) -> pd.DatetimeIndex:
        """`reach` for what a model will see: a date in doubt is taken at its earliest."""
        if self._in_doubt and not other.first_days:
            record_repair(
                "prices dated on the first day of a period met only what was known by that day; "
                "if they are the period's last prices, set dated_by = 'period'"
            )
            return days
        is_early = self.frequency.per_year <= 12 and not (
            self._closes_months or self._names_periods
        )
        if is_early and other.period_ends:
            record_repair(
                "rows dated within a month met the figures of the month-end before; if their dates "
                "only name periods, set dated_by = 'period'"
            )
        return self.reach(days, other)

    def reach_of_rows(self, other: Dating) -> pd.DatetimeIndex:
        """`safe_reach` of each row's own date."""
        return self.safe_reach(self._days, other)[self._places]

    def _stepped(self, day: pd.Timestamp, count: int) -> pd.Timestamp:
        if self.frequency.name == "daily":
            return day + pd.offsets.CustomBusinessDay(count, weekmask=self.frequency.weekdays)
        if self.frequency.name == "weekly":
            return day + pd.Timedelta(weeks=count)
        day += pd.DateOffset(months=count * 12 // self.frequency.per_year)
        return day + pd.offsets.MonthEnd(0) if self._closes_months else day


def _period_ends(days: pd.DatetimeIndex, frequency: Frequency) -> pd.DatetimeIndex:
    return days.to_period(frequency.alias).to_timestamp(how="end").normalize().as_unit("us")


def trading_days(start: pd.DatetimeIndex, end: pd.DatetimeIndex, weekdays: str = "1111100") -> Ints:
    """How many days of the week that are traded lie after each start, up to and with its end."""
    first, last = ((each + _DAY).to_numpy("datetime64[D]") for each in (start, end))
    return np.asarray(np.busday_count(first, last, weekmask=weekdays))


def asset_days(codes: Ints, dates: pd.DatetimeIndex) -> Ints:
    """A number for each asset and day, which sorts by asset and then by day."""
    days = dates.to_numpy("datetime64[D]").astype(np.int64)
    return np.asarray((codes.astype(np.int64) << 32) + days)
