"""`read_panel`: the steps from a user's files to a checked panel."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import pandas as pd

from factorsieve import (
    InputError,
    Kind,
    Panel,
    Repair,
    assemble_panel,
    collected_repairs,
    located,
    record_repair,
)
from factorsieve.data import FrequencyName, Market, shifted_dates
from factorsieve_adapters.reading.guards import timing, units
from factorsieve_adapters.reading.limits import check_size
from factorsieve_adapters.reading.options import CharacteristicsFile, Check, Layout, described
from factorsieve_adapters.reading.parsing.columns import Table, find
from factorsieve_adapters.reading.parsing.files import read_table
from factorsieve_adapters.reading.parsing.names import says_excess
from factorsieve_adapters.reading.shaping.compounding import compounded
from factorsieve_adapters.reading.shaping.derived import with_derived
from factorsieve_adapters.reading.shaping.joining import joined
from factorsieve_adapters.reading.shaping.rows import Rows, long_rows, wide_rows
from factorsieve_adapters.reading.shaping.series import read_series


class Frame(Protocol):
    """A Polars or Arrow table."""

    def to_pandas(self) -> Any: ...


Source = str | PathLike[str] | pd.DataFrame | pd.Series | Frame
Described = Source | Mapping[str, Any]


class Reading(NamedTuple):
    """The data, and how it was understood."""

    market: Market
    layout: Layout
    notes: dict[str, str]
    columns: list[str]
    """Every column of the files."""
    assets: pd.Index
    """The assets in the file's order."""
    excess: bool


def read_panel(
    path: Source,
    *,
    kind: Kind,
    date: str | None = None,
    asset: str | None = None,
    value: str | None = None,
    characteristics: Sequence[str] | None = None,
    attributes: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    characteristics_file: Described | None = None,
    derive: bool | Sequence[str] = False,
    lag: int | Mapping[str, int] = 0,
    lagged: bool = False,
    frequency: FrequencyName | None = None,
    percent: bool | None = None,
    excess: bool | None = None,
    risk_free: Described | float = 0.0,
    benchmark: Described | None = None,
    factors: Described | None = None,
    table: str | int | None = None,
    date_format: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    trust: Sequence[Check] = (),
) -> Panel:
    """Read a long or wide table of returns or prices, with any characteristics.

    Args:
        path: A delimited text file (perhaps compressed), a Parquet, Feather or Excel file, or a
            pandas or Polars frame.
        kind: `"returns"` were earned in the period that ends on the row's date,
            `"forward_returns"` in the one after, and `"prices"` are levels. It has no default,
            since a wrong guess would be a look-ahead.
        date: The date column. By default the first.
        asset: The asset column of a long table. Without it the table has a column per asset.
        value: The column of returns or prices in a long table, or the field in a wide one that
            has several for each asset.
        characteristics: Columns known on the row's date. By default every other numeric one.
        attributes: Columns that no model sees but that a rule may name, such as a sector.
            By default all that are left.
        ignore: Columns to leave out.
        characteristics_file: A second long table, as a path, a frame or `{"path": …, "asset": …}`.
        derive: Add characteristics made from past returns: all, or those named.
        lag: Periods until the characteristics are published, for all or by column.
        lagged: The characteristics were lagged already: they were known a period before their row.
        frequency: A longer period to compound the data to, such as `"monthly"`.
        percent: The returns are in percent. Kenneth French's files are known to be.
        excess: The risk-free rate is already taken off the returns. By default, if the column's
            name says so.
        risk_free: A yearly rate, or each period's rate as a Series or `{"path": …, "column": …}`.
        benchmark: Its returns, as a Series or `{"path": …, "column": …}`.
        factors: Observed factors' returns, as a DataFrame or `{"path": …, "columns": […]}`.
        table: The title or number of one of a file's tables or sheets. By default the first.
        date_format: The dates' spelling, such as `"%d/%m/%Y"`, where they do not show it.
        separator: The character between fields, if not a comma, semicolon, tab or bar.
        decimal: The decimal mark, where the numbers do not show it.
        encoding: That of a text file.
        trust: Checks to waive, `"units"` or `"timing"`, for data that is as odd as it looks.
    """
    return Panel(load(**locals()).market)


def load(
    path: Source,
    *,
    characteristics_file: Described | None = None,
    risk_free: Described | float = 0.0,
    benchmark: Described | None = None,
    factors: Described | None = None,
    **settings: Any,
) -> Reading:
    """Read and check the data that the arguments of `read_panel` describe."""
    layout = Layout(path=path, **settings)
    if layout.kind == "prices" and (layout.percent or layout.excess):
        raise InputError("'percent' and 'excess' describe returns, but kind = 'prices'.")
    risk_free = float(risk_free) if isinstance(risk_free, np.number) else risk_free
    try:
        with collected_repairs() as made:
            series = _series(risk_free, benchmark, factors, layout)
            rows, table, columns = _rows(layout, characteristics_file)
            with located(layout.place):
                has_rate = not isinstance(risk_free, int | float) or risk_free != 0
                excess = _is_excess(table, rows, layout, has_rate)
                market = _checked(rows, layout, excess=excess, repairs=_repairs(made), **series)
    except MemoryError:
        raise InputError(f"{layout.place} It does not fit in memory. Read a part of it.") from None
    return Reading(market, layout, table.notes, columns, rows.assets.categories, excess)


