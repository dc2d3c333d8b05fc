"""The last portfolio decided, the trades that reach it, and what trading may cost."""

import csv
from collections.abc import Mapping
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd

from factorsieve import InputError, Result, located
from factorsieve.results import last_trades

Holdings: TypeAlias = "str | PathLike[str] | Mapping[str, float] | pd.Series[float]"
_MOST_GROSS = 20


def read_holdings(holdings: Holdings) -> "pd.Series[float]":
    """Weights by asset, from a mapping, a Series or a CSV file of `asset` and `weight`."""
    is_file = isinstance(holdings, str | PathLike)
    with located(f"{holdings}:" if is_file else "holdings:"):
        given = _read(holdings) if isinstance(holdings, str | PathLike) else pd.Series(holdings)
        cells = given.astype(str).fillna("").str.strip().set_axis(given.index.astype(str))
        weights = pd.to_numeric(cells.str.removesuffix("%"), errors="coerce").astype(float)
        weights /= np.where(cells.str.endswith("%"), 100, 1)
        if len(wrong := cells[~np.isfinite(weights)]):
            raise InputError(
                f"the weight of {wrong.index[0]!r} is {wrong.iloc[0]!r}. Write it as 0.05 or 5%."
            )
        if "" in weights.index:
            raise InputError("a weight has no asset. Name it, or remove the row.")
        if len(twice := weights.index[weights.index.duplicated()]):
            raise InputError(f"{twice[0]!r} is there twice. Give each asset one weight.")
        if (gross := weights.abs().sum()) > _MOST_GROSS:
            raise InputError(
                f"the weights' sizes add up to {gross:,.0f}, which looks like percent or money. "
                "Write fractions of wealth, as 0.05 or 5%."
            )
    return weights


def next_trades(result: Result, holdings: "Holdings | None" = None) -> pd.DataFrame:
    """The table of `factorsieve.results.last_trades`, from holdings in any form."""
    return last_trades(result, None if holdings is None else read_holdings(holdings))


def _read(path: str | PathLike[str]) -> "pd.Series[str]":
    remedy = "It must be a UTF-8 CSV file with the columns asset and weight."
    try:
        table = pd.read_csv(
            path, sep=None, engine="python", dtype=str, na_filter=False, encoding="utf-8-sig"
        )
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"it cannot be read ({error}). {remedy}") from None
    table = table.rename(columns=lambda name: name.strip().lower())
    if not isinstance(table.index, pd.RangeIndex):
        raise InputError(f"its rows have more cells than its header. {remedy}")
    if sorted(table.columns[table.columns.isin(["asset", "weight"])]) != ["asset", "weight"]:
        raise InputError(f"its columns are {list(table.columns)}. {remedy}")
    table = table[["asset", "weight"]].fillna("")
    table = table[(table != "").any(axis=1)]
    # An apostrophe is what keeps a name such as =A from being a formula in trades.csv.
    assets = table["asset"].str.strip().str.replace(r"^'(?=[=+@-])", "", regex=True)
    return table["weight"].str.replace(",", ".").set_axis(assets)
