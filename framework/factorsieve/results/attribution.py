"""Where return and risk came from, and what the holdings were exposed to."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.errors import InputError, suggest
from factorsieve.results.tables import Tables

Source = Literal["leg", "sector", "factor"]
"""What return and risk can be attributed to."""
Trait = Literal["leg", "sector", "beta", "characteristic"]
"""What an exposure can be measured by."""
UNCLASSIFIED, SPECIFIC = "unclassified", "specific"
COSTS = {"spread": "spread cost", "impact": "impact cost", "borrow": "borrow cost"}
_ROUNDING = 1e-12


def sector_column(columns: Iterable[str]) -> str | None:
    """The first of the data's text columns that is named like a sector or an industry."""
    return next((c for c in columns if re.search("(?i)sector|industry|gics", c)), None)


def attribution(result: Tables, name: str, by: Source) -> pd.DataFrame:
    """`Result.attribution`."""
    _check(by, get_args(Source))
    net, ledger = (
        result.returns[result._known(name)],
        result._rows("ledger", name).set_index("date"),
    )
    held = result.holdings(name)
    periods, weights, returns = _earned(held, net.index)
    excess = returns - result.market["risk_free"].to_numpy()[periods]
    sides = {"long": np.maximum(weights, 0), "short": np.minimum(weights, 0)}
    parts = pd.DataFrame(
        {side: np.bincount(periods, own * excess, len(net)) for side, own in sides.items()},
        net.index,
    )
    if by != "leg":
        whole = parts.sum(axis=1)
        parts = _factors(result, name) if by == "factor" else _stored(result, name, by)
        parts = parts.drop(columns=UNCLASSIFIED, errors="ignore") if by == "sector" else parts
        rest = (whole - parts.sum(axis=1)).rename(SPECIFIC if by == "factor" else UNCLASSIFIED)
        parts = pd.concat([parts, rest], axis=1)
    ruined = (net <= -1).shift(fill_value=False).cummax()
    others = (-ledger[list(COSTS)]).rename(columns=COSTS).assign(recovered=ledger["recovered"])
    others.insert(0, "risk-free", result.market["risk_free"].mask(ruined, 0.0))
    table = pd.concat([parts, others], axis=1)
    # Ruin stops a loss at everything.
    table = pd.concat([table, (net - table.sum(axis=1)).where(net <= -1, 0).rename("ruin")], axis=1)
    return table.loc[:, (table.abs() > _ROUNDING).any().to_numpy()].rename_axis(columns="part")


def contributions(parts: pd.DataFrame, periods_per_year: int) -> pd.DataFrame:
    """`Result.contributions`. A part's risk is its covariance with the whole, over their SD."""
    centred = (parts - parts.mean()).to_numpy(float)
    whole = centred.sum(axis=1)
    scale = np.sqrt(whole @ whole * (len(whole) - 1) / periods_per_year)
    risk = whole @ centred / scale if scale > _ROUNDING else np.nan
    return pd.DataFrame({"return": parts.mean() * periods_per_year, "risk": risk})


def exposure(result: Tables, name: str, by: Trait) -> pd.DataFrame:
    """`Result.exposure`."""
    _check(by, get_args(Trait))
    dates = pd.DatetimeIndex(result.returns.index).union(result.decisions)
    held = result.holdings(name)
    if by == "leg":
        sides = {"long": held["weight"].clip(lower=0), "short": held["weight"].clip(upper=0)}
        table = pd.DataFrame(sides).assign(positions=1).groupby(held["date"]).sum()
        table = table.reindex(dates[:-1].union(pd.DatetimeIndex(table.index)), fill_value=0)
        long, short = table["long"], table["short"]
        frozen = result._rows("ledger", name)["frozen"].to_numpy(float)
        opened = dates[dates.searchsorted(result.returns.index) - 1]
        return table.assign(net=long + short, gross=long - short, frozen=pd.Series(frozen, opened))
    rows = result._rows("exposures", name)
    if (rows := rows[rows["by"] == by]).empty:
        raise InputError(f"The result has no exposure of {name!r} by {by}.")
    return _by_date(rows, "exposure")


