"""Figures of the factors, their forecasts and the choice among them."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from factorsieve import InputError, Result, suggest, top_loadings
from factorsieve.results import sector_column
from factorsieve_adapters.report import charts
from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.figures.of_returns import Names, strategy_lines
from factorsieve_adapters.report.lineup import colours, shown
from factorsieve_adapters.report.vega_lite import PLAIN

_MOST_DATES, _MOST_FACTORS = 60, 50


def kappa_path(result: Result, strategies: Names = None) -> Figure:
    """The number of factors held, by decision date."""
    table = result.kappa.reindex(columns=shown(result, strategies))
    if table.isna().all(axis=None):
        raise InputError("None of these strategies has factors, so none has a κ.")
    return strategy_lines(result, "κ*, the number of factors held", table, ".0f", steps=True)


def frontier(result: Result, strategy: str) -> Figure:
    """Yearly risk and excess return before costs: of each κ's target, and of what was held."""
    fixed = result.record(strategy).rename(columns="κ = {}".format)
    series = {
        "fixed κ": (fixed, result.decisions_per_year(strategy)),
        "as traded": (result.excess_returns(gross=True)[[strategy]], result.periods_per_year),
    }
    table = {
        "volatility": pd.concat({k: r.std() * math.sqrt(year) for k, (r, year) in series.items()}),
        "excess return": pd.concat({k: r.mean() * year for k, (r, year) in series.items()}),
    }
    own = {"as traded": colours(result)[strategy]}
    return charts.scatter(f"{strategy}: risk and return over κ", pd.DataFrame(table), colours=own)


def controls(result: Result, strategy: str) -> Figure:
    """A strategy's net Sharpe ratio beside those of its controls."""
    own = result.control_returns[result.control_returns["strategy"] == strategy]
    if (comparison := replace(result, control_returns=own).controls()).empty:
        raise InputError(f"The result has no controls for {strategy!r}.")
    return controls_of(result, comparison, strategy)


def controls_of(result: Result, comparison: pd.DataFrame, strategy: str) -> Figure:
    """`controls` from a comparison that is already made."""
    row = comparison.loc[strategy]
    rows = {
        "as traded": [row["sharpe"], np.nan, np.nan],
        "all factors": [row["all_sharpe"], np.nan, np.nan],
        "by volatility": [row["volatility_sharpe"], np.nan, np.nan],
        "at random": [row["random_sharpe"], row["random_low"], row["random_high"]],
    }
    table = pd.DataFrame(list(rows.values()), list(rows), ["estimate", "low", "high"])
    title = f"{strategy}: net Sharpe ratio; the bar spans the random rankings"
    own = dict.fromkeys(rows, PLAIN[0]) | {"as traded": colours(result)[strategy]}
    return charts.intervals(title, table, colours=own)


def importance(result: Result, strategy: str, count: int = 20) -> Figure:
    """The fall in total R² without each of the `count` most important characteristics."""
    table = result.importance(strategy).head(count).to_frame("fall in R²")
    return charts.heat_map(f"{strategy}: importance of characteristics", table, ".2%")


def uncertainty(result: Result, strategy: str) -> Figure:
    """Factors × decision dates: the mean over levels of |quantile − centre|."""
    rows = result.forecasts[result.forecasts["strategy"] == strategy]
    if rows.empty:
        raise InputError(f"The result has no forecasts for {strategy!r}.")
    distance = (rows["quantile"] - rows["center"]).abs()
    table = distance.groupby([rows["factor"], rows["date"]], sort=False).mean().unstack()
    table = table.loc[rows["factor"].unique()].sort_index(axis=1)
    drawn = table.iloc[:, :: math.ceil(table.shape[1] / _MOST_DATES)]
    title = f"{strategy}: uncertainty by factor"
    return replace(charts.heat_map(title, drawn, ".2%", signed=False), data=table)


def calibration(result: Result, strategy: str) -> Figure:
    """The share of outcomes below each quantile, and below the history's plain quantile."""
    own = replace(result, forecasts=result.forecasts[result.forecasts["strategy"] == strategy])
    if (scores := own.calibration()).empty:
        raise InputError(f"The result has no predictive forecasts for {strategy!r}.")
    scores = scores.droplevel("strategy").sort_index()
    parts = {
        label: pd.DataFrame({"quantile level": scores.index, "outcomes below": scores[column]})
        for label, column in {"forecast": "below", "historical": "below_historical"}.items()
    }
    mine = {"forecast": colours(result)[strategy], "historical": PLAIN[0]}
    return charts.scatter(f"{strategy}: calibration", pd.concat(parts), diagonal=True, colours=mine)


def trust(result: Result, strategy: str) -> Figure:
    """How far its allocator believed each part of the forecast, by decision date."""
    table = result.trust(strategy).rename(columns={"center": "centre"})
    return charts.lines(f"{strategy}: trust in its forecaster", table, steps=True, top=1)


def tilts(result: Result, strategy: str, count: int = 20) -> Figure:
    """How the last factor portfolios correlate with the `count` strongest characteristics."""
    table = result.tilts(strategy).iloc[:, :_MOST_FACTORS]
    table = table.loc[(table**2).sum(axis=1).nlargest(count).index]
    return charts.heat_map(f"{strategy}: tilts towards characteristics", table, ".2f")


def loadings(result: Result, strategy: str, count: int = 10, sector: str | None = None) -> Figure:
    """The `count` assets most exposed to each of the first eight factors, on the last date.

    They are coloured by the text attribute `sector`: by default the first that is named like a
    sector or an industry and, where there is none, by the sign of the loading.
    """
    if sector is not None and sector not in result.assets:
        raise InputError(f"The assets have no {sector!r}. {suggest(sector, result.assets)}")
    sector = sector or sector_column(result.assets.columns)
    table = result.loadings(strategy).iloc[:, :8]
    top = top_loadings(table, result.assets[sector] if sector else None, count)
    signs = np.where(top["loading"] < 0, "negative", "positive")
    marked = top.assign(group=top["sector"].fillna("unknown") if sector else signs)
    assets, groups = (
        marked.pivot(index="rank", columns="factor", values=column)[table.columns]
        for column in ("asset", "group")
    )
    figure = charts.tiles(f"{strategy}: the assets with the largest loadings", assets, groups)
    return replace(figure, data=top.set_index(["factor", "rank"]))
