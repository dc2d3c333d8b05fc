"""Figures of the strategies' returns."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from factorsieve import InputError, Result
from factorsieve.results import calendar_returns
from factorsieve.results import drawdowns as falls_from_peak
from factorsieve_adapters.report import charts
from factorsieve_adapters.report.evidence import Evidence
from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.lineup import benchmarks, beside_benchmark, colours, shown

Names = Sequence[str] | None


def confidence_intervals(result: Result, strategies: Names = None) -> Figure:
    """Net Sharpe ratios or, in a minimum-variance study, volatilities, with 95% intervals."""
    return intervals_of(result, Evidence.of(result), shown(result, strategies))


def intervals_of(result: Result, evidence: Evidence, strategies: Sequence[str]) -> Figure:
    """`confidence_intervals` from tests that are already made."""
    title = f"{evidence.measure[0].upper()}{evidence.measure[1:]}, with its 95% interval"
    own = colours(result, strategies)
    return charts.intervals(title, evidence.levels(strategies), evidence.form, colours=own)


def cumulative_returns(result: Result, strategies: Names = None) -> Figure:
    """What 1 grew to, net of costs."""
    wealth = (1 + _from_the_start(result, strategies)).cumprod()
    values = wealth.to_numpy()
    log = bool(values.min() > 0 and values.max() > 5 * values.min())
    title = f"Growth of 1, net of costs{' (log scale)' if log else ''}"
    return strategy_lines(result, title, wealth, ",.2f", log=log, zero=False, height=260)


def drawdowns(result: Result, strategies: Names = None) -> Figure:
    """The fall from the highest wealth so far, net of costs."""
    returns = _from_the_start(result, strategies)
    falls = pd.DataFrame(-falls_from_peak(returns.to_numpy()), returns.index, returns.columns)
    return strategy_lines(result, "Drawdowns", falls, ".1%")


def yearly_returns(result: Result, strategies: Names = None) -> Figure:
    """Net returns by calendar year. The first and last years may be parts."""
    table = calendar_returns(beside_benchmark(result, strategies), "year")
    table.index = pd.PeriodIndex(table.index).year
    return charts.bars("Net return by calendar year", table, colours=colours(result, table))


def correlations(result: Result, strategies: Names = None) -> Figure:
    """The correlations of net returns."""
    table = beside_benchmark(result, strategies).corr()
    return charts.heat_map("Correlation of net returns", table, ".2f")


def active_returns(result: Result, strategies: Names = None) -> Figure:
    """Wealth over that of the benchmark, for the strategies that are judged against one."""
    indices = benchmarks(result).filter(shown(result, strategies))
    if indices.empty:
        raise InputError("None of these strategies is judged against a benchmark.")
    ahead = ((1 + result.returns[indices.columns]) / (1 + indices)).cumprod() - 1
    ahead = ahead.reindex(ahead.index.union(result.decisions[:1]), fill_value=0.0)
    return strategy_lines(result, "Wealth over the benchmark's, net of costs", ahead, ".1%")


def strategy_lines(
    result: Result, title: str, table: pd.DataFrame, form: str, **options: Any
) -> Figure:
    """A line for each strategy, in its own colour."""
    return charts.lines(title, table, form, colours=colours(result, table), **options)


def _from_the_start(result: Result, strategies: Names) -> pd.DataFrame:
    """Net returns, after a row of zeros on the first decision date."""
    returns = beside_benchmark(result, strategies)
    return returns.reindex(returns.index.union(result.decisions[:1]), fill_value=0.0)
