"""Long and wide tables as typed rows, one for each date and asset."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factorsieve import Floats, InputError, Ints, Kind, record_repair
from factorsieve.data import FREQUENCIES, Columns, Repeated
from factorsieve_adapters.reading.options import Layout
from factorsieve_adapters.reading.parsing.columns import Lazy, Table
from factorsieve_adapters.reading.parsing.names import PRICE_FIELDS, plain
from factorsieve_adapters.reading.shaping.calendars import Calendar
from factorsieve_adapters.reading.sizes import check_size

_FRENCH_CODES = (-99.99, -999.0)
_CRSP_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)
_CRSP_PRICES = ("prc", "altprc", "mthprc", "dlyprc")
_SPREADSHEET_ERROR = re.compile(r"#(N/A.*|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)")
_MARKS = ("tradable", "shortable", "delisting", "price")


@dataclass(frozen=True)
class Rows:
    """The columns that `assemble_panel` takes."""

    dates: pd.DatetimeIndex
    assets: "pd.Categorical[Any]"
    values: Floats
    kind: Kind
    characteristics: Columns = field(default_factory=dict)
    attributes: Columns = field(default_factory=dict)
    marks: Columns = field(default_factory=dict)
    """Those of `tradable`, `shortable`, `delisting` and `price` that the data has, as floats."""
    repeated: Mapping[str, Repeated] = field(default_factory=dict)

    def calendar(self, layout: Layout) -> Calendar:
        """The periods of the rows."""
        return Calendar(self.dates, self.assets.codes, layout.dated_by, self.kind == "prices")

    def days_of_lag(self, layout: Layout, names: Iterable[str]) -> float:
        """The least time by which `lag` delays these characteristics."""
        if isinstance(lag := layout.lag, Mapping):
            lags = {plain(name): count for name, count in lag.items()}
            lag = min((lags.get(plain(name), 0) for name in names), default=0)
        if not lag:
            return 0
        period = FREQUENCIES[layout.frequency or self.calendar(layout).frequency.name]
        return lag * 366 / period.per_year

    def take(self, rows: Ints) -> Self:
        """Some of the rows."""
        return replace(
            self,
            dates=self.dates[rows],
            assets=self.assets[rows],
            values=self.values[rows],
            characteristics=taken(self.characteristics, rows),
            attributes=taken(self.attributes, rows),
            marks=dict(taken(self.marks, rows)),
        )


def taken(columns: Columns, rows: Ints) -> Columns:
    """Each column at `rows`, and blank where a row is −1."""

    def column(name: str) -> NDArray[Any]:
        values = columns[name][rows]
        values[rows < 0] = np.nan
        return values

    return Lazy(columns, column)


def both(first: Columns, second: Columns) -> Columns:
    """The columns of two tables."""
    return Lazy([*first, *second], lambda name: (first if name in first else second)[name])


def values_of(table: Table, name: str, kind: str, percent: bool | None) -> Floats:
    """A column of prices, or of returns as decimals, without its vendor's codes for a gap."""
    if kind == "prices":
        values = table.numbers(name).astype(np.float64)
        if plain(name) in _CRSP_PRICES:
            record_repair("a negative CRSP price is a bid-ask midpoint", (values < 0).sum())
            return np.where(values == 0, np.nan, np.abs(values))
        return values
    percent = table.in_percent if percent is None else percent
    values = table.numbers(name, percent).astype(np.float64)
    if len(losses := np.flatnonzero(values < -0.999)):
        # In percent, CRSP's codes would be possible returns.
        codes = np.divide(_FRENCH_CODES, 100) if percent else _FRENCH_CODES + _CRSP_CODES
        coded = losses[np.isclose(values[losses, None], codes, rtol=1e-6).any(axis=1)]
        record_repair("a code in place of a return, such as -66 or -99.99, is missing", len(coded))
        values[coded] = np.nan
    return values


