"""Dates, however they are spelled."""

import datetime
import re
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import InputError, record_repair

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_YEAR, _PART = r"(?:1[6-9]|2[01])\d\d", r"\d\d?"
_TIDYING = (
    (r"(?:t|,?\s+)\d\d?:\d\d.*$|(?<=^\d{8})t\d+z?$|\.0+$", ""),  # a date is the local one
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b", ""),
    (rf"({_MONTH})[a-z]*", r"-\1-"),
    (rf"^({_YEAR})[ -]?m(?=\d)", r"\1-"),
    (r"[-/.,'\s年月日‐–]+", "-"),
    (r"^-|-$", ""),
    (rf"^q([1-4])-?({_YEAR})$", r"\2q\1"),
    (r"-?q([1-4])$", lambda match: f"-{3 * int(match[1])}"),
)
_CERTAIN = {
    rf"{_YEAR}-{_PART}-{_PART}": "%Y-%m-%d",
    rf"{_YEAR}[01]\d[0-3]\d": "%Y%m%d",
    rf"{_YEAR}-{_PART}": "%Y-%m",
    rf"{_YEAR}[01]\d": "%Y%m",
    _YEAR: "%Y",
    rf"{_PART}-{_YEAR}": "%m-%Y",
    rf"{_PART}-{_MONTH}-{_YEAR}": "%d-%b-%Y",
    rf"{_MONTH}-{_PART}-{_YEAR}": "%b-%d-%Y",
    rf"{_YEAR}-{_MONTH}-{_PART}": "%Y-%b-%d",
    rf"{_MONTH}-{_YEAR}": "%b-%Y",
    rf"{_YEAR}-{_MONTH}": "%Y-%b",
    rf"{_PART}-{_MONTH}-\d\d": "%d-%b-%y",
    rf"{_MONTH}-{_PART}-\d\d": "%b-%d-%y",
    rf"{_MONTH}-\d\d": "%b-%y",
}
_EITHER_WAY = rf"{_PART}-{_PART}-(?:{_YEAR}|\d\d)"
_EPOCH = r"(?:[3-9]\d{8}|[1-3]\d{9})(?:\d{3}){0,3}"  # from 1979, in seconds to nanoseconds
_ANY = re.compile("|".join([*_CERTAIN, _EITHER_WAY]))
_WITH_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*"
_OFFSET = r" ?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)$"
_UTC = r".*(?:Z|UTC|GMT|[-+]00:?(?:00)?)"
# A year from 2200 on. 25569 is a spreadsheet's 1970, and 25011990 may be the 25th of January.
_FAR_AHEAD = r"2[2-9]\d\d(?:\D.*|(?:0\d|1[0-2])\d\d.*)?|299912|9999.*|.*\D9999"
_OPEN_ENDED = rf"(?i)|na|n/a|nan|nat|null|none|-|current|present|{_FAR_AHEAD}"
_CLOSE = 15  # the hour at which the earliest of the large markets close
_SERIAL = r"[1-6]\d{4}"


@lru_cache(maxsize=1 << 16)
def is_date(cell: str) -> bool:
    """Whether a cell has the shape of a date."""
    return not re.fullmatch(r"\s*-?\d*[.,]\d*[1-9]\d*\s*", cell) and bool(
        _ANY.fullmatch(_tidy(cell))
    )


