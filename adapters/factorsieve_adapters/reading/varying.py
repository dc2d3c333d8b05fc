"""The audit of the reader: nothing known on a date may change when later rows of a file do."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import Bools, Floats, Panel
from factorsieve.checks import Audit, audit
from factorsieve.data import Columns, Market
from factorsieve_adapters.reading.assembling import lags_by_column, market_of
from factorsieve_adapters.reading.inputs import Inputs
from factorsieve_adapters.reading.loading import load
from factorsieve_adapters.reading.parsing.columns import Lazy
from factorsieve_adapters.reading.shaping.calendars import Calendar, Dating
from factorsieve_adapters.reading.shaping.joining import known_on
from factorsieve_adapters.reading.shaping.market_series import Series


def audit_from_files(data: Mapping[str, Any], strategies: Any, **settings: Any) -> Audit:
    """`audit`, and the same test of the steps from the files to the panel.

    `data` are the arguments of `read_panel`. At each cut the files are changed from the day on
    which the settings say that a row became known, and are then lagged, joined, compounded and
    derived from anew.
    """
    market, inputs = load(**data)
    if not (outcome := audit(Panel(market), strategies, **settings)):
        return outcome
    for moved, what, cut in leaks(inputs, outcome.cuts):
        cause = f"changed with the {what} after {cut:%F}. It lets the future in."
        return replace(outcome, date=moved, component="reader", cause=cause)
    return replace(outcome, from_files=True)


def leaks(
    inputs: Inputs, cuts: Iterable[pd.Timestamp]
) -> Iterator[tuple[pd.Timestamp, str, pd.Timestamp]]:
    """Each date whose data moved, with what was altered and the cut after which it was."""
    # The guards judge the whole of the data, and would rightly refuse it once it is scrambled.
    inputs = replace(inputs, layout=inputs.layout.model_copy(update={"trust": ("units", "timing")}))
    expected, calendar = market_of(inputs)
    for cut in cuts:
        if (t := int(expected.dates.searchsorted(cut))) >= len(calendar.days):
            continue
        for what, vary in _Future(inputs, calendar, t).variations().items():
            if (moved := _first_difference(expected, market_of(vary())[0], t)) is not None:
                yield expected.dates[moved], what, cut


def _first_difference(expected: Market, found: Market, until: int) -> int | None:
    one, other = expected.digests, found.head(min(until + 1, len(found.dates))).digests
    return next((t for t in range(until + 1) if one[t : t + 1] != other[t : t + 1]), None)


class _Future:
    """The inputs with another future after period t, in one file at a time."""

    def __init__(self, inputs: Inputs, calendar: Calendar, t: int) -> None:
        self.inputs, self.calendar, self.t = inputs, calendar, t
        self.rng = np.random.default_rng(t)
        rows, second = inputs.rows, inputs.second
        described = [*rows.characteristics, *(second.characteristics if second else ())]
        others = [*rows.attributes, *(second.attributes if second else ())]
        self.lags = lags_by_column(inputs.layout, described, others)

    def variations(self) -> dict[str, Callable[[], Inputs]]:
        """How to make each, by the name of what differs."""
        inputs = self.inputs
        has_series = inputs.benchmark or inputs.factors or isinstance(inputs.risk_free, Series)
        made = {
            "values of the main table": self._values,
            "assets and the length of the main table": self._rows,
            "rows of characteristics_file": inputs.second and self._announcements,
            "rate, benchmark and factors": has_series and self._series,
            "covariates": inputs.covariates and self._covariates,
            "members": inputs.members and self._members,
        }
        return {what: make for what, make in made.items() if callable(make)}

    def _day(self, lag: int = 0, other: Dating | None = None) -> pd.Timestamp:
        """The last date, of the main table or an `other`, that is known `lag` periods before t."""
        days = self.calendar.around(lag)
        return (self.calendar.reach(days, other) if other else days)[self.t]

    def _described_by(self, lag: int = 0) -> pd.Timestamp:
        """The last date of the main table whose characteristics are known."""
        day, dates = self._day(lag), self.inputs.rows.dates
        return dates[dates > day].min() if self.inputs.layout.lagged else day

    def _values(self) -> Inputs:
        rows, day = self.inputs.rows, self._day()
        later = rows.dates > day
        earned_later = rows.dates >= day if rows.kind == "forward_returns" else later
        marks = {
            name: self._shuffled(column, earned_later if name == "delisting" else later)
            for name, column in rows.marks.items()
        }

        def unknown(lag: int) -> Bools:
            return rows.dates > self._described_by(lag)

        varied = replace(
            rows,
            values=self._disturbed(rows.values, earned_later),
            characteristics=self._columns(rows.characteristics, unknown),
            attributes=self._columns(rows.attributes, unknown),
            marks=marks,
        )
        return replace(self.inputs, rows=varied)

    def _rows(self) -> Inputs:
        """Half of the assets have no later row, and the rest end two periods on."""
        rows, days = self.inputs.rows, self.calendar.days
        later = rows.dates > self._described_by()
        leaves = self.rng.random(len(rows.assets.categories)) < 0.5
        # Some asset stays on each date, since a period without a row is refused.
        gone = later & leaves[rows.assets.codes] & rows.dates.duplicated()
        if self.t + 2 < len(days):
            gone |= later & (rows.dates > days[self.t + 2])
        return replace(self.inputs, rows=rows.take(np.flatnonzero(~gone)))

    def _announcements(self) -> Inputs:
        second = self.inputs.second
        assert second
        dating = known_on(second, self.calendar.frequency)

        def unknown(lag: int) -> Bools:
            return dating.known > self._day(lag, dating)

        varied = replace(
            second,
            characteristics=self._columns(second.characteristics, unknown),
            attributes=self._columns(second.attributes, unknown),
        )
        stays = (
            ~unknown(0) | (self.rng.random(len(dating.known)) < 0.5) | ~dating.known.duplicated()
        )
        return replace(self.inputs, second=varied.take(np.flatnonzero(stays)))

    def _series(self) -> Inputs:
        def varied(series: Any) -> Any:
            if not isinstance(series, Series):
                return series
            # A series of the data's own frequency goes by period, and may close a day later.
            days, frequency = series.dating.known, self.calendar.frequency
            later = days > self._day(0, series.dating)
            if series.dating.frequency == frequency and not series.are_yields:
                later = frequency.number(days) > frequency.number(self.calendar.days)[self.t]
            return series._replace(values=self._disturbed(series.values, later))

        inputs = self.inputs
        return replace(
            inputs,
            risk_free=varied(inputs.risk_free),
            benchmark=varied(inputs.benchmark),
            factors={name: varied(each) for name, each in inputs.factors.items()},
        )

    def _covariates(self) -> Inputs:
        covariates = {}
        for name, each in self.inputs.covariates.items():
            later = each.dating.known > self._day(each.lag, each.dating)
            covariates[name] = each._replace(values=self._disturbed(each.values, later))
        return replace(self.inputs, covariates=covariates)

    def _members(self) -> Inputs:
        """No asset enters later, and none that is still a member ever leaves."""
        spells = self.inputs.members
        assert spells
        never = pd.Timestamp("2400-01-31")
        starts = spells.starts.where(spells.starts <= self._day(0, spells.entries), never)
        ends = spells.ends.where(
            spells.ends < self.calendar.ends(self.calendar.days)[self.t], never
        )
        return replace(self.inputs, members=spells._replace(starts=starts, ends=ends))

    def _columns(self, columns: Columns, unknown: Callable[[int], Bools]) -> Columns:
        def column(name: str) -> Any:
            values, later = columns[name], unknown(self.lags.get(name, 0))
            return (self._disturbed if values.dtype.kind == "f" else self._shuffled)(values, later)

        return Lazy(columns, column)

    def _shuffled(self, values: Any, later: Bools) -> Any:
        values = values.copy()
        values[later] = self.rng.permutation(values[later])
        return values

    def _disturbed(self, values: Floats, later: Bools) -> Floats:
        """Other rows' values, a little smaller, so that each stays a possible price or return."""
        varied: Floats = self._shuffled(values, later)
        varied[later] *= self.rng.uniform(0.5, 0.9, later.sum())
        return varied
