"""Checks an experiment against its data before any work, and wires up the work that is shared."""

from collections import abc
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from graphlib import CycleError, TopologicalSorter
from os import PathLike
from typing import Any

import numpy as np

from factorsieve.arrays import Floats
from factorsieve.contracts.component import Component, components_in
from factorsieve.contracts.kinds import Generator, Schedule
from factorsieve.contracts.mandate import Mandate
from factorsieve.contracts.parameters import Contents
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Calendar, Every, Timeline
from factorsieve.data.universe import Universe
from factorsieve.engine.account import Account
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.desk_setup import ensemble_desk, strategy_desk
from factorsieve.engine.ensemble_run import EnsembleRun
from factorsieve.engine.exchange import Exchange
from factorsieve.engine.loop import Run, StrategyRun, walk_forward
from factorsieve.engine.steps import Steps
from factorsieve.engine.strategy import BENCHMARK, Ensemble, Strategy
from factorsieve.engine.tariff import Tariff
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import Repair, record_repair
from factorsieve.work.cache import Cache
from factorsieve.work.calls import Caller
from factorsieve.work.dispatch import Dispatcher
from factorsieve.work.feeds import FactorFeed
from factorsieve.work.threads import one_blas_thread

Strategies = Mapping[str, Strategy | Ensemble]
"""Strategies and ensembles by name."""


