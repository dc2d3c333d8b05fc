"""Strategies and their controls side by side on an executor.

Fits and forecasts are made first, once each. Each task then walks some strategies on them.
"""

import math
import pickle
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve.contracts.parameters import Contents
from factorsieve.contracts.registry import hooks
from factorsieve.data.panel import Panel
from factorsieve.data.universe import Universe
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.controls import controls_of
from factorsieve.engine.followers import Followers
from factorsieve.engine.plan import Plan, Strategies
from factorsieve.engine.run_cache import Keys
from factorsieve.engine.transcripts import Transcript, feeds_of, has_foreign_work, transcribe
from factorsieve.work.dispatch import Dispatcher, shared
from factorsieve.work.tasks import Done
from factorsieve.work.threads import one_blas_thread

_Work = Mapping[str, Sequence[Mapping[int, Done]]]
"""For each strategy, what each of its feeds gave, by date."""
_SMALLEST_TASK = 4


class Spread(NamedTuple):
    """What workers made."""

    transcripts: dict[str, Transcript]
    signed: bool
    """Whether all were made by the code, files and libraries that their keys describe."""


def spread(
    plan: Plan, known: Collection[str], executor: Executor, keys: Keys | None
) -> Spread | None:
    """The strategies that are not yet `known`, or None if too few can be sent for any to gain.

    The plan is left with the fits and forecasts that were made for them.
    """
    wanted = {name: run for name, run in plan.strategy_runs.items() if name not in known}
    runs = [
        (name, control)
        for name in _dealt(plan, [name for name in wanted if _travels(plan, name, executor)])
        for control in (None, *controls_of(wanted[name].steps.strategy, plan.settings.draws))
    ]
    if len(runs) < 2:
        return None
    feeds = {name: tuple(feeds_of(run)) for name, run in wanted.items()}
    firsts = {own: name for name, own in reversed(feeds.items())}
    strategies = {name: plan.strategies[name] for name in wanted if firsts[feeds[name]] == name}
    ahead = Plan(plan.panel, strategies, _for(strategies, plan.settings), hooks([]), plan.cache)
    made = _fits_and_forecasts(ahead, executor, plan.hooks.factorsieve_work_done)
    work = {name: made[firsts[own]] for name, own in feeds.items()}
    _hand_over(plan, work)
    source, futures = shared(executor, plan.panel), {}
    for part in _portions(runs, getattr(executor, "count", 2)):
        controls: dict[str, list[int]] = {name: [] for name, _ in part}
        for name, control in part:
            controls[name] += [] if control is None else [control]
        task = _Task(
            source,
            plan.panel._window,
            plan.panel._universe,
            {name: plan.strategies[name] for name in controls},
            plan.settings,
            controls,
            {name: work[name] for name in controls},
            signed=keys is not None,
        )
        futures[executor.submit(task)] = len(part)
    try:
        done = 0
        for future in as_completed(futures):
            future.result()
            done += futures[future]
            plan.hooks.factorsieve_work_done(task="runs on workers", done=done, total=len(runs))
    finally:
        for future in futures:
            future.cancel()
    pieces: dict[str, list[Transcript]] = {}
    signed = not has_foreign_work(ahead)
    for future in futures:
        for name, (piece, key) in future.result().items():
            pieces.setdefault(name, []).append(piece)
            signed &= bool(keys and key == keys.of(name))
    return Spread({name: _joined(own) for name, own in pieces.items()}, signed)


@dataclass(frozen=True)
class _Task:
    """Some strategies, each with some of its controls."""

    panel: Callable[[], Panel]
    window: int | None
    universe: Universe
    strategies: Strategies
    settings: Backtest
    controls: Mapping[str, Sequence[int]]
    work: _Work
    signed: bool

    def __call__(self) -> dict[str, tuple[Transcript, str | None]]:
        panel = self.panel()
        panel = panel._cut(panel._now, self.window, self.universe)
        plan = Plan(panel, self.strategies, _for(self.strategies, self.settings), hooks([]))
        keys = Keys(plan, self.strategies if self.signed else ())
        _hand_over(plan, self.work)
        followers = Followers(plan, self.strategies, self.controls)
        with closing(plan.walk()) as dates:
            for t in dates:
                followers.step(t)
        with one_blas_thread():
            return {
                name: (each, keys.of(name)) for name, each in transcribe(plan, followers).items()
            }


def _for(strategies: Strategies, settings: Backtest) -> Backtest:
    """A plan refuses `refit_every` if none of its strategies has a generator."""
    refits = any(getattr(each, "generator", None) for each in strategies.values())
    return settings if refits else settings.model_copy(update={"refit_every": None})


def _fits_and_forecasts(ahead: Plan, executor: Executor, report: Callable[..., object]) -> _Work:
    feeds = {name: feeds_of(run) for name, run in ahead.strategy_runs.items()}
    taken: dict[object, dict[int, Done]] = {}
    for feed in (feed for own in feeds.values() for feed in own):
        feed.taken = taken.setdefault(feed, {})
    runs = [ahead.strategy_runs[name] for name, own in feeds.items() if own]
    with one_blas_thread(), Dispatcher(executor, ahead.feeds.values()) as dispatcher:
        for done, t in enumerate(dates := ahead.decisions if runs else [], 1):
            for run in runs:
                if (now := run.calendar.decision_at.get(t)) is not None:
                    past = run.timeline.past(run.calendar.panel, now)
                    run.steps.forecast(now, past, run.steps.generate(now, past))
            dispatcher.wait(timeout=0)
            report(task="fits and forecasts", done=done, total=len(dates))
    return {name: [taken[feed] for feed in own] for name, own in feeds.items()}


def _hand_over(plan: Plan, work: _Work) -> None:
    for name, given in work.items():
        for feed, done in zip(feeds_of(plan.strategy_runs[name]), given, strict=True):
            feed.arrived = dict(done)


def _travels(plan: Plan, name: str, executor: Executor) -> bool:
    """Whether it can be sent. An executor that shares panels also takes a notebook's classes."""
    parts = plan.strategies[name], plan.settings
    if hasattr(executor, "share"):
        return Contents(parts).is_complete
    try:
        pickle.dumps(parts)
    except Exception:
        return False
    return True


def _dealt(plan: Plan, names: Sequence[str]) -> list[str]:
    """Those of one fit together, and shuffled, since a grid's slow variants come in streaks."""
    places = {feed: place for place, feed in enumerate(plan.feeds.values())}
    shuffled = [names[i] for i in np.random.default_rng(0).permutation(len(names))]
    feeds = {name: plan.strategy_runs[name].steps.factor_feed for name in names}
    return sorted(shuffled, key=lambda name: places[feed] if (feed := feeds[name]) else -1)


def _portions(
    runs: Sequence[tuple[str, int | None]], workers: int
) -> Iterator[Sequence[tuple[str, int | None]]]:
    """Large ones first, which share the most, and small ones last, so that all end together."""
    least = min(_SMALLEST_TASK, math.ceil(len(runs) / workers))
    while runs:
        size = max(least, math.ceil(len(runs) / (2 * workers)))
        yield runs[:size]
        runs = runs[size:]


def _joined(pieces: Sequence[Transcript]) -> Transcript:
    """One strategy's, with the controls that several tasks ran."""
    tables = [each.rows["control_returns"] for each in pieces if "control_returns" in each.rows]
    controls = {"control_returns": pd.concat(tables, ignore_index=True)} if tables else {}
    return pieces[0]._replace(rows=pieces[0].rows | controls)
