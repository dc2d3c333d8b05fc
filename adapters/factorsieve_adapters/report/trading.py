"""The last portfolio decided, the trades that reach it, and what trading may cost."""

import csv
from collections.abc import Mapping
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd

from factorsieve import InputError, Result, located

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


def is_live(result: Result) -> bool:
    """Whether the return of the last decision is still unknown."""
    return bool(result.kappa.index[-1] >= result.returns.index[-1])


def next_trades(result: Result, holdings: "Holdings | None" = None) -> pd.DataFrame:
    """Each strategy's last `target` weight by `asset`, and the `trade` from the `current` one.

    Current weights are `holdings`, or else the strategy's own, drifted with their returns.
    `live` is False if the data already has the return that this decision went on to earn.
    """
    date, keys = result.kappa.index[-1], ["strategy", "asset"]
    target = result.positions[result.positions["date"] == date].set_index(keys)["weight"]
    if holdings is None:
        current = _drifted(result, date)
    else:
        current = pd.concat(dict.fromkeys(result.returns, read_holdings(holdings)), names=keys)
    table = pd.concat({"current": current, "target": target}, axis=1).fillna(0.0).reset_index()
    table = table.assign(date=date, trade=table["target"] - table["current"], live=is_live(result))
    place = result.returns.columns.get_indexer(pd.Index(table["strategy"]))
    table = table.iloc[np.lexsort((-table["trade"].abs().to_numpy(), place))]
    return table[["date", *keys, "current", "target", "trade", "live"]].reset_index(drop=True)


def break_even_costs(result: Result) -> "pd.Series[float]":
    """The cost, in basis points of the amount traded, at which the mean excess return is zero.

    A period's cost is cost × turnover × (1 + gross return). NaN where there is no profit to lose.
    """
    profit = result.excess_returns(gross=True).mean()
    traded = (result.turnover * (1 + result.gross_returns)).mean()
    survived = (result.gross_returns > -1).all()
    return 1e4 * profit.where((profit > 0) & survived) / traded.where(traded > 0)


def _drifted(result: Result, date: pd.Timestamp) -> "pd.Series[float]":
    """w(1 + r)/(1 + portfolio return), for the last period that had ended by `date`."""
    decided, ended = result.kappa.index, result.returns.loc[:date].index[-1:]
    rows = result.positions[result.positions["date"].isin(decided[decided.searchsorted(ended) - 1])]
    growth = (1 + result.gross_returns.loc[ended]).where(result.returns.loc[ended] > -1).max()
    weights = rows["weight"] * (1 + rows["return"]) / growth[rows["strategy"]].to_numpy()
    return rows.assign(weight=weights).set_index(["strategy", "asset"])["weight"].dropna()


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
