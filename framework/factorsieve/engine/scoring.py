"""`score`: walk forecasters through the dates with no portfolio, and rank them."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.kinds import Allocator
from factorsieve.contracts.registry import hooks, installed
from factorsieve.data.assembly import assemble_panel
from factorsieve.data.panel import Panel
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.loop import StrategyRun
from factorsieve.engine.plan import Plan
from factorsieve.engine.result_tables import describe
from factorsieve.engine.strategy import DEFAULTS, Ensemble, Strategy
from factorsieve.errors import InputError, located
from factorsieve.results.league import League, league_table
from factorsieve.results.long_tables import repair_table
from factorsieve.work.cache import Cache
from factorsieve.work.calls import Caller
from factorsieve.work.feeds import FactorFeed, ForecastFeed

_BASELINE = "scaled"
_SHARED = ("start", "end", "seed", "batch_fits")
_OWN = ("generator", "forecaster", "window", "refit_every", "rebalance_every", "universe", "seed")


def score(
    panel: Panel | pd.DataFrame,
    forecasters: Any = "pool",
    *,
    generator: Any = None,
    observers: Iterable[object] = (),
    cache: Cache | str | PathLike[str] | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> League:
    """Rank forecasters by their out-of-sample loss, beside the baseline `scaled`.

    Args:
        panel: The data, from `read_panel`; or factor returns in decimals, dates × factors.
        forecasters: A forecaster, its name or a mapping with `use`; a list of them; or a dict of
            them by name. A `Strategy` stands for its forecaster on its own factors, so the
            strategies of a backtest can be given as they are.
        generator: Makes the factors for all but strategies. By default `series`, or the default
            generator if the data has characteristics.
        observers: As for `backtest`.
        cache: As for `backtest`, with which it shares its work.
        executor: As for `backtest`.
        settings: Those of `backtest`, such as `start`. Those of trading have no effect.

    Raises:
        InputError: The data or the settings cannot work.
        PluginError: A plugin failed or broke its contract.
    """
    panel = _as_panel(panel) if isinstance(panel, pd.DataFrame) else panel
    if not isinstance(panel, Panel):
        raise InputError(f"Expected a Panel or a DataFrame, not a {type(panel).__name__}.")
    if generator is None:
        generator = "series" if panel.characteristic_names.empty else DEFAULTS["generator"]
    given = Backtest(**settings)
    kept = Backtest(**{k: getattr(given, k) for k in Backtest.model_fields if k in _SHARED + _OWN})
    relay = hooks([*installed().plugins, *observers])
    plan = Plan(panel, _strategies(panel, forecasters, generator), kept, relay, cache)
    described = describe(plan)
    relay.factorsieve_run_started(settings=described, dates=plan.market.dates[plan.decisions])
    entrants, decisions = _entrants(plan), set(plan.decisions)
    plan.runs.clear()  # so the walk only keeps time, and the workers busy
    with closing(plan.walk(executor)) as times:
        for t in times:
            for entrant in entrants.values():
                entrant.step(t)
            for name in plan.strategies if t in decisions else ():
                made = {"date": plan.market.dates[t], "kappa": None, "weights": _NOTHING}
                relay.factorsieve_decision_made(strategy=name, **made)

    tables = [each.table().assign(strategy=name) for name, each in entrants.items()]
    rows = pd.concat(tables, ignore_index=True)
    table = league_table(rows, "baseline", {name: each.label for name, each in entrants.items()})
    table["seconds"] = pd.Series({name: each.feed.seconds for name, each in entrants.items()})
    used = {name: {key: s[key] for key in _OWN} for name, s in described["strategies"].items()}
    shared = {key: value for key, value in described["backtest"].items() if key in _SHARED + _OWN}
    return League(table, rows, repair_table(plan.repairs), {"backtest": shared, "strategies": used})


_NOTHING = pd.Series(dtype=float)


class _NoPortfolio(Allocator):
    """Holds nothing. It stands in a plan, so that the plan checks and shares the forecasts."""

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        return _NOTHING


class _Entrant:
    """One forecaster, and the baseline on the same factors at the same levels."""

    def __init__(
        self, run: StrategyRun, source: FactorFeed, feed: ForecastFeed, label: str
    ) -> None:
        self.run, self.source, self.feed, self.label = run, source, feed, label
        self._baselines: dict[tuple[float, ...], ForecastFeed] = {}
        self._quantiles: list[Floats] = []

    def step(self, t: int) -> None:
        if (now := self.run.calendar.decision_at.get(t)) is None:
            return
        past = self.source.timeline.past(self.source.panel, now)
        factors = self.source.at(now, past)
        quantiles = self.feed.at(now, past, factors).quantiles
        if self.feed.forecaster.predictive:
            # Only a forecast tells which levels a forecaster gives.
            if (levels := tuple(quantiles.index)) not in self._baselines:
                self._baselines[levels] = _baseline(self.source, levels=levels)
            quantiles = self._baselines[levels].at(now, past, factors).quantiles
        self._quantiles.append(quantiles.to_numpy().ravel())

    def table(self) -> pd.DataFrame:
        predictive = self.feed.forecaster.predictive
        baseline = np.concatenate(self._quantiles) if predictive else np.nan
        return self.feed.scorecard.table().assign(baseline=baseline, predictive=predictive)


def _baseline(source: FactorFeed, **parameters: Any) -> ForecastFeed:
    scaled = installed().resolve("forecaster", _BASELINE)(**parameters)
    caller = Caller(scaled, [_BASELINE], source.caller.seed, source.caller.repairs)
    return source.forecast_feed(scaled, caller)


def _entrants(plan: Plan) -> dict[str, _Entrant]:
    """The user's forecasters, and the baseline on any factors that lack it."""
    entrants: dict[str, _Entrant] = {}
    for source in plan.feeds.values():
        runs = {n: run for n, run in plan.strategy_runs.items() if run.steps.factor_feed is source}
        label, first = installed().name_of(type(source.generator)), next(iter(runs))
        if any(each.label == label for each in entrants.values()):
            label += f" of {first}"
        feeds = {name: feed for name, run in runs.items() if (feed := run.steps.forecast_feed)}
        if (baseline := _baseline(source)) not in feeds.values():
            name = _BASELINE if len(plan.feeds) == 1 else f"{_BASELINE} on {label}"
            feeds[_unused(name, [*plan.strategies, *entrants])] = baseline
        entrants |= {name: _Entrant(runs[first], source, f, label) for name, f in feeds.items()}
    return entrants


