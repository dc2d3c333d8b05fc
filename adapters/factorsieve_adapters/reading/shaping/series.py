"""The risk-free rate, the benchmark and observed factors."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from factorsieve import InputError, located, record_repair
from factorsieve.data import calendar_of, check_values
from factorsieve_adapters.reading.guards.units import check_rate, check_returns
from factorsieve_adapters.reading.options import Layout, SeriesFile, described
from factorsieve_adapters.reading.parsing.columns import Table
from factorsieve_adapters.reading.parsing.dates import dates_of
from factorsieve_adapters.reading.parsing.files import read_table
from factorsieve_adapters.reading.parsing.names import PRICE_FIELDS, plain, says_excess
from factorsieve_adapters.reading.shaping.compounding import compounded
from factorsieve_adapters.reading.shaping.rows import Rows, values_of

_USUAL = {"risk_free": ("rf",), "benchmark": ("mkt-rf", *PRICE_FIELDS)}


class Series(NamedTuple):
    """Returns by date, and whether the risk-free rate is already off them."""

    returns: pd.DataFrame
    excess: bool


def read_series(source: Any, role: str, layout: Layout) -> Series:
    """The `risk_free`, `benchmark` or `factors` argument, compounded if the main table is."""
    with located(f"{role}:"):
        file = SeriesFile(**described(source))
        with located(file.place):
            table = read_table(file)
            date = table.date_column(file.date)
            dates, names = dates_of(table[date], file.date_format), _names(table, date, file, role)
            if file.kind == "yields" and role != "risk_free":
                raise InputError("Only the risk-free rate can have kind = 'yields'.")
            columns = {
                name: _returns(
                    pd.Series(values_of(table, name, file.kind, file.percent), dates, name=name),
                    file,
                    role,
                    layout,
                )
                for name in names
            }
    excess = says_excess(names[0]) if file.excess is None else file.excess
    return Series(pd.DataFrame(columns), excess)


def _names(table: Table, date: str, file: SeriesFile, role: str) -> list[str]:
    wanted = file.columns or ([file.column] if file.column else [])
    others = [name for name in table.names if name != date]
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


def _returns(
    values: "pd.Series[float]", file: SeriesFile, role: str, layout: Layout
) -> "pd.Series[float]":
    values = values.sort_index()
    dates, name = pd.DatetimeIndex(values.index), str(values.name)
    if dates.has_duplicates:
        raise InputError(f"The date {dates[dates.duplicated()][0]:%F} has more than one row.")
    if len(dates) < 2:
        return values
    codes = np.zeros(len(dates), dtype=np.intp)
    frequency, _, _ = calendar_of(dates, codes, complete=False)
    if file.kind == "yields":
        values = (1 + values.clip(lower=-1)) ** (1 / frequency.per_year) - 1
    elif file.kind == "prices":
        check_values(values.to_numpy(), "prices", dates, pd.Index([name]), codes)
        if frequency.name == "daily":
            values = values.ffill(limit=5, limit_area="inside")  # a holiday loses no return
        values = values / values.shift() - 1
        if frequency.name != "daily":
            values = values.mask(np.diff(frequency.number(dates), prepend=0) != 1)
    if "units" not in layout.trust:
        if role == "risk_free":
            check_rate(values.to_numpy(), frequency)
        elif file.kind == "returns":
            check_returns(values.to_numpy(), frequency, f"The column {name!r}")
    if not layout.frequency or layout.frequency == frequency.name:
        return values
    asset = pd.Categorical.from_codes(codes, pd.Index([name]))
    rows = compounded(Rows(dates, asset, values.to_numpy(), "returns"), layout.frequency)
    return pd.Series(rows.values, rows.dates)
