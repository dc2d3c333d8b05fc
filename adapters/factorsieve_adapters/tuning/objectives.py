"""What a search may aim at, and whether two strategies truly differ in it."""

from typing import Literal

import numpy as np
import pandas as pd

from factorsieve import InputError, Result
from factorsieve.data import When
from factorsieve.results import quick_difference

Objective = Literal[
    "sharpe",
    "sortino",
    "annual_return",
    "information_ratio",
    "volatility",
    "tracking_error",
    "max_drawdown",
    "turnover",
    "pinball",
]
LOWER_IS_BETTER = ("volatility", "tracking_error", "max_drawdown", "turnover", "pinball")
WORDS = {
    "sharpe": "net Sharpe ratio",
    "sortino": "net Sortino ratio",
    "annual_return": "net yearly return",
    "information_ratio": "information ratio",
    "volatility": "volatility",
    "tracking_error": "tracking error",
    "max_drawdown": "maximum drawdown",
    "turnover": "turnover",
    "pinball": "pinball loss",
}


def sign(objective: str) -> int:
    """What makes a higher score a better one."""
    return -1 if objective in LOWER_IS_BETTER else 1


def score(
    result: Result,
    target: str,
    objective: Objective,
    start: When | None = None,
    end: When | None = None,
) -> float:
    """The objective, net of costs, over a sub-period. NaN if it is undefined.

    The pinball loss is that of all the result's forecasts.
    """
    if objective == "pinball":
        losses = result.calibration(start, end)["pinball"]
        return float(losses.mean()) if len(losses) else np.nan
    if objective not in (summary := result.summary(start, end)):
        raise InputError(f"{objective!r} needs a benchmark, in the data or in a mandate.")
    return float(summary[objective][target])


def p_value(
    first: tuple[Result, str], second: tuple[Result, str], objective: Objective, start: When
) -> float:
    """Two-sided, by a block bootstrap, for equal objectives from `start` on. NaN if untested."""
    if objective in ("sortino", "max_drawdown"):
        return np.nan
    one, other = (_by_period(*each, objective, start).to_numpy() for each in (first, second))
    if objective in ("annual_return", "turnover", "pinball"):  # a mean, so zero if its ratio is
        return quick_difference(one - other, None, "sharpe").p_value
    is_risk = objective in ("volatility", "tracking_error")
    return quick_difference(one, other, "variance" if is_risk else "sharpe").p_value


def _by_period(result: Result, name: str, objective: Objective, start: When) -> "pd.Series[float]":
    returns = result.between(start)[name]
    if objective == "turnover":
        return result.turnover[name][returns.index]
    if objective == "pinball":
        rows = result.forecasts[result.forecasts["predictive"].astype(bool)].dropna()
        miss = rows["outcome"] - rows["quantile"]
        losses = (miss * (rows["level"] - (miss < 0))).groupby(rows["date"]).mean()
        return losses.reindex(returns.index, method="ffill").shift().dropna()
    if objective in ("information_ratio", "tracking_error"):
        benchmark = result.benchmark_of(name)
        return returns * np.nan if benchmark is None else returns - benchmark[returns.index]
    return result.excess_returns(start)[name]
