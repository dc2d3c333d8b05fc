"""What a user holds today, in shares or as weights."""

import re
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError, located
from factorsieve_adapters.reading.options import File
from factorsieve_adapters.reading.parsing.columns import Table
from factorsieve_adapters.reading.parsing.files import read_list
from factorsieve_adapters.reading.parsing.names import ASSET_NAMES, as_name, plain
from factorsieve_adapters.reading.parsing.numbers import decimal_mark, number_of

Unit = Literal["shares", "weight"]
GivenHoldings: TypeAlias = (
    "str | PathLike[str] | Mapping[str, float] | pd.Series[float] | pd.DataFrame | Holdings"
)
"""Holdings in any form that `read_holdings` takes."""
_HEADINGS: dict[Unit, str] = {
    "shares": r"shares|quantity|qty|units",
    "weight": r"(?:% ?)?weights?(?: ?(?:%|\(%\)|pct|percent))?",
}
_TOTAL = re.compile(r"(?:(?:grand|sub|portfolio|account)[ -]?)?totals?:?|total (?:value|portfolio)")
_MOST_GROSS = 20


class Holdings(NamedTuple):
    """Positions by asset, negative where short."""

    amounts: "pd.Series[float]"
    unit: Unit
    """Whether they are numbers of `"shares"`, or each a `"weight"`: a fraction of wealth."""


def read_holdings(holdings: GivenHoldings, prefer: Unit = "shares") -> Holdings:
    """Holdings from a file or a frame with the columns `asset`, and `shares` or `weight`.

    A table with both gives those that you `prefer`. A mapping or a Series holds weights, unless
    the Series is named `"shares"`.
    """
    if isinstance(holdings, Holdings):
        holdings = holdings.amounts.rename(holdings.unit)
    with located(f"{holdings}:" if isinstance(holdings, str | PathLike) else "holdings:"):
        if isinstance(holdings, Mapping | pd.Series):
            given = pd.Series(holdings, dtype=object)
            name = "shares" if given.name == "shares" else "weight"
            frame = pd.DataFrame({"asset": given.index.astype(str), name: given.to_numpy()})
            return _holdings(Table(frame, names=list(frame.columns)), prefer)
        return _holdings(read_list(File(path=holdings), ASSET_NAMES), prefer)


def read_weights(holdings: GivenHoldings) -> "pd.Series[float]":
    """The weights of `read_holdings`, where there are no prices to value shares at."""
    amounts, unit = read_holdings(holdings, prefer="weight")
    if unit == "shares":
        raise InputError(
            "Holdings in shares need prices and cash, as `factorsieve decide` takes them. Here, "
            "give the columns asset and weight."
        )
    return amounts


def _holdings(table: Table, prefer: Unit) -> Holdings:
    keys = [name for each in ASSET_NAMES for name in table.names if plain(name) == each]
    found = [
        (unit, name)
        for unit in sorted(_HEADINGS, key=lambda each: each != prefer)
        for name in table.names
        if re.fullmatch(_HEADINGS[unit], plain(name))
    ]
    if not keys or not found:
        raise InputError(
            f"Its columns are {table.names[:10]}. It needs the columns asset and weight, or asset "
            "and shares."
        )
    unit, column = found[0]
    # An apostrophe is what keeps a name such as =A from being a formula in a file that we wrote.
    assets = pd.Index([re.sub(r"^'(?=[=+@-])", "", _text(a)) for a in table[keys[0]]], dtype=object)
    cells = pd.Series([_text(cell) for cell in table[column]], assets, dtype=object)
    is_sum = [bool(_TOTAL.fullmatch(plain(name))) or name == "Sum" for name in assets]
    is_empty = (assets == "") & (cells == "").to_numpy()
    cells = cells[~(np.array(is_sum, dtype=bool) | is_empty)]
    in_percent = unit == "weight" and bool(re.search("%|pct|percent", plain(column)))
    amounts = pd.Series(_numbers(cells, unit, in_percent, table), cells.index, name=unit)
    if (
        len(amounts) > 2
        and amounts.index[-1] == ""
        and np.isclose(amounts.sum(), 2 * amounts[""]).all()
    ):
        amounts = amounts.iloc[:-1]  # a total with no label
    if "" in amounts.index:
        raise InputError("A row has no asset. Name it, or remove the row.")
    if len(twice := amounts.index[amounts.index.duplicated()]):
        raise InputError(f"{twice[0]!r} is there twice. Give each asset one row.")
    if unit == "weight" and (gross := amounts.abs().sum()) > _MOST_GROSS:
        raise InputError(
            f"The weights' sizes add up to {gross:,.0f}, which looks like percent or money. "
            "Write fractions of wealth, as 0.05 or 5%."
        )
    return Holdings(amounts, unit)


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else as_name(cell)


def _numbers(cells: "pd.Series[Any]", unit: Unit, in_percent: bool, table: Table) -> Floats:
    """Each cell on its own, since 0.05 and 5% may stand side by side."""
    mark = decimal_mark(cells)
    if unit == "shares" and not mark and table.notes.get("separator") != ";":
        mark = "."  # 1,000 shares are a thousand, wherever fields are not parted as in Europe
    numbers = np.full(len(cells), np.nan)
    for i, (asset, cell) in enumerate(cells.items()):
        is_unclear = not mark and unit == "shares" and re.search(r"[.,]\d{3}\b", cell)
        has_sign = "%" in cell or "％" in cell
        if not is_unclear and not (unit == "shares" and has_sign):
            with suppress(InputError):
                numbers[i] = number_of(cell, mark, unit) / (100 if in_percent or has_sign else 1)
        if not np.isfinite(numbers[i]) and "cash" in plain(str(asset)):
            raise InputError(f"Remove the row {asset!r}. Cash is given apart, as --cash.")
        if not np.isfinite(numbers[i]):
            example = "0.05 or 5%" if unit == "weight" else "1200, with no mark for thousands"
            raise InputError(f"The {unit} of {asset!r} is {cell!r}. Write it as {example}.")
    return numbers
