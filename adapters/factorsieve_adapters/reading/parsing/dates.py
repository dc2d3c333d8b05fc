"""Dates, however they are spelled."""

import datetime
import re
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
_ANY = re.compile("|".join([*_CERTAIN, _EITHER_WAY]))
_SERIAL = r"[1-6]\d{4}"


def is_date(cell: str) -> bool:
    """Whether a cell has the shape of a date."""
    return not re.fullmatch(r"\s*-?\d*[.,]\d*[1-9]\d*\s*", cell) and bool(
        _ANY.fullmatch(_tidy(cell))
    )


def dates_of(values: "pd.Series[Any]", date_format: str | None = None) -> pd.DatetimeIndex:
    """A column as local dates."""
    codes, distinct = values.factorize()
    if (codes < 0).any():
        raise InputError(f"The date column {values.name!r} is blank in {(codes < 0).sum()} rows.")
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp(how="end")
    if not isinstance(distinct, pd.DatetimeIndex):
        text = pd.Series([str(cell).strip() for cell in distinct], dtype=object)
        parsed = _parse(text, date_format) if date_format else _recognise(text)
        if parsed.hasnans:
            raise InputError(
                f"The date column {values.name!r} holds {text[parsed.isna()].iloc[0]!r}. Remove "
                "that row, name the right column in 'date' (and in 'asset', for a long table), or "
                "give the dates' spelling, as in date_format = '%d/%m/%Y'."
            )
        distinct = pd.DatetimeIndex(parsed)
    return distinct.tz_localize(None).normalize().as_unit("us")[codes]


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
    if "%y" in form:
        late = dates.dt.year > datetime.date.today().year + 1
        dates = dates.mask(late, dates - pd.DateOffset(years=100))
    return dates.dt.as_unit("us")


def _recognise(text: "pd.Series[Any]") -> "pd.Series[pd.Timestamp]":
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