def long_rows(table: Table, layout: Layout, elsewhere: Sequence[str] = ()) -> Rows:
    """A table with a row per date and asset. `elsewhere` are the columns of a second file."""
    asset = table.notes["asset"] = table.find(str(layout.asset), "asset")
    date = table.notes["date"] = table.date_column(layout.date, asset)
    others = [name for name in table.names if name not in (date, asset)]
    marks = {r: table.find(name, r) for r in _MARKS if (name := getattr(layout, r))}
    choices = [name for name in others if name not in marks.values()] or others
    if table.asset and layout.kind == "prices":
        quotes = [name for each in PRICE_FIELDS for name in others if plain(name) == each]
        choices = quotes[:1] or choices
    if not layout.value and len(choices) != 1:
        raise InputError(
            f"Say in 'value' which column holds the {layout.kind}: one of {others[:20]}."
        )
    value = table.notes["value"] = table.find(layout.value or choices[0], "value")
    marks = _crsp_delisting(others, value, layout) | marks
    table.notes |= marks
    rest = [name for name in others if name != value and name not in marks.values()]
    characteristics, attributes = columns_of(table, rest, layout, elsewhere)
    for name in (value, marks.get("delisting")) if layout.kind == "forward_returns" else ():
        if name in characteristics or name in attributes:
            raise InputError(f"{name!r} is the next return, so it cannot be a characteristic too.")
    if (
        (price := marks.get("price"))
        and layout.attributes is None
        and price not in (value, *characteristics)
    ):
        attributes = both(attributes, {price: values_of(table, price, "prices", False)})
    rows = Rows(
        table.dates(date, layout),
        table.assets(asset),
        values_of(table, value, layout.kind, layout.percent),
        layout.kind,
        characteristics,
        attributes,
        {role: _mark(table, name, role, layout) for role, name in marks.items()},
    )
    if layout.kind == "forward_returns":
        return rows
    # A row that says nothing lists nothing. A blank forward return, though, lies in the future.
    empty = np.isnan(rows.values)
    for columns in (rows.marks, characteristics, attributes):
        for name in columns:
            if empty.any():
                empty[empty] = pd.isna(columns[name][empty])
    return rows.take(np.flatnonzero(~empty)) if empty.any() else rows


def _crsp_delisting(names: Sequence[str], value: str, layout: Layout) -> dict[str, str]:
    """CRSP's DLRET, unless the returns have it in them already, as those of its newer files do."""
    found = [name for name in names if plain(name) == "dlret" and name != value]
    is_counted = "adj" in plain(value) or plain(value) in ("mthret", "dlyret")
    is_left_out = "dlret" in map(plain, layout.ignore) or layout.kind == "forward_returns"
    if not found or layout.delisting or is_left_out or (is_counted and layout.kind == "returns"):
        return {}
    record_repair(f"{found[0]} was read as each asset's delisting return")
    return {"delisting": found[0]}


def _mark(table: Table, name: str, role: str, layout: Layout) -> Floats:
    if role in ("tradable", "shortable"):
        return table.flags(name)
    if role == "delisting":
        return values_of(table, name, "returns", layout.percent)
    prices = values_of(table, name, "prices", False)
    if (prices < 0).any() or np.isinf(prices).any():
        raise InputError(f"price: the column {name!r} must hold prices, which are positive.")
    return np.where(prices == 0, np.nan, prices)


def columns_of(
    table: Table, free: Sequence[str], layout: Layout, elsewhere: Sequence[str]
) -> tuple[Columns, Columns]:
    """The characteristics and the attributes. By default, they share the `free` columns."""

    def named(role: str) -> list[str]:
        here, there = set(map(plain, table.names)), set(map(plain, elsewhere))
        wanted = [n for n in getattr(layout, role) or () if plain(n) not in there - here]
        return [table.find(name, role) for name in wanted]

    described, extra, ignored = named("characteristics"), named("attributes"), named("ignore")
    spoken_for = {*described, *extra, *ignored}
    left = [name for name in free if name not in spoken_for]
    if layout.characteristics is None:
        described = [
            name for name in left if table.is_numeric(name) and not table.holds_dates(name)
        ]
    if layout.attributes is None:
        extra = [name for name in left if name not in described]
    check_size(len(table.frame), len(described))
    # Text is parsed at once, so that its repairs are known; stored floats can wait.
    parsed = {name: table.numbers(name) for name in described if _is_text(table, name)}
    characteristics = Lazy(described, lambda n: parsed[n] if n in parsed else table.numbers(n))
    labels = {name: _labels(table[name]) for name in extra if _is_text(table, name)}
    labels |= {n: table.numbers(n) for n in labels if _is_spelled_number(table, n)}
    return characteristics, Lazy(extra, lambda n: labels[n] if n in labels else table.numbers(n))


