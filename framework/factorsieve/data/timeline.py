"""A strategy's decision dates, and what it sees on each."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from factorsieve.arrays import Ints
from factorsieve.data.frequency import FREQUENCIES, Frequency, FrequencyName
from factorsieve.data.market import Market
from factorsieve.data.panel import Panel
from factorsieve.data.universe import Universe
from factorsieve.errors import InputError

Every = PositiveInt | Literal["daily", "weekly", "monthly", "quarterly", "yearly"]
"""A number of the data's periods, or the calendar period at whose ends decisions fall."""


@dataclass(frozen=True)
class Timeline:
    """A strategy's decision dates, as positions in its panel, and what it sees on each."""

    decisions: range
    window: int | None
    refit_every: int
    universe: Universe | None

    def past(self, panel: Panel, t: int) -> Panel:
        """The one place where history is cut."""
        return panel._cut(t, self.window, self.universe)

    @property
    def refits(self) -> range:
        """The dates of the fits, anchored at the first decision."""
        return self.decisions[:: self.refit_every]


class Calendar:
    """The dates on which a strategy decides, and the data compounded from each to the next.

    Plugins see `panel`, so that a forecast, a record and a risk are all for the time that a
    portfolio is held. `times` are the data's dates that a run walks through. The first of them
    is always a decision, and so is the last if `decide_last`.
    """

    def __init__(self, data: Panel, every: Every, times: range, decide_last: bool = False) -> None:
        market, self.panel = data._market, data
        places: Ints = np.arange(len(market.dates))
        ends = places
        if every not in (1, market.frequency.name):
            frequency, ends = _period_ends(market, every, times[0])
            places = np.union1d(ends, [times[0], times[-1 if decide_last else 0]])
            self.panel = Panel(market.sampled(places, frequency))
        self._places = places
        self.scheduled = [times[0], *ends[(ends > times[0]) & (ends < times.stop)].tolist()]
        """The data's dates that are decisions whether or not they are the last."""
        ratio = market.frequency.per_year / self.panel.frequency.per_year
        self.spacing = every if isinstance(every, int) else ratio
        """How many of the data's periods there are in one of `panel`."""
        self.decisions = range(*np.searchsorted(places, [times.start, times.stop]).tolist())
        """As positions in `panel`."""
        self.decision_at: dict[int, int] = {int(places[now]): now for now in self.decisions}
        """The position in `panel` of each of the data's dates that is a decision."""

    def latest(self, t: int) -> int:
        """The position in `panel` of the last date that is not after the data's date t."""
        return int(np.searchsorted(self._places, t, "right")) - 1

    def periods(self, count: int) -> int:
        """How many periods of `panel` last as long as `count` of the data's."""
        return max(1, round(count / self.spacing))


def _period_ends(market: Market, every: int | FrequencyName, first: int) -> tuple[Frequency, Ints]:
    own = market.frequency
    if isinstance(every, int):
        return own.times(every), np.arange(first % every, len(market.dates), every)
    if (slower := FREQUENCIES[every]).per_year > own.per_year:
        raise InputError(f"rebalance_every = {every!r} is more often than the {own.name} data.")
    dates = market.dates.insert(len(market.dates), own.following(market.dates[-1]))
    places = np.arange(len(dates))
    if own.name == "daily" and not _trades_at_weekends(market, first):
        # A weekend on which few assets trade must not be the day of a decision for all.
        weekend = dates.day_of_week >= 5
        dates = dates.where(~weekend, dates + pd.offsets.BDay())
        places = places[~weekend | (places == places[-1])]
    return slower, places[:-1][np.diff(slower.number(dates[places])) > 0]


def _trades_at_weekends(market: Market, first: int) -> bool:
    """Whether, up to the first decision, a weekend date lists half as many assets as others."""
    counts, weekend = (
        np.diff(market.offsets[: first + 2]),
        market.dates[: first + 1].day_of_week > 4,
    )
    return bool(weekend.any() and counts[weekend].mean() > counts.mean() / 2)
