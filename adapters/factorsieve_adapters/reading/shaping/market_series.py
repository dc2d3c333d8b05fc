"""The risk-free rate, the benchmark and observed factors, put on the data's own periods."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError, located, record_repair
from factorsieve.data import Frequency, calendar_of, check_values
from factorsieve_adapters.reading.guards.units import check_jumps, check_rate, check_returns
from factorsieve_adapters.reading.options import Layout, SeriesFile, described
from factorsieve_adapters.reading.parsing.columns import Table
from factorsieve_adapters.reading.parsing.files import read_table
from factorsieve_adapters.reading.parsing.names import PRICE_FIELDS, plain, says_excess
from factorsieve_adapters.reading.shaping.calendars import Calendar, Dating, dating_of, trading_days
from factorsieve_adapters.reading.shaping.rows import values_of

_USUAL = {"risk_free": ("rf",), "benchmark": ("mkt-rf", *PRICE_FIELDS)}
_CLOSED_DAYS = 20  # the longest that a daily series may be silent without being broken


class Series(NamedTuple):
    """Returns, or yearly yields, in the order of their dates."""

    values: Floats
    dating: Dating
    are_yields: bool
    place: str


class SeriesTable(NamedTuple):
    """The columns that were asked for, and what their file says about them."""

    columns: dict[str, Series]
    excess: bool
    rate: Series | None
    """The file's own RF, if the columns are factors or an excess return."""


def read_series(source: Any, role: str, layout: Layout) -> SeriesTable:
    """The `risk_free`, `benchmark` or `factors` argument."""
    with located(f"{role}:"):
        file = SeriesFile(**described(source))
        with located(file.place):
            table = read_table(file, value=file.column)
            date = table.date_column(file.date)
            dates, names = table.dates(date, file), _names(table, date, file, role)
            if file.kind == "yields" and role != "risk_free":
                raise InputError("Only the risk-free rate can have kind = 'yields'.")
            if dates.has_duplicates:
                raise InputError(
                    f"The date {dates[dates.duplicated()][0]:%F} has more than one row."
                )

            def read(name: str, role: str) -> Series:
                values = pd.Series(
                    values_of(table, name, file.kind, file.percent), dates, name=name
                )
                return _series(values.sort_index().dropna(), file, role, layout)

            columns = {name: read(name, role) for name in names}
            excess = any(map(says_excess, names)) if file.excess is None else file.excess
            rates = [name for name in table.names if plain(name) == "rf" and name not in names]
            rate = read(rates[0], "risk_free") if rates and (excess or role == "factors") else None
    return SeriesTable(columns, excess, rate)


def _names(table: Table, date: str, file: SeriesFile, role: str) -> list[str]:
    wanted = file.columns or ([file.column] if file.column else [])
    if [plain(name) for name in wanted] == [plain(table.notes.get("field"))]:
        wanted = []
    others = table.filled([name for name in table.names if name != date])
    names = [table.find(name, "column") for name in wanted] or others
    if not wanted and len(names) > 1:
        if role == "factors":
            names = [name for name in names if plain(name) != "rf"]
        else:
            usual = [name for each in _USUAL[role] for name in names if plain(name) == each]
            names = usual[:1] or names
        if names != others:
            record_repair(f"{role}: no column was named, so {', '.join(names)} was read")
    if not names or (role != "factors" and len(names) > 1):
        raise InputError(f"say in 'column' which of {names} to use.")
    return names


def _series(known: "pd.Series[float]", file: SeriesFile, role: str, layout: Layout) -> Series:
    dates, name, values = pd.DatetimeIndex(known.index), str(known.name), known.to_numpy()
    if not len(dates):
        raise InputError(f"The column {name!r} is empty.")
    codes, checked = np.zeros(len(dates), dtype=np.intp), "units" not in layout.trust
    dating, place = dating_of(dates, file.dated_by), f"{role}: {file.place}".strip()
    if file.kind == "yields":
        if checked:
            check_rate(values, None)
        # A yield dated the 1st, as a month's average is, is that month's.
        eve = Dating(dates - pd.Timedelta(days=1), dating.frequency, True, True)
        return Series(values.clip(min=-1), eve if dating.first_days else dating, True, place)
    if len(dates) < 2:
        return Series(values * (np.nan if file.kind == "prices" else 1), dating, False, place)
    frequency = dating.frequency or calendar_of(dates, codes, complete=False)[0]
    if file.kind == "prices":
        check_values(values, "prices", dates, pd.Index([name]), codes)
        values, dating = values[1:] / values[:-1] - 1, dating.take(np.arange(1, len(dates)))
        if checked:
            check_jumps(values[:, None], dates[1:], pd.Index([name]))
        if frequency.name != "daily":
            values[np.diff(frequency.number(dates)) != 1] = np.nan
    if checked and role == "risk_free":
        check_rate(values, frequency)
    elif checked and file.kind == "returns":
        check_returns(values, frequency, f"The column {name!r}")
    return Series(values, dating, False, place)


