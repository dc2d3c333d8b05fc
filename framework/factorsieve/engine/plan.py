"""Checks an experiment against its data before any work, and wires up the work that is shared."""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from factorsieve.arrays import Floats
from factorsieve.contracts.component import Component
from factorsieve.contracts.kinds import Forecaster, Generator, Schedule
from factorsieve.data.frequency import When
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Timeline
from factorsieve.data.universe import Universe
from factorsieve.engine.account import CASH, Account, Exchange, Positions
from factorsieve.engine.ensemble_run import EnsembleRun
from factorsieve.engine.strategy import BENCHMARK, Ensemble, Strategy, Window
from factorsieve.engine.strategy_run import StrategyRun
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import Repair, record_repair
from factorsieve.settings import Settings
from factorsieve.work.cache import Cache
from factorsieve.work.calls import Caller
from factorsieve.work.feeds import FactorFeed, ForecastFeed

Strategies = Mapping[str, Strategy | Ensemble]
_DRAWS, _MOST_DRAWS = 39, 1000


@dataclass
class ReplayRun:
    """A saved strategy, which takes again the positions that it took."""

    account: Account
    positions: Mapping[int, Positions]
    position_limit: int | None

    def decide(self, t: int) -> Positions:
        return self.positions.get(t, CASH)


Run = StrategyRun | EnsembleRun | ReplayRun


class Backtest(Settings):
    """The arguments of `backtest` that bear on its result, which documents them."""

    start: str | None = None
    end: str | None = None
    cost_bps: float = Field(default=0.0, ge=0)
    seed: NonNegativeInt = 0
    window: Window | None = None
    refit_every: PositiveInt | None = None
    universe: Universe | None = None
    missing_return: float = Field(default=0.0, ge=-1)
    batch_fits: bool | None = None
    controls: bool | int = False
    explain: bool = False

    def __init__(self, /, start: When | None = None, end: When | None = None, **rest: Any) -> None:
        dates = {"start": start, "end": end}
        super().__init__(**{k: v if v is None else str(v) for k, v in dates.items()}, **rest)

    @field_validator("controls", mode="before")
    @classmethod
    def _switch_or_count(cls, value: object) -> bool | int:
        if isinstance(value, bool | np.bool_):
            return bool(value)
        if isinstance(value, int | np.integer) and 0 <= value <= _MOST_DRAWS:
            return int(value)
        raise InputError(
            f"Give true, false, or a number of random rankings up to {_MOST_DRAWS:,}, "
            f"not {value!r}."
        )

    @property
    def draws(self) -> int:
        """The number of random rankings. The default lets a p-value be 2.5% or 5%."""
        return _DRAWS if self.controls is True else int(self.controls)


