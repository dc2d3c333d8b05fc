"""Each figure of the report. Left to themselves, those that compare show a few strategies."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import InputError, Result, suggest, top_loadings
from factorsieve.results import drawdowns as falls_from_peak
from factorsieve_adapters.report import charts
from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.lineup import beside_benchmark, colours, seeks_low_risk, shown
from factorsieve_adapters.report.verdict import Evidence

_Names = Sequence[str] | None
_MOST_DATES, _MOST_FACTORS, _MOST_MEMBERS = 60, 50, 8


def confidence_intervals(result: Result, strategies: _Names = None) -> Figure:
    """Net Sharpe ratios or, in a minimum-variance study, volatilities, with 95% intervals."""
    return intervals_of(Evidence(result, seeks_low_risk(result)), shown(result, strategies))


def intervals_of(evidence: Evidence, strategies: Sequence[str]) -> Figure:
    """`confidence_intervals` from tests that are already made."""
    title = f"{'Volatility' if evidence.low_risk else 'Net Sharpe ratio'}, with its 95% interval"
    form, own = ".1%" if evidence.low_risk else ".2f", colours(evidence.result, strategies)
    return charts.intervals(title, evidence.levels(strategies), form, colours=own)


def cumulative_returns(result: Result, strategies: _Names = None) -> Figure:
    """What 1 grew to, net of costs."""
    wealth = (1 + _from_the_start(result, strategies)).cumprod()
    values = wealth.to_numpy()
    log = bool(values.min() > 0 and values.max() > 5 * values.min())
    title = f"Growth of 1, net of costs{' (log scale)' if log else ''}"
    return _lines(result, title, wealth, ",.2f", log=log, zero=False, height=260)


def drawdowns(result: Result, strategies: _Names = None) -> Figure:
    """The fall from the highest wealth so far, net of costs."""
    returns = _from_the_start(result, strategies)
    falls = pd.DataFrame(-falls_from_peak(returns.to_numpy()), returns.index, returns.columns)
    return _lines(result, "Drawdowns", falls, ".1%")


def yearly_returns(result: Result, strategies: _Names = None) -> Figure:
    """Net returns by calendar year. The first and last years may be parts."""
    returns = beside_benchmark(result, strategies)
    years = pd.DatetimeIndex(returns.index).year.rename("year")
    table = (1 + returns).groupby(years).prod() - 1
    return charts.bars("Net return by calendar year", table, colours=colours(result, table))


def correlations(result: Result, strategies: _Names = None) -> Figure:
    """The correlations of net returns."""
    table = beside_benchmark(result, strategies).corr()
    return charts.heat_map("Correlation of net returns", table, ".2f")


def turnover(result: Result, strategies: _Names = None) -> Figure:
    """Trading per period as a fraction of wealth, averaged over the trailing year."""
    table = result.turnover[shown(result, strategies)]
    table = table.rolling(result.periods_per_year, min_periods=1).mean()
    return _lines(result, "Turnover per period, averaged over the trailing year", table, ".2f")


def kappa_path(result: Result, strategies: _Names = None) -> Figure:
    """The number of factors held, by decision date."""
    table = result.kappa.reindex(columns=shown(result, strategies))
    if table.isna().all(axis=None):
        raise InputError("None of these strategies has factors, so none has a κ.")
    return _lines(result, "κ*, the number of factors held", table, ".0f", steps=True)


def frontier(result: Result, strategy: str) -> Figure:
    """The yearly risk and excess return of each fixed κ, and of the strategy, before costs."""
    fixed = result.record(strategy).rename(columns="κ = {}".format)
    series = {"fixed κ": fixed, "as traded": result.excess_returns(gross=True)[[strategy]]}
    excess, year = pd.concat(series, axis=1), result.periods_per_year
    table = {"volatility": excess.std() * math.sqrt(year), "excess return": excess.mean() * year}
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
    own = dict.fromkeys(rows, charts.PLAIN[0]) | {"as traded": colours(result)[strategy]}
    return charts.intervals(title, table, colours=own)


def importance(result: Result, strategy: str, count: int = 20) -> Figure:
    """The fall in total R² without each of the `count` most important characteristics."""
    table = result.importance(strategy).head(count).to_frame("fall in R²")
    return charts.heat_map(f"{strategy}: importance of characteristics", table, ".2%")


def ensemble_weights(result: Result, ensemble: str) -> Figure:
    """The members' weights by decision date; of a large ensemble, the largest on average."""
    table = result.member_weights(ensemble)
    largest = table.abs().mean().nlargest(_MOST_MEMBERS).index
    table = table.loc[:, table.columns.isin(largest)]
    return _lines(result, f"{ensemble}: weights of its members", table, ".0%", steps=True)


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
    mine = {"forecast": colours(result)[strategy], "historical": charts.PLAIN[0]}
    return charts.scatter(f"{strategy}: calibration", pd.concat(parts), diagonal=True, colours=mine)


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
    named = result.assets.filter(regex="(?i)sector|industry|gics").columns
    sector = sector or next(iter(named), None)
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


def _lines(result: Result, title: str, table: pd.DataFrame, form: str, **options: Any) -> Figure:
    return charts.lines(title, table, form, colours=colours(result, table), **options)


def _from_the_start(result: Result, strategies: _Names) -> pd.DataFrame:
    """Net returns, after a row of zeros on the first decision date."""
    returns = beside_benchmark(result, strategies)
    return returns.reindex(returns.index.union(result.decisions[:1]), fill_value=0.0)