def series_on(calendar: Calendar, series: Series, is_rate: bool = False) -> "pd.Series[float]":
    """The series' return in each of the data's periods; NaN in one that it does not cover."""
    labels, frequency = calendar.labels_around(), calendar.frequency
    own, bounds = series.dating.frequency or frequency, calendar.around(1)
    with located(series.place):
        if series.are_yields:
            return pd.Series(
                _accrued(series, calendar.reach(bounds, series.dating), frequency), labels
            )
        if own.name == frequency.name != "daily":
            if not is_rate:
                _check_same_days(series.dating.known, calendar)
            return _by_period(series, labels, frequency)
        if own.name != "daily" and (own.per_year < frequency.per_year or own.name == "weekly"):
            raise InputError(
                f"It is {own.name}, and cannot be put on {frequency.name} periods. Give a "
                f"{frequency.name} series"
                + f", or compound the data with frequency = {own.name!r}."
                * (own.per_year < frequency.per_year and frequency.name != "weekly")
            )
    return pd.Series(_compounded(series, calendar.reach(bounds, series.dating), frequency), labels)


def _by_period(
    series: Series, labels: pd.DatetimeIndex, frequency: Frequency
) -> "pd.Series[float]":
    periods = pd.Index(frequency.number(series.dating.known))
    if periods.has_duplicates:
        twin = series.dating.known[periods.duplicated()][0]
        raise InputError(f"It has more than one row for the {frequency.name} period of {twin:%F}.")
    return pd.Series(series.values, periods).reindex(frequency.number(labels)).set_axis(labels)


def _check_same_days(known: pd.DatetimeIndex, calendar: Calendar) -> None:
    """Returns to the 15th and returns to the month's end are of different periods."""
    frequency, ends = calendar.frequency, calendar.ends(calendar.days)
    _, here, there = np.intersect1d(
        frequency.number(ends), frequency.number(known), return_indices=True
    )
    ours, theirs = ends[here], known[there]
    apart = trading_days(ours.where(ours < theirs, theirs), ours.where(ours > theirs, theirs))
    if len(apart) and np.median(apart) > (0 if frequency.name == "weekly" else 2):
        worst = int(apart.argmax())
        raise InputError(
            f"Its period ends on {theirs[worst]:%F} where the data's ends on "
            f"{ours[worst]:%F}, so their returns are not of the same days. Give it daily, "
            "or on the data's dates. If one file's dates only name calendar periods, set "
            "dated_by = 'period' for that file."
        )


def _compounded(series: Series, bounds: pd.DatetimeIndex, frequency: Frequency) -> Floats:
    """Π(1 + r) − 1 over the series' dates after each bound, up to and with the next."""
    known, own = series.dating.known, series.dating.frequency or frequency
    periods, count = bounds.searchsorted(known), len(bounds)
    growth = np.ones(count + 1)
    np.multiply.at(growth, periods, 1 + series.values)
    rows = np.bincount(periods, minlength=count + 1)[1:count]
    starts, ends = bounds[:-1], bounds[1:]
    if own.name != "daily":
        covered = rows == own.per_year // frequency.per_year
    else:
        missed = trading_days(known[-1:], ends, own.weekdays)
        covered = (known[0] <= ends) & ((known[-1] > starts) | (missed == 0))
        if frequency.name != "daily":  # a market may be closed for a day or two at either edge
            covered &= trading_days(starts, known[:1], own.weekdays) <= 3
            covered &= missed <= 1
        for hole in np.flatnonzero((known[1:] - known[:-1]).days > _CLOSED_DAYS).tolist():
            inside = (ends > known[hole]) & (ends < known[hole + 1])
            covered &= ~inside if frequency.name == "daily" else ~(inside | np.roll(inside, 1))
        message = "a series has no row on a date of the data, and earned nothing until its next"
        record_repair(message, (covered & (rows == 0)).sum())
    return np.where(covered, growth[1:count] - 1, np.nan)


def _accrued(series: Series, bounds: pd.DatetimeIndex, frequency: Frequency) -> Floats:
    """Each period earns the yield that was quoted when it began."""
    known, own, starts = series.dating.known, series.dating.frequency, bounds[:-1]
    latest = known.searchsorted(starts, "right") - 1
    if (opening := (latest < 0) & (known[0] <= bounds[1:])).any():
        record_repair("the period of the first yield has no earlier quote, and earned that one")
        latest[opening] = 0
    longest = np.inf if own is None else max(1.5 * 366 / own.per_year, _CLOSED_DAYS)
    covered = (latest >= 0) & ((starts - known[latest]).days <= longest)
    years = frequency.years(bounds)[1:]
    return np.where(covered, (1 + series.values[latest]) ** years - 1, np.nan)