def _check(by: str, known: tuple[str, ...]) -> None:
    if by not in known:
        raise InputError(f"There is no table by {by!r}. {suggest(by, known)}")


def _earned(held: pd.DataFrame, ends: pd.Index) -> tuple[Ints, Floats, Floats]:
    """Of the holdings whose return is known: the period's place in `ends`, weight and return."""
    weights, returns = held["weight"].to_numpy(float), held["return"].to_numpy(float)
    known = ~np.isnan(returns)
    periods = ends.to_numpy().searchsorted(held["date"].to_numpy()[known], "right")
    return periods, weights[known], returns[known]


def _by_date(rows: pd.DataFrame, values: str) -> pd.DataFrame:
    (down, dates), (across, parts) = rows["date"].factorize(sort=True), rows["part"].factorize()
    cells = np.bincount(
        down * len(parts) + across, rows[values].to_numpy(float), len(dates) * len(parts)
    )
    cells = cells.reshape(len(dates), len(parts))
    return pd.DataFrame(cells, pd.DatetimeIndex(dates, name="date"), pd.Index(parts, name="part"))


def _stored(result: Tables, name: str, by: str) -> pd.DataFrame:
    rows = result._rows("attributions", name)
    return _by_date(rows[rows["by"] == by], "return").reindex(result.returns.index, fill_value=0.0)


def _factors(result: Tables, name: str) -> pd.DataFrame:
    """Where an ensemble's members have different fits, a factor is named with its fit."""
    fits = _factors_by_fit(result, name)
    tables = [t.add_prefix(f"{fit}: ") if len(fits) > 1 else t for fit, t in fits.items()]
    return pd.concat([result.returns[[]], *tables], axis=1)


def _factors_by_fit(result: Tables, name: str) -> dict[str, pd.DataFrame]:
    if name not in result.settings["ensembles"]:
        own = _stored(result, name, "factor")
        return {result.data["factors_under"].get(name, name): own} if own.size else {}
    fits: dict[str, pd.DataFrame] = {}
    for member, size in _member_sizes(result, name).items():
        for fit, table in _factors_by_fit(result, str(member)).items():
            table = table.mul(size, axis=0)
            fits[fit] = table.add(fits[fit], fill_value=0.0) if fit in fits else table
    return fits


def _member_sizes(result: Tables, name: str) -> pd.DataFrame:
    """By period, how much of each member's holdings an ensemble had.

    That is the member's weight, times the multiple of the mix that is nearest to the ensemble's
    own holdings, which were netted, sized and traded after.
    """
    ends = pd.DatetimeIndex(result.returns.index)
    shares = result._rows("shares", name).pivot(index="date", columns="member", values="weight")
    shares = shares[shares.columns.intersection(result.returns.columns)]
    latest = shares.index.searchsorted(ends) - 1
    shares = shares.iloc[latest].set_axis(ends).shift(result.settings["backtest"].get("delay", 0))
    shares, held = shares.fillna(0.0), result.holdings(name, *shares.columns)
    (periods, weights, _), known = _earned(held, ends), held["return"].notna().to_numpy()
    cells, keys = pd.factorize(held["asset"].factorize()[0][known] * len(ends) + periods)
    owners, names = held["strategy"].factorize()
    columns = shares.columns.get_indexer(pd.Index(names))[owners[known]]
    own = np.bincount(cells, weights * (columns < 0))
    padded = np.column_stack([shares, np.zeros(len(ends))])
    mix = np.bincount(cells, weights * padded[periods, columns])
    top, bottom = (np.bincount(keys % len(ends), mix * each, len(ends)) for each in (own, mix))
    return shares.mul(top / np.maximum(bottom, _ROUNDING), axis=0)
