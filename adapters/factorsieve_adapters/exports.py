"""Results for skfolio and quantstats, which both take returns to be daily unless told."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import InputError, Result, suggest
from factorsieve_adapters.wrapping import require

__all__ = ["QuantStatsInput", "to_quantstats", "to_skfolio"]

CASH = "(cash)"
"""The asset that holds, in skfolio, whatever is not invested."""
# In these quantstats functions `periods` is a window or a count, and not the periods per year.
_OTHER_PERIODS = {"rolling_greeks", "drawdowns_periods"}
# These fail on a risk-free rate that is a series.
_SINGLE_RATE = {"html", "full", "basic", "montecarlo_sharpe"}


def to_skfolio(result: Result, name: str, *, gross: bool = False, excess: bool = False) -> Any:
    """A strategy as a skfolio `MultiPeriodPortfolio`, with a `Portfolio` of holdings per period.

    A period's costs, less anything recovered from a write-off, are its management fee. skfolio
    takes one risk-free rate, so it gets the mean; where the rate moves, the Sharpe ratio is exactly
    that of `summary` only with `excess`.
    """
    skfolio = require("skfolio", "skfolio")
    returns, risk_free = _returns(result, name, gross), result.market["risk_free"]
    positions = result.holdings(name)
    held = dict(list(positions.groupby("date")))
    recovered = result.ledger[result.ledger["strategy"] == name].set_index("date")["recovered"]
    ruined = (result.returns[name] <= -1).cummax()
    options = {
        "annualization_factor": result.periods_per_year,
        "risk_free_rate": 0.0 if excess else risk_free.loc[returns.index].mean(),
        "compounded": True,
    }
    portfolios = []
    # A period without returns has a decision and no row here, so positions cannot be counted off.
    dates = returns.index.union(pd.DatetimeIndex([*result.calendar["date"], *held]).unique())
    for decided, earned in zip(
        dates[dates.get_indexer(returns.index) - 1], returns.index, strict=True
    ):
        rows, rate = held.get(decided, positions[:0]), risk_free[earned]
        table = pd.DataFrame([[*rows["return"], rate]], [earned], [*rows["asset"], CASH])
        weights = np.append(rows["weight"], 1 - rows["weight"].sum())
        fee = result.gross_returns[name][earned] - returns[earned] - recovered[earned]
        if ruined[earned]:  # a loss stops at everything, and nothing is left to earn interest
            fee = table.iloc[0] @ weights - returns[earned]
        portfolio = skfolio.Portfolio(
            table - rate if excess else table,
            weights,
            management_fees=fee,
            name=f"{earned:%F}",
            **options,
        )
        portfolios.append(portfolio)
    return skfolio.MultiPeriodPortfolio(portfolios, name=name, **options)


@dataclass(frozen=True, eq=False)
class QuantStatsInput:
    """What quantstats reads. `apply` hands it over under the names that each function uses."""

    returns: "pd.Series[float]"
    benchmark: "pd.Series[float] | None"
    rf: "pd.Series[float]"
    """Each period's risk-free rate, compounded to a year."""
    periods_per_year: int

    def apply(self, function: Callable[..., Any], /, **options: Any) -> Any:
        """Call a function of `quantstats.stats`, `.plots` or `.reports`; `options` override."""
        taken, name = inspect.signature(function).parameters, function.__name__
        known: dict[str, Any] = {"periods_per_year": self.periods_per_year}
        if name not in _OTHER_PERIODS:
            known["periods"] = self.periods_per_year
        if self.benchmark is not None:
            known["benchmark"] = self.benchmark.copy()
        # The other functions would take the yearly rate off every period's return.
        if "periods_per_year" in taken or any(w in name for w in ("sharpe", "sortino", "omega")):
            single = name in _SINGLE_RATE or self.rf.nunique() == 1
            known["rf"] = float(self.rf.mean()) if single else self.rf.copy()
        # Matching dates would drop the periods before the first return that is not zero.
        known["match_dates"] = False
        arguments = {key: value for key, value in known.items() if key in taken}
        return function(self.returns.copy(), **arguments | options)


def to_quantstats(result: Result, name: str, *, gross: bool = False) -> QuantStatsInput:
    """A strategy's total returns with their benchmark, risk-free rate and periods per year."""
    returns = _returns(result, name, gross)
    market = result.market.loc[returns.index]
    yearly = (1 + market["risk_free"]) ** result.periods_per_year - 1
    return QuantStatsInput(returns, market.get("benchmark"), yearly, result.periods_per_year)


def _returns(result: Result, name: str, gross: bool) -> "pd.Series[float]":
    if name not in result.returns:
        raise InputError(f"The result has no {name!r}. {suggest(name, result.returns.columns)}")
    return result.between(gross=gross)[name]
