"""`read_panel`: the steps from a user's files to a checked panel."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol

import pandas as pd

from factorsieve import InputError, Kind, Panel, Repair, collected_repairs, located
from factorsieve.data import FrequencyName, Market
from factorsieve_adapters.reading.assembling import market_of
from factorsieve_adapters.reading.inputs import Inputs, read_inputs
from factorsieve_adapters.reading.options import Check, DatedBy


class Frame(Protocol):
    """A Polars or Arrow table."""

    def to_pandas(self) -> Any: ...


Source = str | PathLike[str] | pd.DataFrame | pd.Series | Frame
Described = Source | Mapping[str, Any]


class Reading(NamedTuple):
    """The data, and how it was understood."""

    market: Market
    inputs: Inputs


def read_panel(
    path: Described,
    *,
    kind: Kind,
    date: str | None = None,
    asset: str | None = None,
    value: str | None = None,
    characteristics: Sequence[str] | None = None,
    attributes: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    tradable: str | None = None,
    shortable: str | None = None,
    delisting: str | None = None,
    price: str | None = None,
    members: Described | None = None,
    characteristics_file: Described | None = None,
    covariates: Described | None = None,
    derive: bool | Sequence[str] = False,
    lag: int | Mapping[str, int] = 0,
    lagged: bool = False,
    frequency: FrequencyName | None = None,
    percent: bool | None = None,
    excess: bool | None = None,
    risk_free: Described | float | None = None,
    benchmark: Described | None = None,
    factors: Described | None = None,
    table: str | int | None = None,
    date_format: str | None = None,
    dated_by: DatedBy | None = None,
    timezone: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    trust: Sequence[Check] = (),
) -> Panel:
    """Read a long or wide table of returns or prices, with any characteristics.

    Args:
        path: A delimited text file (perhaps compressed), a Parquet, Feather or Excel file, a
            folder of files, a pandas or Polars frame, or a data source as `{"use": name, …}`.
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
        tradable: A column that is 0 where the asset cannot be traded on the row's date.
        shortable: A column that is 0 where it cannot be newly sold short.
        delisting: A column with each asset's last return. CRSP's `DLRET` is found by its name.
        price: The column of unadjusted prices, for orders. By default the prices read, if any.
        members: Who is in the universe when: a table of `asset`, `start` and `end`.
        characteristics_file: A second long table, as a path, a frame or `{"path": …, "asset": …}`.
        covariates: Series that forecasters may see, as a frame or `{"path": …, "lag": …}`.
        derive: Add characteristics made from past returns: all, or those named.
        lag: Periods until the characteristics are published, for all or by column.
        lagged: The characteristics were lagged already: they were known a period before their row.
        frequency: A longer period to compound the data to, such as `"monthly"`.
        percent: The returns are in percent. Kenneth French's files are known to be.
        excess: The risk-free rate is already taken off the returns. By default, if the column's
            name says so.
        risk_free: A yearly rate, or each period's rate as a Series or `{"path": …, "column": …}`.
            By default the `RF` beside an excess benchmark or factor, or else 0.
        benchmark: Its returns, as a Series or `{"path": …, "column": …}`.
        factors: Observed factors' returns, as a DataFrame or `{"path": …, "columns": […]}`.
        table: The title or number of one of a file's tables or sheets. By default the first.
        date_format: The dates' spelling, such as `"%d/%m/%Y"`, where they do not show it.
        dated_by: Whether a date is the very `"day"` of its row, or only names its `"period"`.
            By default the day, unless every date is the first of a period.
        timezone: The market's zone, such as `"Europe/Berlin"`, for times written in UTC.
        separator: The character between fields, if not a comma, semicolon, tab or bar.
        decimal: The decimal mark, where the numbers do not show it.
        encoding: That of a text file.
        trust: Checks to waive, `"units"` or `"timing"`, for data that is as odd as it looks.
    """
    return Panel(load(**locals()).market)


def load(path: Described, **settings: Any) -> Reading:
    """Read and check the data that the arguments of `read_panel` describe."""
    try:
        with collected_repairs() as made:
            inputs = read_inputs(path, **settings)
            with located(inputs.layout.place):
                market, _ = market_of(inputs)
    except MemoryError:
        raise InputError("The data does not fit in memory. Read a part of it.") from None
    counts: Counter[str] = Counter()
    for message, times in made:
        counts[message] += times
    repairs = tuple(Repair(None, None, "data", message, times) for message, times in counts.items())
    return Reading(replace(market, repairs=repairs + market.repairs), inputs)