def are_dates(values: "pd.Series[Any]") -> bool:
    """Whether a column holds days. Of numbers, only the like of 20210331 count."""
    if values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype):
        return True
    sample = values.iloc[:: 1 + len(values) // 2000].dropna().unique()[:200]
    cells = (str(cell).strip() for cell in sample)
    filled = [cell for cell in cells if not re.fullmatch(_OPEN_ENDED, cell)]
    if not filled or not all(len(cell) >= 7 and is_date(cell) for cell in filled):
        return False
    numbers = [cell.removesuffix(".0") for cell in filled if re.fullmatch(r"[\d.]+", cell)]
    packed = [cell for cell in numbers if cell.count(".") < 2]
    is_day = pd.to_datetime(packed, format="%Y%m%d", errors="coerce").notna()
    return bool(is_day.all()) and all(len(cell) == 8 for cell in packed)


def dates_of(
    values: "pd.Series[Any]",
    date_format: str | None = None,
    timezone: str | None = None,
    blanks: bool = False,
    news: bool = False,
) -> pd.DatetimeIndex:
    """A column as local dates. With `blanks`, a missing or open-ended one is NaT.

    `news` that comes at all hours belongs to the next day once a market may have closed.
    """
    codes, distinct = values.factorize()
    if (codes < 0).any() and not blanks:
        raise InputError(f"The date column {values.name!r} is blank in {(codes < 0).sum()} rows.")
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp(how="end").normalize()
    if not isinstance(distinct, pd.DatetimeIndex):
        text = pd.Series([str(cell).strip() for cell in distinct], dtype=object)
        filled = text[~(text.str.fullmatch(_OPEN_ENDED).astype(bool) & blanks)]
        parsed = _instants(filled, timezone) if not date_format else None
        if parsed is None:
            parsed = _parse(filled, date_format) if date_format else _recognise(filled)
        if parsed.hasnans:
            raise InputError(
                f"The date column {values.name!r} holds {filled[parsed.isna()].iloc[0]!r}. Remove "
                "that row, name the right column in 'date' (and in 'asset', for a long table), or "
                "give the dates' spelling, as in date_format = '%d/%m/%Y'."
            )
        distinct = pd.DatetimeIndex(parsed.reindex(text.index))
    moments = _local(distinct, timezone, values.name)
    if news and len(set(moments.time)) > 2:
        record_repair(
            "news from 15:00 on counts from the next day", (moments.hour >= _CLOSE)[codes].sum()
        )
        moments += pd.Timedelta(hours=24 - _CLOSE)
    days = moments.normalize().as_unit("us")
    return pd.DatetimeIndex(np.append(days.to_numpy(), np.datetime64("NaT", "us"))[codes])


def _instants(text: "pd.Series[Any]", timezone: str | None) -> "pd.Series[pd.Timestamp] | None":
    """Moments since 1970, or written with their time. A zone other than UTC is the local one."""
    if not len(text):
        return None
    if (digits := text.str.removesuffix(".0")).str.fullmatch(_EPOCH).all():
        record_repair("dates of nine digits or more were read as the time since 1970, in UTC")
        seconds = [int(cell[: 10 if len(cell) % 3 == 1 else 9]) for cell in digits]
        return pd.to_datetime(pd.Series(seconds, text.index), unit="s", utc=True)
    if not text.str.fullmatch(_WITH_TIME).all():
        return None
    zoned = text.str.contains(_OFFSET)
    if zoned.any() and not (timezone or text.str.fullmatch(_UTC).all()):
        text, zoned = text.str.replace(_OFFSET, "", regex=True), zoned & False
    moments = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=bool(zoned.any()))
    return None if moments.hasnans else moments


def _local(moments: pd.DatetimeIndex, timezone: str | None, name: object) -> pd.DatetimeIndex:
    """Local times. East of London, midnight falls on the day before in UTC."""
    if timezone:
        try:
            if moments.tz is None and (moments.dropna() == moments.dropna().normalize()).all():
                return moments
            moments = moments.tz_localize("UTC") if moments.tz is None else moments
            return moments.tz_convert(timezone).tz_localize(None)
        except (KeyError, ValueError, OSError):
            raise InputError(f"timezone = {timezone!r} is no zone, as 'Asia/Tokyo' is.") from None
    stamps = moments.dropna()
    hours = (stamps.hour + stamps.minute / 60).to_numpy()
    earliest = 21.5 if moments.tz is None else 10.5 if str(moments.tz) == "UTC" else 24
    # London's own midnight is on the right day in winter.
    if (late := (hours >= earliest) & (hours <= 23)).any() and (late | (hours == 0)).all():
        days = (stamps + pd.to_timedelta(late.astype(int), "D")).tz_localize(None)
        names_months = bool(days.is_month_start.all())
        skips_weekends = (days.day_of_week < 5).all() and (stamps.day_of_week == 6).any()
        if names_months or skips_weekends or (len(set(hours)) == 2 and 23 in hours):
            raise InputError(
                f"The date column {name!r} has times such as {stamps[late][0]:%F %H:%M}, which may "
                "be the next day's midnight written in UTC. Name the market's zone, as in "
                "timezone = 'Europe/Berlin', or set timezone = 'UTC' to keep the dates as written."
            )
    return moments.tz_localize(None)


