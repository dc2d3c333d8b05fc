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

from factorsieve.contracts.component import Component
from factorsieve.contracts.parameters import Contents
from factorsieve.contracts.registry import installed
from factorsieve.data.market import Market
from factorsieve.engine.account_tables import account_tables
from factorsieve.engine.controls import Controls, selects
from factorsieve.engine.desk_tables import desk_tables
from factorsieve.engine.explanation import Explanation
from factorsieve.engine.exposure_tables import exposure_tables
from factorsieve.engine.factor_attribution import FactorAttribution
from factorsieve.engine.loop import StrategyRun
from factorsieve.engine.plan import Plan
from factorsieve.results.control_tests import CONTROL_COLUMNS, IMPORTANCE_COLUMNS, SQUARES_COLUMNS
from factorsieve.results.long_tables import joined, long_table, repair_table, stacked
from factorsieve.results.result import Result
from factorsieve.work.scorecard import COLUMNS
from factorsieve.work.sources import modules_of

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
        table = "ensembles" if name in plan.ensemble_runs else "strategies"
        values = settings[table][name] = strategy.model_dump(mode="json")
        if run := plan.strategy_runs.get(name):
            window, spacing = run.timeline.window, run.calendar.spacing
            values["window"] = round(window * spacing) if window else "expanding"
            if run.steps.factor_feed:
                values["refit_every"] = round(run.timeline.refit_every * spacing)
    return settings


def collect(
    plan: Plan,
    brief: bool = False,
    controls: Sequence[Controls] = (),
    explanations: Sequence[Explanation] = (),
    attributions: Sequence[FactorAttribution] = (),
) -> Result:
    """The result of the decisions made so far; if `brief`, without forecasts and factors."""
    market, runs = plan.market, {name: plan.runs[name] for name in plan.names}
    times = plan.times[: len(next(iter(runs.values())).desk.account.bookings)]
    earned = np.array([t + 1 for t in times if plan.exchange.pays_after(t)], dtype=int)
    strategies = {name: plan.strategy_runs[name] for name in runs if name in plan.strategy_runs}
    records = {n: run.steps.record.table() for n, run in strategies.items() if run.steps.record}
    trusts = {
        name: pd.DataFrame.from_dict(run.steps.trust, orient="index")
        for name, run in strategies.items()
    }
    decided = sorted({t for run in runs.values() for t in run.decided})
    kappa = pd.DataFrame({name: runs[name].decided for name in records}, decided, dtype=float)
    shares = {
        name: pd.DataFrame(
            list(run.shares.values()), market.dates[list(run.shares)], run.members.astype(str)
        )
        for name in runs
        if (run := plan.ensemble_runs.get(name))
    }
    books = {} if brief else {name: run.desk.account.bookings for name, run in runs.items()}
    by_factor = (each.table() for each in attributions)
    series = {"risk_free": market.risk_free, "benchmark": market.benchmark}
    return Result(
        **account_tables(plan.exchange, runs, times, brief),
        **exposure_tables(plan.panel, plan.settings.universe, books, times, by_factor),
        **desk_tables(plan.exchange, runs, times, brief),
        kappa=pd.DataFrame(
            kappa.ffill().to_numpy(int), market.dates[decided], pd.Index(list(records), dtype=str)
        ),
        records=long_table(records, "kappa", "return"),
        trusts=long_table(trusts, "part", "trust").dropna(ignore_index=True),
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
            "periods_per_year": _periods_per_year(market, times),
            "live": plan.is_live,
            "position_limits": {n: run.desk.mandate.max_positions for n, run in runs.items()},
            "mandates": {
                name: run.desk.mandate.model_dump(mode="json", exclude_defaults=True)
                for name, run in runs.items()
            },
            "goals": {name: run.steps.strategy.allocator.goal for name, run in strategies.items()},
            "selecting": [name for name, run in strategies.items() if selects(run.steps.strategy)],
            "factor_kinds": {
                name: generator.factor_kind
                for name, run in strategies.items()
                if (generator := run.steps.strategy.generator)
            },
            "factors_under": {
                name: run.steps.factor_feed.caller.strategies[0]
                for name, run in strategies.items()
                if run.steps.factor_feed
            },
        },
        versions=_versions(plan),
    )


def _periods_per_year(market: Market, times: range) -> int:
    """For daily data, as many as its calendar had: during the run, or over its last year."""
    dates = market.dates[: times.stop + 1]
    year_ago = dates.searchsorted(dates[-1] - pd.DateOffset(years=1), "right") - 1
    if market.frequency.name != "daily" or year_ago < 0:
        return market.frequency.per_year
    first = min(times.start, int(year_ago))
    periods = int(market.earned[first + 1 : len(dates)].sum())
    return min(round(365.25 * periods / (dates[-1] - dates[first]).days), 365)


def _forecasts(runs: dict[str, StrategyRun]) -> pd.DataFrame:
    feeds = {name: feed for name, run in runs.items() if (feed := run.steps.forecast_feed)}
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
        if (feed := run.steps.factor_feed) and run.seen and feed.caller.strategies[0] == name:
            past, factors = run.seen[:2]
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
    # The packages of nested components and wrapped estimators too.
    contents = Contents([list(plan.strategies.values()), plan.settings])
    for component in contents.of_type(Component):
        if entry := installed().entry_of(type(component)):
            versions[entry.package] = entry.version
    for module in sorted(modules_of(contents) - _LIBRARIES.keys()):
        if isinstance(found := getattr(sys.modules.get(module), "__version__", None), str):
            versions.setdefault(module, found)
    return versions


_version = cache(version)
