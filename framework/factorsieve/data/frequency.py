"""Frequencies, and dates as labels of periods."""

import datetime
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from factorsieve.arrays import Ints
from factorsieve.errors import InputError

FrequencyName = Literal["daily", "weekly", "monthly", "quarterly", "yearly"]
When = str | int | datetime.date | pd.Period
"""A year, month or day: `2010`, `"2010-02"`, `"2010-02-15"` or a date."""


@dataclass(frozen=True)
class Frequency:
    """The length of a period. Series align by period, whichever day labels it."""

    name: FrequencyName
    alias: str
    per_year: int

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
            return date + (pd.offsets.Day() if self.per_year == 365 else pd.offsets.BDay())
        if self.name == "weekly":
            return date + pd.Timedelta(weeks=1)
        return self.label(pd.DatetimeIndex([date + pd.Timedelta(days=1)]))[0]

    def preceding(self, date: pd.Timestamp) -> pd.Timestamp:
        """The label of the period before the one that `date` labels."""
        if self.name == "daily":
            return date - (pd.offsets.Day() if self.per_year == 365 else pd.offsets.BDay())
        if self.name == "weekly":
            return date - pd.Timedelta(weeks=1)
        return date.to_period(self.alias).start_time - pd.Timedelta(days=1)

    def between(self, dates: pd.DatetimeIndex, start: When | None, end: When | None) -> slice:
        """The positions in `dates` from the first period of `start` to the last of `end`."""
        numbers = self.number(dates)
        first = 0 if start is None else np.searchsorted(numbers, self._edge(start, "start"))
        last = len(dates) if end is None else np.searchsorted(numbers, self._edge(end, "end") + 1)
        return slice(int(first), int(last))

    def _edge(self, when: When, side: Literal["start", "end"]) -> int:
        try:
            return pd.Period(str(when)).asfreq(self.alias, how=side).ordinal
        except (ValueError, AttributeError):
            raise InputError(
                f"{side} = {when!r} is not a date. Write it as 2010, '2010-02' or '2010-02-28'."
            ) from None


FREQUENCIES: dict[FrequencyName, Frequency] = {
    "daily": Frequency("daily", "D", 252),
    "weekly": Frequency("weekly", "W", 52),
    "monthly": Frequency("monthly", "M", 12),
    "quarterly": Frequency("quarterly", "Q", 4),
    "yearly": Frequency("yearly", "Y", 1),
}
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
    trades_at_weekends = name == "daily" and np.mean(dates.day_of_week >= 5) > 0.25
    return Frequency("daily", "D", 365) if trades_at_weekends else FREQUENCIES[name]
