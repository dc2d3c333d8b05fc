"""One member at a time, by the calendar."""

import datetime

import pandas as pd
from pydantic import Field

from factorsieve import Combiner


class Scheduled(Combiner):
    """From each stated date on, everything in the member that is named for it.

    Walk-forward tuning trades its choices with this. Dates picked in hindsight are a look-ahead
    that no audit can see.
    """

    first: str | None = None
    """The member that is held before the first switch. By default, all in equal parts."""
    switches: dict[datetime.date, str] = Field(default_factory=dict)
    """The member to hold from the first decision on or after each date."""

    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        today = returns.index[-1].date() if len(returns) else datetime.date.min
        passed = [date for date in self.switches if date <= today]
        member = self.switches[max(passed)] if passed else self.first
        if member is None:
            return pd.Series(1 / returns.shape[1], returns.columns)
        return pd.Series(returns.columns == member, returns.columns, dtype=float)

    @property
    def named_members(self) -> frozenset[str]:
        return frozenset(filter(None, [self.first, *self.switches.values()]))
