"""Frequencies, and dates as labels of periods."""

import datetime
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.errors import InputError

FrequencyName = Literal["daily", "weekly", "monthly", "quarterly", "yearly"]
"""The name of a frequency."""
When = str | int | datetime.date | pd.Period
"""A year, month or day: `2010`, `"2010-02"`, `"2010-02-15"` or a date."""


@dataclass(frozen=True)
class Frequency:
    """The length of a period. Series align by period, whichever day labels it."""

    name: FrequencyName
    alias: str
    per_year: int
    weekdays: str = field(default="1111100", repr=False)
    """For daily data, a 1 for each day of the week that is traded, from Monday."""
    _rounding: float = field(default=0.0, repr=False)

    @property
    def exact_per_year(self) -> float:
        """`per_year` unrounded, for annualising. For decisions every five months it is 2.4."""
        return self.per_year + self._rounding

    def times(self, count: int) -> "Frequency":
        """That of `count` periods at a time."""
        whole = max(1, round(exact := self.per_year / count))
        return Frequency(self.name, self.alias, whole, _rounding=exact - whole)

    def number(self, dates: pd.DatetimeIndex) -> Ints:
        """The running number of the period that holds each date."""
        return np.asarray(dates.to_period(self.alias).astype("int64"))

    def label(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """The last day of each date's month, quarter or year. Days and weeks keep their date."""
        if self.name in ("daily", "weekly"):
            return dates
        return dates.to_period(self.alias).to_timestamp(how="end").normalize().as_unit("us")

    def following(self, date: pd.Timestamp) -> pd.Timestamp:
        """The label of the period after the one that `date` labels."""
        if self.name == "daily":
            return date + pd.offsets.CustomBusinessDay(weekmask=self.weekdays)
        if self.name == "weekly":
            return date + pd.Timedelta(weeks=1)
        return self.label(pd.DatetimeIndex([date + pd.Timedelta(days=1)]))[0]

    def preceding(self, date: pd.Timestamp) -> pd.Timestamp:
        """The label of the period before the one that `date` labels."""
        if self.name == "daily":
            return date - pd.offsets.CustomBusinessDay(weekmask=self.weekdays)
        if self.name == "weekly":
            return date - pd.Timedelta(weeks=1)
        return date.to_period(self.alias).start_time - pd.Timedelta(days=1)

    def years(self, dates: pd.DatetimeIndex) -> Floats:
        """The years of interest in each of successive periods. It accrues over closed days too."""
        if self.name != "daily":
            return np.full(len(dates), 1 / self.per_year)
        starts = dates[:-1].insert(0, self.preceding(dates[0]))
        return np.asarray((dates - starts).days / 365.25)

    def between(self, dates: pd.DatetimeIndex, start: When | None, end: When | None) -> slice:
        """The positions in `dates` from the first period of `start` to the last of `end`."""
        first = 0 if start is None else self._edge(dates, start, "start")
        return slice(first, len(dates) if end is None else self._edge(dates, end, "end"))

    def _edge(self, dates: pd.DatetimeIndex, when: When, side: Literal["start", "end"]) -> int:
        try:
            day = pd.Period(str(when)).asfreq("D", how=side)
        except (ValueError, AttributeError):
            raise InputError(
                f"{side} = {when!r} is not a date. Write it as 2010, '2010-02' or '2010-02-28'."
            ) from None
        # A week that straddles two months or years belongs to the one that its date is in.
        alias = "D" if self.name == "weekly" and (day + int(side == "end")).day == 1 else self.alias
        numbers = self.number(dates) if alias == self.alias else dates.to_period(alias).asi8
        return int(np.searchsorted(numbers, day.asfreq(alias).ordinal + (side == "end")))


FREQUENCIES: dict[FrequencyName, Frequency] = {
    "daily": Frequency("daily", "D", 252),
    "weekly": Frequency("weekly", "W", 52),
    "monthly": Frequency("monthly", "M", 12),
    "quarterly": Frequency("quarterly", "Q", 4),
    "yearly": Frequency("yearly", "Y", 1),
}
"""Each frequency by its name."""
_DAYS: dict[FrequencyName, tuple[int, int]] = {
    "daily": (1, 4),
    "weekly": (5, 9),
    "monthly": (25, 36),
    "quarterly": (85, 97),
    "yearly": (360, 371),
}


def infer_frequency(dates: pd.DatetimeIndex, gaps: Ints) -> Frequency:
    """The frequency of `dates`, given the days between each asset's successive rows."""
    if not len(gaps):
        raise InputError("No asset has two dates, so there is no history to learn from.")
    votes = {name: np.sum((low <= gaps) & (gaps <= high)) for name, (low, high) in _DAYS.items()}
    name = max(reversed(votes), key=votes.__getitem__)
    if votes[name] < len(gaps) / 4:
        raise InputError(
            f"An asset's dates are usually {np.median(gaps):g} days apart. "
            f"The data must be {', '.join(FREQUENCIES)}: resample it to one of those."
        )
    return _daily(dates) if name == "daily" else FREQUENCIES[name]


def _daily(dates: pd.DatetimeIndex) -> Frequency:
    """By the weekdays traded in the first four weeks, so that later data cannot change it."""
    span = pd.date_range(dates[0], min(dates[-1], dates[0] + pd.Timedelta(days=27)))
    chances = np.bincount(span.day_of_week, minlength=7)
    seen = np.bincount(dates[dates <= span[-1]].day_of_week, minlength=7)
    # A weekday may be a holiday three times in four weeks, and a weekend have one stray quote.
    traded = [*(seen[:5] > 0) | (chances[:5] < 3), *(seen[5:] > 0) & (2 * seen[5:] >= chances[5:])]
    per_year = 365 if all(traded) else round(252 * sum(traded) / 5)
    return Frequency("daily", "D", per_year, "".join(str(int(each)) for each in traded))