class Plan:
    """An experiment that is ready to run. `runs` has members before their ensembles."""

    def __init__(
        self,
        panel: Panel,
        strategies: Strategies,
        settings: Backtest,
        hooks: Any,
        cache: Cache | None = None,
        replays: Mapping[str, tuple[Mapping[int, Positions], int | None]] | None = None,
    ) -> None:
        if not isinstance(panel, Panel):
            raise InputError(f"Expected a Panel, not a {type(panel).__name__}. Use read_panel.")
        self.strategies = strategies
        self.settings = settings
        self.hooks = hooks
        self.cache = cache
        self.panel = panel if settings.end is None else panel.until(settings.end)
        self.market = self.panel._market
        self.decisions = self._decisions()
        self.exchange = Exchange(self.market, settings.missing_return)
        self.repairs: list[Repair] = list(self.market.repairs)
        self.runs: dict[str, Run] = {}
        self.feeds: dict[tuple[object, ...], FactorFeed] = {}
        cost = settings.cost_bps / 1e4
        for name, replay in (replays or {}).items():
            self.runs[name] = ReplayRun(Account(self.exchange, cost), *replay)
        order = _in_order(strategies, [*self.runs, BENCHMARK])
        self.names = [*self.runs, *strategies]
        for name in order:
            strategy, account = strategies[name], Account(self.exchange, cost)
            if isinstance(strategy, Strategy):
                self.runs[name] = self._strategy_run(name, strategy, account)
            else:
                self.runs[name] = self._ensemble_run(name, strategy, account)
        if self.market.benchmark is not None:
            self._require("benchmark", self.market.benchmark, self.decisions[0] + 1)

    def _decisions(self) -> range:
        market, start = self.market, self.settings.start
        earned = np.flatnonzero(market.earned)
        if not len(earned):
            raise InputError(f"end = {self.settings.end!r} is before the data's first return.")
        span = f"The returns run from {market.dates[earned[0]]:%F} to {market.dates[earned[-1]]:%F}"
        if start is None:
            first = earned[0] + 5 * market.frequency.per_year
        else:
            first = market.frequency.between(market.dates, start, None).start
        if first > earned[-1]:
            wanted = f"start = {start!r}" if start else "the default start, five years in,"
            raise InputError(f"{span}, so {wanted} leaves nothing to test. Set an earlier start.")
        listed = np.flatnonzero(np.diff(market.offsets))
        if first <= listed[0]:
            raise InputError(f"{span}, so start = {start!r} has no history before it. Start later.")
        return range(first - 1, listed[-1] + 1)

    def _strategy_run(self, name: str, strategy: Strategy, account: Account) -> StrategyRun:
        generator, settings = strategy.generator, self.settings
        per_year = self.market.frequency.per_year
        own = generator.default_schedule(per_year) if generator else Schedule(None, 1)
        window = strategy.window or settings.window or own.window
        timeline = Timeline(
            self.decisions,
            None if window == "expanding" else window,
            strategy.refit_every or settings.refit_every or own.refit_every,
            strategy.universe or settings.universe,
        )
        callers = {p.kind: self._caller(p, name, strategy.seed) for p in strategy.components}
        self._check(name, strategy, timeline, callers)
        factors = forecasts = None
        if generator:
            factors = self._factor_feed(generator, timeline, callers["generator"])
            if strategy.uses_forecasts:
                forecasts = self._forecast_feed(strategy.forecaster, factors, callers["forecaster"])
        return StrategyRun(strategy, self.panel, timeline, account, callers, factors, forecasts)

    def _factor_feed(self, generator: Generator, timeline: Timeline, caller: Caller) -> FactorFeed:
        key = repr(timeline), caller.seed, *_key(generator)
        if key in self.feeds:
            self.feeds[key].caller.strategies += caller.strategies
        else:
            built_in = type(generator).__module__.startswith("factorsieve_plugins.")
            batch = built_in if self.settings.batch_fits is None else self.settings.batch_fits
            self.feeds[key] = FactorFeed(
                generator, caller, self.cache, self.panel, timeline, batch, self.hooks
            )
        return self.feeds[key]

    def _forecast_feed(
        self, forecaster: Forecaster, factors: FactorFeed, caller: Caller
    ) -> ForecastFeed:
        for feed in factors.forecast_feeds:
            if _key(feed.forecaster) == _key(forecaster):
                feed.caller.strategies += caller.strategies
                return feed
        feed = ForecastFeed(forecaster, caller, self.cache, factors.timeline)
        factors.forecast_feeds.append(feed)
        return feed

    def _check(
        self, name: str, strategy: Strategy, timeline: Timeline, callers: dict[str, Caller]
    ) -> None:
        first = self.decisions[0]
        past = timeline.past(self.panel, first)
        self._require(
            "risk_free", self.market.risk_free, past._span[0] if len(past.dates) else first
        )
        if not len(past.assets):
            raise InputError(
                f"No asset passes the universe of {name!r} on {past.date:%F}, the first decision. "
                "Loosen its rules or start later."
            )
        for part in strategy.components:
            needed = getattr(part, "min_periods", 0)
            with callers[part.kind].on(past.date):
                if timeline.window and timeline.window < needed:
                    raise InputError(f"it needs a window of {needed}, not {timeline.window}.")
                if len(past.dates) < needed:
                    raise InputError(
                        f"too little history. It needs {needed} periods before the start and has "
                        f"{len(past.dates)}. Move start {needed - len(past.dates)} or more later."
                    )
                part.check(past)
        if timeline.window and len(past.dates) < timeline.window:
            with callers["allocator"].on(past.date):
                record_repair("the first windows are shorter than asked for, for lack of history")

    def _ensemble_run(self, name: str, ensemble: Ensemble, account: Account) -> EnsembleRun:
        if BENCHMARK in ensemble.members and self.market.benchmark is None:
            raise InputError(
                f"The ensemble {name!r} has the benchmark as a member, but the data has none. "
                "Give read_panel a benchmark."
            )
        members = {member: self.runs[member] for member in ensemble.members if member != BENCHMARK}
        limit = ensemble.max_positions
        if limit == "members":
            limits = [run.position_limit or 0 for run in members.values()]
            limit = max(limits) if limits and all(limits) else None
        caller = self._caller(ensemble.combiner, name)
        with caller.on(self.market.dates[self.decisions[0]]):
            ensemble.combiner.check(self.panel._cut(self.decisions[0], None, None))
        accounts = {member: run.account for member, run in members.items()}
        return EnsembleRun(ensemble, account, caller, accounts, limit)

    def _caller(self, component: Component, name: str, seed: int | None = None) -> Caller:
        return Caller(component, [name], self.settings.seed if seed is None else seed, self.repairs)

    def _require(self, what: str, series: Floats, first: int) -> None:
        missing = self.market.dates[first:][(np.isnan(series) & self.market.earned)[first:]]
        if len(missing):
            raise InputError(
                f"The {what} series lacks {len(missing)} of the periods that the run uses, from "
                f"{missing[0]:%F} to {missing[-1]:%F}. Extend it, or narrow start, end or window."
            )


def _key(component: Component) -> tuple[type, str]:
    return type(component), component.model_dump_json()


def _in_order(strategies: Strategies, given: list[str]) -> list[str]:
    if not isinstance(strategies, Mapping) or not strategies:
        raise InputError("Give the strategies as a dict by name, such as {'mine': Strategy()}.")
    members: dict[str, list[str]] = {}
    for name, strategy in strategies.items():
        if not isinstance(name, str) or not name.strip() or name in ("date", BENCHMARK):
            raise InputError(
                f"{name!r} cannot name a strategy. Use text but 'date' or 'benchmark'."
            )
        if not isinstance(strategy, Strategy | Ensemble):
            raise InputError(f"{name!r} must be a Strategy or an Ensemble, not {strategy!r}.")
        members[name] = [m for m in getattr(strategy, "members", ()) if m not in given]
        for member in members[name]:
            if member not in strategies:
                hint = suggest(member, [each for each in (*strategies, *given) if each != name])
                raise InputError(f"The ensemble {name!r} has the unknown member {member!r}. {hint}")
    try:
        return list(TopologicalSorter(members).static_order())
    except CycleError as error:
        raise InputError(f"An ensemble contains itself: {' > '.join(error.args[1])}.") from None