def _is_text(table: Table, name: str) -> bool:
    return name not in table.stored and not pd.api.types.is_numeric_dtype(table[name])


def _is_spelled_number(table: Table, name: str) -> bool:
    """Whether an attribute is a quantity such as `1,234.5`, and no code such as `037833100`."""
    sample = table[name].dropna().iloc[:1000].astype(str)
    return bool(sample.str.contains(r"\d[.,]\d").any()) and table.is_numeric(name)


def _labels(values: "pd.Series[Any]") -> NDArray[Any]:
    codes, labels = values.factorize()
    names = np.array([*pd.Index(labels).astype(str), np.nan], dtype=object)
    errors = [bool(_SPREADSHEET_ERROR.fullmatch(str(name))) for name in names]
    names[errors] = np.nan
    record_repair(
        "a spreadsheet's error in a column of text is missing", np.take(errors, codes).sum()
    )
    return names.take(codes)


def wide_rows(table: Table, layout: Layout, elsewhere: Sequence[str] = ()) -> Rows:
    """A table with a row per date and a column per asset."""
    long_only = layout.characteristics or layout.attributes or layout.lag or layout.lagged
    fields = {role: name for role in _MARKS if (name := getattr(layout, role))}
    if ((layout.value or fields) and "field" not in table.notes) or (long_only and not elsewhere):
        raise InputError("Those settings describe a long table. Name its 'asset' column too.")
    date = table.notes["date"] = table.date_column(layout.date)
    dates = table.dates(date, layout)
    if dates.has_duplicates:
        raise InputError(
            f"The date {dates[dates.duplicated()][0]:%F} has more than one row. If the table is "
            "long, with a row per date and asset, name its 'asset' and 'value' columns."
        )
    there = set(map(plain, elsewhere))
    ignored = {table.find(name, "ignore") for name in layout.ignore if plain(name) not in there}
    names = [name for name in table.names if name != date and name not in ignored]
    prose = set(filter(table.is_prose, names))
    record_repair("a column without a number is no asset, and was left out", len(prose))
    if not (names := [name for name in names if name not in prose]):
        raise InputError("There is no column of numbers besides the date.")
    if "" in names:
        raise InputError("A column of values has no name in the header. Name its asset.")
    if {"high", "low", "close"} <= set(map(plain, names)):
        raise InputError(
            f"Its columns {names[:8]} are the fields of one asset's quotes, not assets. Keep one "
            "column of prices for each asset, or name the 'asset' and 'value' columns."
        )
    check_size(periods=len(dates), assets=len(names))
    values = np.column_stack([values_of(table, n, layout.kind, layout.percent) for n in names])
    marks = {}
    for role, name in fields.items():
        other, table.notes[role] = table.field(name), name
        blank = np.full(len(dates), np.nan)
        columns = [_mark(other, n, role, layout) if n in other.names else blank for n in names]
        marks[role] = np.column_stack(columns)
    kind = layout.kind
    if kind == "forward_returns":
        if marks:
            raise InputError(f"{next(iter(marks))!r} beside forward returns needs a long table.")
        # Only a cell lists an asset here, and a forward return would list it a period early.
        calendar = Calendar(dates, np.zeros(len(dates), np.intp), layout.dated_by, False)
        dates, kind = calendar.around(0)[calendar.times + 1], "returns"
    t, n = np.nonzero(~np.isnan(values) | ~np.isnan(marks.get("delisting", values)))
    assets = pd.Categorical.from_codes(n, pd.Index(names))
    return Rows(dates[t], assets, values[t, n], kind, marks={r: m[t, n] for r, m in marks.items()})