def _tidy(cell: str) -> str:
    cell = cell.strip().lower()
    for pattern, replacement in _TIDYING:
        cell = re.sub(pattern, replacement, cell)
    return cell


def _parse(text: "pd.Series[Any]", form: str) -> "pd.Series[pd.Timestamp]":
    try:
        dates = pd.to_datetime(text, format=form, errors="coerce").dt.tz_localize(None)
    except (ValueError, re.error) as error:
        raise InputError(f"date_format = {form!r} cannot be used: {error}") from None
    if not re.search("%[djcxFwuaA]", form):  # a month or a year is known at its end
        has_month = re.search("%[mbB]", form)
        dates += pd.offsets.MonthEnd(0) if has_month else pd.offsets.YearEnd(0)
    if "%y" in form:
        late = dates.dt.year > datetime.date.today().year + 1
        dates = dates.mask(late, dates - pd.DateOffset(years=100))
    return dates.dt.as_unit("us")


def _recognise(text: "pd.Series[Any]") -> "pd.Series[pd.Timestamp]":
    if not len(text):
        return pd.to_datetime(text)
    tidy = text.map(_tidy)
    if tidy.str.fullmatch(_SERIAL).all():
        record_repair("five-digit dates were read as a spreadsheet's day numbers")
        return pd.to_datetime(tidy.astype(int), unit="D", origin="1899-12-30")
    dates = pd.Series(pd.NaT, text.index, dtype="datetime64[us]")
    for pattern, form in _CERTAIN.items():
        if (rows := tidy.str.fullmatch(pattern)).any():
            dates[rows] = _parse(tidy[rows], form)
    if (rows := tidy.str.fullmatch(_EITHER_WAY)).any():
        dates[rows] = _in_likely_order(tidy[rows], text[rows])
    if tidy.str.fullmatch(rf"(?:{_PART}-\w+|{_MONTH}(?:-{_PART})?)-\d\d").any():
        record_repair("a two-digit year was read as the latest such year that is not far ahead")
    return dates


def _in_likely_order(tidy: "pd.Series[Any]", typed: "pd.Series[Any]") -> "pd.Series[pd.Timestamp]":
    """Day first or month first: the one reading that gives dates, or evenly spaced ones."""
    readings = [
        _parse(tidy, f"{order}-%Y").mask(tidy.str[-3] == "-", _parse(tidy, f"{order}-%y"))
        for order in ("%d-%m", "%m-%d")
    ]
    possible = [each for each in readings if not each.hasnans]
    if not any(map(_is_even, possible)):
        year_first = _parse(tidy, "%y-%m-%d")
        if not year_first.hasnans and _is_even(year_first):
            return year_first
    if not possible:
        return min(readings, key=lambda each: each.isna().sum())
    if len(possible) == 1 or readings[0].equals(readings[1]):
        return possible[0]
    if len(even := [each for each in possible if _is_even(each)]) == 1:
        return even[0]
    example = typed[readings[0] != readings[1]].iloc[0]
    form = re.sub(r"\d+(\D+)\d+(\D+)\d\d(\d\d)?.*", r"{}\1{}\2{}", example)
    year = "%y" if tidy.iloc[0][-3] == "-" else "%Y"
    raise InputError(
        f"The date {example!r} is ambiguous: nothing says whether the day or the month comes "
        f"first. Set date_format = {form.format('%d', '%m', year)!r} or "
        f"{form.format('%m', '%d', year)!r}."
    )


def _is_even(dates: "pd.Series[pd.Timestamp]") -> bool:
    gaps = np.diff(np.unique(dates.to_numpy("datetime64[D]"))).astype(int)
    return not len(gaps) or bool(gaps.max() <= max(1.5 * gaps.min(), 12))
