"""`read_panel`: from a user's table to a point-in-time panel."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factorsieve import Floats, InputError, Kind, Panel, Settings, assemble_panel
from factorsieve.assembly import following_dates
from factorsieve.errors import located
from factorsieve_adapters.tables import (
    Source,
    column,
    dates_of,
    is_numeric,
    names_of,
    numbers_of,
    read_table,
)


class SeriesFile(Settings):
    """Where a risk-free rate, a benchmark or observed factors are stored."""

    path: Path
    column: str | None = None
    columns: tuple[str, ...] | None = None
    date: str | None = None
    percent: bool = False


class Layout(Settings):
    """The arguments of `read_panel` that describe the main table."""

    kind: Kind
    date: str | None = None
    asset: str | None = None
    value: str | None = None
    characteristics: Sequence[str] | None = None
    attributes: Sequence[str] | None = None
    lag: int | Mapping[str, int] = 0
    percent: bool = False
    excess: bool = False


SeriesSource = Source | Mapping[str, Any] | pd.Series


def read_panel(
    path: Source,
    *,
    kind: Kind,
    date: str | None = None,
    asset: str | None = None,
    value: str | None = None,
    characteristics: Sequence[str] | None = None,
    attributes: Sequence[str] | None = None,
    lag: int | Mapping[str, int] = 0,
    percent: bool = False,
    excess: bool = False,
    risk_free: SeriesSource | float = 0.0,
    benchmark: SeriesSource | None = None,
    factors: SeriesSource | None = None,
) -> Panel:
    """Read a long or wide table of returns or prices, with any characteristics.

    Args:
        path: A CSV file, a Parquet file or a DataFrame.
        kind: `"returns"` were earned in the period that ends on the row's date,
            `"forward_returns"` in the one after, and `"prices"` are levels. It has no default,
            since a wrong guess would be a look-ahead.
        date: The date column. By default the first.
        asset: The asset column of a long table. Without it the table has a column per asset.
        value: The column of returns or prices in a long table.
        characteristics: Columns known on the row's date. By default every other numeric one.
        attributes: Columns that no model sees but that a rule may name, such as a sector.
            By default all that are left.
        lag: Periods until the characteristics are published, for all or by column.
        percent: The returns are in percent.
        excess: The risk-free rate is already taken off the returns.
        risk_free: A yearly rate, or each period's rate as a Series or `{"path": …, "column": …}`.
        benchmark: Its total returns, as a Series or `{"path": …, "column": …}`.
        factors: Observed factors' returns, as a DataFrame or `{"path": …, "columns": […]}`.
    """
    layout = Layout(
        kind=kind,
        date=date,
        asset=asset,
        value=value,
        characteristics=characteristics,
        attributes=attributes,
        lag=lag,
        percent=percent,
        excess=excess,
    )
    if kind == "prices" and (percent or excess):
        raise InputError("'percent' and 'excess' describe returns, but kind = 'prices'.")
    rate = risk_free if isinstance(risk_free, int | float) else _one_series(risk_free, "risk_free")
    index = None if benchmark is None else _one_series(benchmark, "benchmark")
    observed = None if factors is None else _series(factors, "factors")
    with _about(path):
        table = read_table(path, text=[asset])
        dates = dates_of(column(table, date := date or table.columns[0], "date"))
        columns = table.drop(columns=date)
        rows = _long(dates, columns, layout) if asset else _wide(dates, columns, layout)
        return assemble_panel(
            **rows, lag=layout.lag, excess=excess, risk_free=rate, benchmark=index, factors=observed
        )


def _long(dates: pd.DatetimeIndex, table: pd.DataFrame, layout: Layout) -> dict[str, Any]:
    assets = names_of(column(table, str(layout.asset), "asset"))
    others = [name for name in table.columns if name != layout.asset]
    value = layout.value or (others[0] if len(others) == 1 else None)
    if value is None:
        raise InputError(
            f"Say in 'value' which column holds the {layout.kind}: one of {others[:20]}."
        )
    values = _decimals(column(table, value, "value"), layout.percent)
    # A nameless first column is the row number that a spreadsheet or pandas wrote.
    others = [name for name in others if name not in (value, "", "Unnamed: 0")]
    described = layout.characteristics
    if described is None:
        rest = [name for name in others if name not in (layout.attributes or ())]
        described = tuple(name for name in rest if is_numeric(table[name]))
    extra = layout.attributes
    if extra is None:
        extra = tuple(name for name in others if name not in described)
    if layout.kind == "forward_returns" and value in (*described, *extra):
        raise InputError(f"{value!r} is the next return, so it cannot be a characteristic too.")
    characteristics = {n: numbers_of(column(table, n, "characteristics")) for n in described}
    attributes = {n: _attribute(column(table, n, "attributes")) for n in extra}

    rows: Any = slice(None)
    if layout.kind != "forward_returns":
        # A row that says nothing lists nothing. A blank forward return, though, lies in the future.
        empty = np.isnan(values)
        empty[empty] = table.loc[empty, [*described, *extra]].isna().all(axis=1).to_numpy()
        rows = ~empty if empty.any() else rows
    return {
        "dates": dates[rows],
        "assets": assets[rows],
        "values": values[rows],
        "kind": layout.kind,
        "characteristics": {name: each[rows] for name, each in characteristics.items()},
        "attributes": {name: each[rows] for name, each in attributes.items()},
    }


def _wide(dates: pd.DatetimeIndex, table: pd.DataFrame, layout: Layout) -> dict[str, Any]:
    if layout.value or layout.characteristics or layout.attributes or layout.lag:
        raise InputError("Those settings describe a long table. Name its 'asset' column too.")
    if dates.has_duplicates:
        raise InputError(
            f"The date {dates[dates.duplicated()][0]:%F} has more than one row. If the table is "
            "long, with a row per date and asset, name its 'asset' and 'value' columns."
        )
    if table.columns.empty:
        raise InputError("There is no column besides the date.")
    values = np.column_stack([_decimals(table[name], layout.percent) for name in table.columns])
    kind = layout.kind
    if kind == "forward_returns":
        # Only a cell lists an asset here, and a forward return would list it a period early.
        dates, kind = following_dates(dates), "returns"
    t, n = np.nonzero(~np.isnan(values))
    assets = pd.Categorical.from_codes(n, table.columns)
    return {"dates": dates[t], "assets": assets, "values": values[t, n], "kind": kind}


def _decimals(values: "pd.Series[Any]", percent: bool) -> Floats:
    return numbers_of(values).astype(np.float64) / (100 if percent else 1)


def _attribute(values: "pd.Series[Any]") -> NDArray[Any]:
    if pd.api.types.is_numeric_dtype(values):
        return numbers_of(values)
    codes, labels = values.astype(str).where(values.notna()).factorize()
    return np.array([*labels, np.nan], dtype=object).take(codes)


def _series(source: SeriesSource, role: str) -> pd.DataFrame:
    """Returns by date, from a Series, a frame, a path, or a mapping that describes a file."""
    with _about(role):
        if isinstance(source, pd.Series):
            source = source.to_frame()
        file = SeriesFile(**source) if isinstance(source, Mapping) else SeriesFile(path=Path())
        where = file.path if isinstance(source, Mapping) else source
        with _about(where):
            table = read_table(where)
            dates = dates_of(column(table, date := file.date or table.columns[0], "date"))
            names = file.columns or ([file.column] if file.column else table.columns.drop(date))
            columns = {
                name: _decimals(column(table, name, "column"), file.percent) for name in names
            }
            return pd.DataFrame(columns, dates)


def _one_series(source: SeriesSource, role: str) -> "pd.Series[float]":
    table = _series(source, role)
    if table.shape[1] != 1:
        raise InputError(f"{role}: say in 'column' which of {list(table.columns)} to use.")
    return table.iloc[:, 0]


def _about(source: Source) -> AbstractContextManager[None]:
    return located("" if isinstance(source, pd.DataFrame) else f"{source}:")