def _strategies(panel: Panel, forecasters: Any, generator: Any) -> dict[str, Strategy]:
    named = dict(forecasters) if isinstance(forecasters, Mapping) else {}
    if not named or "use" in named:
        several, named = isinstance(forecasters, list | tuple), {}
        for each in forecasters if several else [forecasters]:
            strategy = each if isinstance(each, Strategy) else Strategy(forecaster=each)
            name = installed().name_of(type(strategy.forecaster)).rpartition(":")[2]
            named[_unused(name, named)] = each
    strategies, idle = {}, {"allocator": _NoPortfolio(), "selector": "all"}
    for name, each in named.items():
        if isinstance(each, Strategy):
            each = each.suited_to(panel)
            asked = each.uses_forecasts or "forecaster" in each.model_fields_set
            if asked and each.generator:
                strategies[name] = Strategy(**{key: getattr(each, key) for key in _OWN}, **idle)
        elif not isinstance(each, Ensemble):
            with located(f"{name!r}:"):
                strategies[name] = Strategy(generator=generator, forecaster=each, **idle)
    if not strategies:
        raise InputError("There is nothing to score. Name a forecaster, and a generator for it.")
    return strategies


def _unused(name: str, taken: Iterable[str]) -> str:
    names = set(taken)
    return next(
        n for n in (name, *(f"{name} {i + 2}" for i in range(len(names)))) if n not in names
    )


def _as_panel(returns: pd.DataFrame) -> Panel:
    is_numeric = all(pd.api.types.is_float_dtype(dtype) for dtype in returns.dtypes)
    if not isinstance(returns.index, pd.DatetimeIndex) or not is_numeric or returns.empty:
        raise InputError(
            "A table of factor returns needs dates as its index and numbers in every column. "
            "Give any other layout to read_panel."
        )
    values = returns.to_numpy(float)
    t, k = np.nonzero(~np.isnan(values))
    names = pd.Categorical(returns.columns.astype(str)[k])
    return assemble_panel(returns.index[t], names, values[t, k], kind="returns")
