"""Figures of what was held, why, and what it earned."""

import math
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from factorsieve import InputError, Result
from factorsieve.results import Signal, Source, Trait
from factorsieve_adapters.report import charts
from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.figures.of_returns import Names, strategy_lines
from factorsieve_adapters.report.lineup import colours, shown
from factorsieve_adapters.report.vega_lite import PLAIN

_MOST_LINES, _MOST_DATES = 8, 120
_TITLES = {
    "net": ("Net exposure", ".0%"),
    "gross": ("Gross exposure", ".0%"),
    "beta": ("Beta of the holdings", ".2f"),
    "frozen": ("Frozen wealth", ".1%"),
}


def turnover(result: Result, strategies: Names = None) -> Figure:
    """Trading per period as a fraction of wealth, averaged over the trailing year."""
    table = result.turnover[shown(result, strategies)]
    table = table.rolling(result.periods_per_year, min_periods=1).mean()
    return strategy_lines(
        result, "Turnover per period, averaged over the trailing year", table, ".2f"
    )


def ensemble_weights(result: Result, ensemble: str) -> Figure:
    """The members' weights by decision date; of a large ensemble, the largest on average."""
    table = _largest(result.member_weights(ensemble))
    return strategy_lines(result, f"{ensemble}: weights of its members", table, ".0%", steps=True)


def attribution(result: Result, strategy: str, by: Source = "leg") -> Figure:
    """The running sum of each part of the net return; of many, the largest."""
    return attribution_of(strategy, by, result.attribution(strategy, by))


def attribution_of(strategy: str, by: str, parts: pd.DataFrame) -> Figure:
    """`attribution` from a table that is already made."""
    sums = parts.cumsum()
    figure = charts.lines(f"{strategy}: returns by {by}, added up", _largest(sums), ".1%")
    return replace(figure, data=sums)


def exposures(result: Result, strategy: str, by: Trait = "leg") -> Figure:
    """`Result.exposure` over time; of many sectors or characteristics, the largest."""
    table, title = result.exposure(strategy, by), f"{strategy}: exposure by {by}"
    if by in ("leg", "beta"):
        return charts.lines(title, table.drop(columns="positions", errors="ignore"))
    drawn = _largest(table, 2 * _MOST_LINES)[:: -math.ceil(len(table) / _MOST_DATES)][::-1].T
    return replace(charts.heat_map(title, drawn, ".0%" if by == "sector" else ".2f"), data=table)


def exposure_of(result: Result, part: str, table: pd.DataFrame) -> Figure:
    """One column of `Result.exposure`, for several strategies."""
    title, form = _TITLES[part]
    return strategy_lines(result, title, table, form)


def risk(result: Result, strategy: str) -> Figure:
    """The risk that the trader forecast, and the risk that came about."""
    table = result.risk(strategy)
    own = {"forecast": PLAIN[0], "realised": colours(result)[strategy]}
    return charts.lines(f"{strategy}: {table.columns.name}", table, ".1%", colours=own)


def information_coefficient(result: Result, strategies: Names = None) -> Figure:
    """The rank correlation of expected and actual returns, averaged over the trailing year."""
    return coefficients_of(result, signals(result, strategies))


def deciles(result: Result, strategies: Names = None) -> Figure:
    """The mean excess return from trade to trade, by decile of expected return."""
    return deciles_of(result, signals(result, strategies))


def decay(result: Result, strategies: Names = None) -> Figure:
    """The information coefficient for the returns of later periods."""
    return decay_of(result, signals(result, strategies))


def signals(result: Result, strategies: Names) -> dict[str, Signal]:
    """Of those of the strategies that saved expected returns."""
    known = set(result.expected_returns["strategy"].unique())
    if not (names := [name for name in shown(result, strategies) if name in known]):
        raise InputError("None of these strategies has expected returns.")
    return {name: result.signal(name) for name in names}


def coefficients_of(result: Result, found: Mapping[str, Signal]) -> Figure:
    """`information_coefficient` from signals that are already made."""
    means = {
        name: each.information_coefficient.rolling("365D").mean() for name, each in found.items()
    }
    title = "Information coefficient, averaged over the trailing year"
    return strategy_lines(result, title, pd.DataFrame(means), ".3f")


def deciles_of(result: Result, found: Mapping[str, Signal]) -> Figure:
    """`deciles` from signals that are already made."""
    table = pd.DataFrame({name: each.deciles.mean() for name, each in found.items()})
    title = "Mean return by decile of expected return"
    return charts.bars(title, table, ".2%", colours=colours(result, table))


def decay_of(result: Result, found: Mapping[str, Signal]) -> Figure:
    """`decay` from signals that are already made."""
    table = pd.DataFrame({name: each.decay for name, each in found.items()})
    title = "Decay of the information coefficient"
    return strategy_lines(result, title, table.rename_axis("trades later"), ".3f")


def _largest(table: pd.DataFrame, count: int = _MOST_LINES) -> pd.DataFrame:
    ranks = table.abs().mean().rank(method="first", ascending=False)
    return table.loc[:, ranks.to_numpy() <= count]
