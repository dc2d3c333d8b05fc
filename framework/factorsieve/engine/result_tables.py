"""Gathers a finished plan's accounts into a result."""

import platform
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.registry import installed
from factorsieve.data.market import Market
from factorsieve.engine.controls import Controls, selects
from factorsieve.engine.ensemble_run import EnsembleRun
from factorsieve.engine.explanation import Explanation
from factorsieve.engine.plan import Plan
from factorsieve.engine.strategy import Ensemble
from factorsieve.engine.strategy_run import StrategyRun
from factorsieve.results.control_tests import CONTROL_COLUMNS, IMPORTANCE_COLUMNS, SQUARES_COLUMNS
from factorsieve.results.long_tables import joined, long_table, repair_table, stacked
from factorsieve.results.result import Result
from factorsieve.work.scorecard import COLUMNS

_LIBRARIES = {
    "numpy": "numpy",
    "pandas": "pandas",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "torch": "torch",
    "lightgbm": "lightgbm",
    "chronos": "chronos-forecasting",
    "transformers": "transformers",
    "cvxpy": "cvxpy",
}


def describe(plan: Plan) -> dict[str, Any]:
    """Every setting, with defaults and schedules filled in, laid out as an experiment file."""
    settings: dict[str, Any] = {"backtest": plan.settings.model_dump(mode="json")}
    settings |= {"strategies": {}, "ensembles": {}}
    for name, strategy in plan.strategies.items():
        table = "ensembles" if isinstance(strategy, Ensemble) else "strategies"
        values = settings[table][name] = strategy.model_dump(mode="json")
        if isinstance(run := plan.runs[name], StrategyRun):
            values["window"] = run.timeline.window or "expanding"
            values["refit_every"] = run.timeline.refit_every
    return settings


def collect(
    plan: Plan,
    brief: bool = False,
    controls: Sequence[Controls] = (),
    explanations: Sequence[Explanation] = (),
) -> Result:
    """The result of the decisions made so far; if `brief`, without forecasts and factors."""
    market, exchange = plan.market, plan.exchange
    runs = {name: plan.runs[name] for name in plan.names}
    times = plan.decisions[: len(next(iter(runs.values())).account.bookings)]
    decided = market.dates[times]
    paid = np.array([exchange.pays_after(t) for t in times])
    earned = np.array(times)[paid] + 1

    def outcomes(field: str) -> pd.DataFrame:
        columns = {
            name: np.array([getattr(booking, field) for booking in run.account.bookings])[paid]
            for name, run in runs.items()
        }
        return pd.DataFrame(columns, market.dates[earned])

    positions, kappa, records, shares = [], {}, {}, {}
    for name, run in runs.items():
        bookings = run.account.bookings
        held = [booking.positions for booking in bookings]
        columns = {
            "date": decided.repeat([len(each.codes) for each in held]),
            "strategy": name,
            "asset": exchange.names.astype(str)[np.concatenate([each.codes for each in held])],
            "weight": np.concatenate([each.weights for each in held]),
            "return": np.concatenate([booking.asset_returns for booking in bookings]),
        }
        positions.append(pd.DataFrame(columns))
        if isinstance(run, EnsembleRun):
            shares[name] = pd.DataFrame(list(run.shares.values()), decided, run.members.astype(str))
        elif isinstance(run, StrategyRun) and run.record:
            kappa[name], records[name] = list(run.kappas.values()), run.record.table()

    strategies = {name: run for name, run in runs.items() if isinstance(run, StrategyRun)}
    series = {"risk_free": market.risk_free, "benchmark": market.benchmark}
    return Result(
        returns=outcomes("net"),
        gross_returns=outcomes("gross"),
        turnover=outcomes("turnover"),
        kappa=pd.DataFrame(kappa, decided, pd.Index(list(kappa), dtype=str)),
        positions=pd.concat(positions, ignore_index=True),
        records=long_table(records, "kappa", "return"),
        shares=long_table(shares, "member", "weight"),
        market=pd.DataFrame(
            {name: values[earned] for name, values in series.items() if values is not None},
            market.dates[earned],
        ),
        observed=pd.DataFrame(
            market.observed[earned], market.dates[earned], market.observed_names.astype(str)
        ),
        forecasts=_forecasts({} if brief else strategies),
        factors=_latest_factors({} if brief else strategies),
        assets=_text_attributes(market, times[-1]),
        control_returns=joined((each.table() for each in controls), CONTROL_COLUMNS),
        squares=joined((each.squares() for each in explanations), SQUARES_COLUMNS),
        importances=joined((each.importances() for each in explanations), IMPORTANCE_COLUMNS),
        repairs=repair_table(plan.repairs),
        settings=describe(plan),
        data={
            "fingerprint": market.fingerprint(),
            "frequency": market.frequency.name,
            "periods_per_year": market.frequency.per_year,
            "position_limits": {name: run.position_limit for name, run in runs.items()},
            "selecting": [name for name, run in strategies.items() if selects(run.strategy)],
            "factors_under": {
                name: run.factor_feed.caller.strategies[0]
                for name, run in strategies.items()
                if run.factor_feed
            },
        },
        versions=_versions(plan),
    )


def _forecasts(runs: dict[str, StrategyRun]) -> pd.DataFrame:
    feeds = {name: run.forecast_feed for name, run in runs.items() if run.forecast_feed}
    scored = {feed: feed.scorecard.table() for feed in set(feeds.values())}
    tables = [
        scored[feed].assign(strategy=name, predictive=feed.forecaster.predictive)
        for name, feed in feeds.items()
    ]
    return joined(tables, ["date", "strategy", *COLUMNS[1:], "predictive"])


def _latest_factors(runs: dict[str, StrategyRun]) -> pd.DataFrame:
    """What each fit's factors were on the last date, under the first strategy that uses it."""
    columns, tables = ["strategy", "part", "factor", "name", "value"], []
    for name, run in runs.items():
        feed, factors = run.factor_feed, run.latest and run.latest.generator
        if feed and factors and feed.caller.strategies[0] == name:
            past = run.timeline.past(run.panel, max(run.kappas))
            with feed.caller.collecting(past.date):
                parts = factors.description(past.section)
            for part, table in parts.items():
                long = stacked(table, "name", "factor", "value")
                tables.append(long.assign(strategy=name, part=part))
    return joined(tables, columns).astype({"factor": str, "name": str})


def _text_attributes(market: Market, t: int) -> pd.DataFrame:
    rows = market.listings(t)
    texts = {name: each[rows] for name, each in market.attributes.items() if each.dtype == object}
    assets = pd.Index(market.names[market.codes[rows]], dtype=str, name="asset")
    return pd.DataFrame(texts, assets, pd.Index(list(texts), dtype=str), dtype="string")


def _versions(plan: Plan) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    loaded = [package for module, package in _LIBRARIES.items() if module in sys.modules]
    for package in ["factorsieve", *loaded]:
        with suppress(PackageNotFoundError):  # a library may be installed under another name
            versions[package] = _version(package)
    for strategy in plan.strategies.values():
        for component in strategy.components:
            if entry := installed().entry_of(type(component)):
                versions[entry.package] = entry.version
    return versions


_version = cache(version)