class Plan:
    """An experiment that is ready to run. `runs` has members before their ensembles."""

    _may_start_today = False
    """Whether the first decision may be on the data's last date, with no return to test it on."""

    def __init__(
        self,
        panel: Panel,
        strategies: Strategies,
        settings: Backtest,
        hooks: Any,
        cache: Cache | str | PathLike[str] | None = None,
    ) -> None:
        if not isinstance(panel, Panel):
            raise InputError(f"Expected a Panel, not a {type(panel).__name__}. Use read_panel.")
        self.settings, self.hooks = settings, hooks
        self.cache = cache if cache is None or isinstance(cache, Cache) else Cache(cache)
        self.strategies = _suited(strategies, panel)
        self.panel = panel if settings.end is None else panel.until(settings.end)
        self.market = self.panel._market
        self.times = self._times()
        """The data's dates that the run walks through, from the first decision on."""
        self.is_live = not panel._market.earned[self.times.stop :].any()
        """Whether the data has no return after the last of them."""
        rules = settings.missing_return, settings.write_off_months, settings.sell_on_exit
        self.exchange = Exchange(self.market, *rules)
        self.repairs: list[Repair] = list(self.market.repairs)
        self.tariff = self._tariff()
        self.runs: dict[str, Run] = {}
        self.strategy_runs: dict[str, StrategyRun] = {}
        self.ensemble_runs: dict[str, EnsembleRun] = {}
        self.feeds: dict[tuple[object, ...], FactorFeed] = {}
        self.calendars: dict[Every, Calendar] = {}
        self.idle_feeds: set[FactorFeed] = set()
        """Those that only replayed runs have, for which an executor need make nothing."""
        self._universes: dict[str, Universe | None] = {}
        self._mandates: dict[str, Mandate] = {}
        """Those of saved runs, whose own desks have none."""
        self._add_runs()
        if self.market.benchmark is not None:
            self._require("benchmark", self.market.benchmark, self.times[0] + 1)

    @property
    def names(self) -> list[str]:
        """The runs, in the order in which the user gave them."""
        return [*(name for name in self.runs if name not in self.strategies), *self.strategies]

    @property
    def decisions(self) -> list[int]:
        """The dates on which any strategy decides."""
        return sorted({t for calendar in self.calendars.values() for t in calendar.decision_at})

    def walk(self, executor: Executor | None = None) -> abc.Generator[int, None, None]:
        """Go through the dates, and yield each when it is done."""
        with ExitStack() as stack:
            stack.enter_context(one_blas_thread())
            if self.cache:
                stack.callback(self.cache.trim)
            feeds = [feed for feed in self.feeds.values() if feed not in self.idle_feeds]
            dispatcher = executor and stack.enter_context(Dispatcher(executor, feeds))
            for t in walk_forward(self.runs.values(), self.times):
                self._announce(t)
                if dispatcher:
                    dispatcher.wait(timeout=0)
                yield t

    def _announce(self, t: int) -> None:
        made = self.hooks.factorsieve_decision_made
        for name, run in self.runs.items() if made.get_hookimpls() else ():
            if (booking := run.desk.account.bookings[-1]).traded:
                kappa = run.decided.get(t - self.settings.delay) or None
                weights = self.exchange.labelled(booking.positions)
                made(strategy=name, date=self.market.dates[t], kappa=kappa, weights=weights)

    def _times(self) -> range:
        market, start = self.market, self.settings.start
        earned = np.flatnonzero(market.earned)
        if not len(earned):
            raise InputError(f"end = {self.settings.end!r} is before the data's first return.")
        span = f"The returns run from {market.dates[earned[0]]:%F} to {market.dates[earned[-1]]:%F}"
        if start is None:
            first = earned[0] + 5 * market.frequency.per_year
        else:
            first = market.frequency.between(market.dates, start, None).start
        if first > earned[-1] + self._may_start_today:
            wanted = f"start = {start!r}" if start else "the default start, five years in,"
            raise InputError(f"{span}, so {wanted} leaves nothing to test. Set an earlier start.")
        listed = np.flatnonzero(np.diff(market.offsets))
        if first <= listed[0]:
            raise InputError(f"{span}, so start = {start!r} has no history before it. Start later.")
        return range(first - 1, listed[-1] + 1)

    def _add_runs(self) -> None:
        for name in _in_order(self.strategies, [*self.runs, BENCHMARK]):
            if isinstance(strategy := self.strategies[name], Strategy):
                self.runs[name] = self.strategy_runs[name] = self._strategy_run(name, strategy)
            else:
                self.runs[name] = self.ensemble_runs[name] = self._ensemble_run(name, strategy)
        if self.settings.refit_every and not self.feeds:
            raise InputError(
                "refit_every counts periods between fits of a generator, and no strategy has one. "
                "To trade less often, set rebalance_every."
            )

    def _tariff(self) -> Tariff:
        model = self.settings.cost_model
        caller = Caller(model, list(map(str, self.strategies)), self.settings.seed, self.repairs)
        with caller.on(self.market.dates[self.times[0]]):
            _check_all(model, self.panel._cut(self.times[0], None, None))
        return Tariff(model, self.settings.capital, self.panel, caller)

    def _calendar(self, every: Every) -> Calendar:
        if every not in self.calendars:
            self.calendars[every] = Calendar(self.panel, every, self.times)
        return self.calendars[every]

    def _strategy_run(self, name: str, strategy: Strategy) -> StrategyRun:
        generator, settings = strategy.generator, self.settings
        calendar = self._calendar(strategy.rebalance_every or settings.rebalance_every)
        timeline = self._timeline(strategy, calendar)
        callers = {p.kind: self._caller(p, name, strategy.seed) for p in strategy.components}
        self._check(name, strategy, calendar, timeline, callers)
        factors = forecasts = None
        if generator:
            factors = self._factor_feed(generator, calendar.panel, timeline, callers["generator"])
            if strategy.uses_forecasts:
                forecasts = factors.forecast_feed(strategy.forecaster, callers["forecaster"])
        steps = Steps(
            strategy, self.exchange.on(calendar.panel._market), callers, factors, forecasts
        )
        caller = callers.get("trader", callers["allocator"])
        past = timeline.past(calendar.panel, timeline.decisions[0])
        with caller.on(past.date):
            desk = strategy_desk(strategy, Account(self.exchange, self.tariff), caller)
            desk.mandate.check(past)
        self._universes[name] = timeline.universe
        return StrategyRun(steps, desk, calendar, timeline, settings.delay)

    def _timeline(self, strategy: Strategy, calendar: Calendar) -> Timeline:
        """Users count the data's periods, and a timeline those between decisions."""
        generator, settings = strategy.generator, self.settings
        per_year = calendar.panel.frequency.per_year
        own = generator.default_schedule(per_year) if generator else Schedule(None, 1)
        window = strategy.window or settings.window or self.panel._window
        refit_every = strategy.refit_every or settings.refit_every
        return Timeline(
            calendar.decisions,
            None if window == "expanding" else calendar.periods(window) if window else own.window,
            calendar.periods(refit_every) if refit_every else own.refit_every,
            strategy.universe or settings.universe or self.panel._universe,
        )

    def _factor_feed(
        self, generator: Generator, panel: Panel, timeline: Timeline, caller: Caller
    ) -> FactorFeed:
        key = id(panel), repr(timeline), caller.seed, Contents(generator).sharing_key
        if key in self.feeds:
            self.feeds[key].caller.strategies += caller.strategies
        else:
            asked = self.settings.batch_fits
            batch = generator.independent_windows if asked is None else asked
            self.feeds[key] = FactorFeed(
                generator, caller, self.cache, panel, timeline, batch, self.hooks
            )
        return self.feeds[key]

    def _check(
        self,
        name: str,
        strategy: Strategy,
        calendar: Calendar,
        timeline: Timeline,
        callers: dict[str, Caller],
    ) -> None:
        past = timeline.past(calendar.panel, timeline.decisions[0])
        first = past.fine._span[0] if len(past.fine.dates) else self.times[0]
        self._require("risk_free", self.market.risk_free, first)
        if not len(past.assets):
            raise InputError(
                f"No asset passes the universe of {name!r} on {past.date:%F}, the first decision. "
                "Loosen its rules or start later."
            )
        unit = (
            f" A period is the time between decisions: {calendar.spacing:.3g} of the data's dates."
        ) * (calendar.spacing != 1)
        for part in strategy.components:
            needed = max(getattr(each, "min_periods", 0) for each in components_in(part))
            with callers[part.kind].on(past.date):
                if timeline.window and timeline.window < needed:
                    raise InputError(f"it needs a window of {needed}, not {timeline.window}.{unit}")
                if (short := needed - len(past.dates)) > 0:
                    raise InputError(
                        f"too little history. It needs {needed} periods before the start and has "
                        f"{len(past.dates)}. Move start {short} or more later.{unit}"
                    )
                _check_all(part, past)
        if timeline.window and len(past.dates) < timeline.window:
            with callers["allocator"].on(past.date):
                record_repair("the first windows are shorter than asked for, for lack of history")

    def _ensemble_run(self, name: str, ensemble: Ensemble) -> EnsembleRun:
        if BENCHMARK in ensemble.members and self.market.benchmark is None:
            raise InputError(
                f"The ensemble {name!r} has the benchmark as a member, but the data has none. "
                "Give read_panel a benchmark."
            )
        members = {member: self.runs[member] for member in ensemble.members if member != BENCHMARK}
        callers = {part.kind: self._caller(part, name) for part in ensemble.components}
        for part in ensemble.components:
            with callers[part.kind].on(self.market.dates[self.times[0]]):
                _check_all(part, self.panel._cut(self.times[0], None, None))
        caller = callers["combiner"]
        account = Account(self.exchange, self.tariff)
        universes = [self._universes.get(member) for member in members]
        alike = universes and universes.count(universes[0]) == len(universes)
        universe = self._universes[name] = universes[0] if alike else self.settings.universe
        mandates = [self._mandates.get(each, run.desk.mandate) for each, run in members.items()]
        with caller.on(self.market.dates[self.times[0]]):
            desk = ensemble_desk(ensemble, mandates, account, callers.get("trader", caller))
            desk.mandate.check(self.panel._cut(self.times[0], None, universe))
        calendars = [run.calendar for run in members.values()] or [self._calendar(1)]
        busiest = max(calendars, key=lambda calendar: len(calendar.decisions))
        return EnsembleRun(ensemble, desk, caller, members, busiest, universe, self.settings.delay)

    def _caller(self, component: Component, name: str, seed: int | None = None) -> Caller:
        return Caller(component, [name], self.settings.seed if seed is None else seed, self.repairs)

    def _require(self, what: str, series: Floats, first: int) -> None:
        missing = self.market.dates[first:][(np.isnan(series) & self.market.earned)[first:]]
        if len(missing):
            raise InputError(
                f"The {what} series lacks {len(missing)} of the periods that the run uses, from "
                f"{missing[0]:%F} to {missing[-1]:%F}. Extend it, or narrow start, end or window."
            )


def _check_all(component: Component, past: Panel) -> None:
    for part in components_in(component):
        part.check(past)


def _suited(strategies: Strategies, panel: Panel) -> Strategies:
    if not isinstance(strategies, Mapping) or not strategies:
        raise InputError("Give the strategies as a dict by name, such as {'mine': Strategy()}.")
    return {
        name: each.suited_to(panel) if isinstance(each, Strategy) else each
        for name, each in strategies.items()
    }


def _in_order(strategies: Strategies, given: list[str]) -> list[str]:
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
