"""Gathers a finished plan's accounts into a result."""

import platform
import sys
from collections.abc import Iterable, Mapping, Sequence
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
from factorsieve.engine.controls import selects
from factorsieve.engine.desk_tables import desk_tables
from factorsieve.engine.explanation import Explanation
from factorsieve.engine.followers import Rows, own_rows
from factorsieve.engine.plan import Plan
from factorsieve.repairs import Repair
from factorsieve.results.control_tests import CONTROL_COLUMNS, IMPORTANCE_COLUMNS, SQUARES_COLUMNS
from factorsieve.results.long_tables import joined, long_table, repair_table
from factorsieve.results.result import Result
from factorsieve.results.storage import LATER_TABLES
from factorsieve.work.scorecard import COLUMNS
from factorsieve.work.source_code import modules_of

_FACTOR_COLUMNS = ["strategy", "part", "factor", "name", "value"]
_LIBRARIES = {
    "numpy": "numpy",
    "pandas": "pandas",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "torch": "torch",
    "lightgbm": "lightgbm",
    "chronos": "chronos-forecasting",
    "transformers": "transformers",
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
    rows: Mapping[str, Rows] | None = None,
    explanations: Sequence[Explanation] = (),
) -> Result:
    """The result of the decisions made so far; if `brief`, without forecasts and factors.

    `rows` are those that the strategies' followers made.
    """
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
    own = ({} if brief else own_rows(strategies)) if rows is None else rows
    owners = {
        name: run.steps.factor_feed.caller.strategies[0]
        for name, run in strategies.items()
        if run.steps.factor_feed
    }

    def named(field: str, names: Iterable[str] = strategies) -> list[pd.DataFrame]:
        return [own[n][field].assign(strategy=n) for n in names if field in own.get(n, {})]

    factors = joined(named("factors", dict.fromkeys(owners.values())), _FACTOR_COLUMNS)
    series = {"risk_free": market.risk_free, "benchmark": market.benchmark}
    return Result(
        **account_tables(plan.exchange, runs, times, brief),
        **desk_tables(plan.exchange, runs, times, brief),
        kappa=pd.DataFrame(
            kappa.ffill().to_numpy(int), market.dates[decided], pd.Index(list(records), dtype=str)
        ),
        records=long_table(records, "kappa", "return"),
        trusts=long_table(trusts, "part", "trust").dropna(ignore_index=True),
        attributions=joined(named("attributions", runs), LATER_TABLES["attributions"].columns),
        exposures=joined(named("exposures", runs), LATER_TABLES["exposures"].columns),
        shares=long_table(shares, "member", "weight"),
        market=pd.DataFrame(
            {name: values[earned] for name, values in series.items() if values is not None},
            market.dates[earned],
        ),
        observed=pd.DataFrame(
            market.observed[earned], market.dates[earned], market.observed_names.astype(str)
        ),
        forecasts=joined(named("forecasts"), ["date", "strategy", *COLUMNS[1:], "predictive"]),
        factors=factors.astype({"factor": str, "name": str}),
        assets=_text_attributes(market, times[-1]),
        control_returns=joined(named("control_returns"), CONTROL_COLUMNS),
        squares=joined((each.squares() for each in explanations), SQUARES_COLUMNS),
        importances=joined((each.importances() for each in explanations), IMPORTANCE_COLUMNS),
        repairs=repair_table(_in_order(plan.repairs, runs)),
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
            "factors_under": owners,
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


def _in_order(repairs: Iterable[Repair], names: Iterable[str]) -> list[Repair]:
    """The data's, and then by date and strategy, wherever and whenever each run was made."""
    places: dict[str | None, int] = {name: place for place, name in enumerate(names)}
    return sorted(
        repairs,
        key=lambda r: (r.date or "", places[r.strategy], *r[2:4]) if r.strategy in places else (),
    )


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