def _series(risk_free: Any, benchmark: Any, factors: Any, layout: Layout) -> dict[str, Any]:
    series = {"risk_free": risk_free}
    if not isinstance(risk_free, int | float):
        series["risk_free"] = read_series(risk_free, "risk_free", layout).returns.iloc[:, 0]
    if benchmark is not None:
        returns, series["benchmark_excess"] = read_series(benchmark, "benchmark", layout)
        series["benchmark"] = returns.iloc[:, 0]
    if factors is not None:
        series["factors"] = read_series(factors, "factors", layout).returns
    return series


def _rows(layout: Layout, second: Described | None) -> tuple[Rows, Table, list[str]]:
    """The rows at the frequency asked for, the main table, and the columns of both files."""
    more: list[str] = []
    if second is not None:
        with located("characteristics_file:"):
            settings: dict[str, Any] = {"asset": layout.asset} | described(second)
            file = CharacteristicsFile(**settings)
            with located(file.place):
                apart = read_table(file, file.asset)
        more = apart.names
    with located(layout.place):
        table = read_table(layout, layout.asset, layout.value)
        rows = (long_rows if layout.asset else wide_rows)(table, layout, more)
        if np.isnan(rows.values).all():
            raise InputError("The data holds no return at all. Check the 'value' column.")
        if table.in_percent and layout.percent is None:
            record_repair("a file of Kenneth French's library is in percent, and was read so")
        if "timing" not in layout.trust:
            timing.check_kind(table.notes.get("value", ""), layout)
        if layout.lagged and (second is None or rows.characteristics):
            rows = _moved_back(rows)
        if layout.frequency:
            rows = compounded(rows, layout.frequency)
            if not len(rows.dates):
                raise InputError(f"It does not cover one whole {layout.frequency} period.")
    if second is not None:
        with located(f"characteristics_file: {file.place}".strip()):
            rows = joined(rows, apart, file, layout, table.names)
    return rows, table, table.names + more


def _moved_back(rows: Rows) -> Rows:
    """Lagged characteristics beside a period's return are current ones beside the next."""
    if rows.kind != "returns":
        raise InputError(
            "lagged = true says that a row's characteristics were known before its return was "
            f"earned, which needs kind = 'returns', not {rows.kind!r}."
        )
    dates = shifted_dates(rows.dates, -1, rows.assets.codes)
    return replace(rows, dates=dates, kind="forward_returns")


def _is_excess(table: Table, rows: Rows, layout: Layout, has_rate: bool) -> bool:
    if layout.excess is not None or layout.kind == "prices":
        return bool(layout.excess)
    name = table.notes.get("value") or table.notes.get("field")
    said = {each: says_excess(each) for each in ([name] if name else rows.assets.categories)}
    if has_rate and all(said.values()):
        record_repair("by their name the returns are excess ones, so no rate is taken off again")
    elif has_rate and any(said.values()):
        raise InputError(
            f"By its name {max(said, key=said.__getitem__)!r} is an excess return, and other "
            "columns may not be. Set excess = true if all are, or list it in 'ignore'."
        )
    return all(said.values())


def _repairs(made: list[tuple[str, int]]) -> tuple[Repair, ...]:
    counts: Counter[str] = Counter()
    for message, times in made:
        counts[message] += times
    return tuple(Repair(None, None, "data", message, times) for message, times in counts.items())


def _checked(rows: Rows, layout: Layout, **others: Any) -> Market:
    names = [*rows.characteristics, *rows.attributes]
    periods, assets = rows.dates.nunique(), len(rows.assets.categories)
    check_size(len(rows.dates), len(rows.characteristics), periods, assets)
    lag = layout.lag
    if isinstance(lag, Mapping):
        lag = {find(name, names, "lag"): count for name, count in lag.items()}
    market = assemble_panel(**vars(rows), lag=lag, **others)._market
    if "units" not in layout.trust:
        prices = np.asarray(rows.values) if rows.kind == "prices" else None
        units.check_market(market, prices, bool(layout.percent))
    if "timing" not in layout.trust:
        lags = lag if isinstance(lag, Mapping) else dict.fromkeys(rows.characteristics, lag)
        market = timing.without_look_ahead(market, layout, [n for n in lags if lags[n]])
        timing.check_alignment(market)
    return with_derived(market, layout.derive)
