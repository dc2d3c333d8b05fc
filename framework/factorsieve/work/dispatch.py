"""Keeps an executor busy with fits and forecasts, ahead of the loop that consumes them."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from itertools import groupby
from typing import Any

from factorsieve.contracts.answers import factors_of
from factorsieve.contracts.component import Component
from factorsieve.contracts.kinds import Model
from factorsieve.contracts.parameters import Contents
from factorsieve.data.panel import Panel
from factorsieve.work.feeds import FactorFeed, ForecastFeed
from factorsieve.work.keys import Identity
from factorsieve.work.shown import Parcel, Shown
from factorsieve.work.tasks import Done, Fitting, fit_remotely, forecast_remotely

_NUMBERS_AHEAD = 50_000_000


def shared(executor: Executor, panel: Panel) -> Callable[[], Panel]:
    """A function that gives a task the panel.

    An executor with a method `share(panel)` that returns such a function sends the panel to each
    worker once. Any other gets it with every task.
    """
    share = getattr(executor, "share", None)
    source: Callable[[], Panel] = share(panel) if share else partial(_same, panel)
    return source


def submitter(executor: Executor, components: Iterable[Component]) -> Callable[..., Future[Any]]:
    """What submits a task of these components: `submit_to_gpu`, if one of them can use a GPU and
    the executor has such a method."""
    parts = [part for each in components for part in Contents(each).of_type(Component)]
    to_gpu = any(part.uses_gpu for part in parts) and getattr(executor, "submit_to_gpu", None)
    return to_gpu or executor.submit


def _same(panel: Panel) -> Panel:
    return panel


class Dispatcher:
    """Submits each piece of work as soon as what it needs has arrived, unless it is cached.

    An executor whose `is_remote` is true has its work cached under its workers' libraries and
    hardware, and not this machine's. What a worker of another sort does is never cached.
    """

    def __init__(self, executor: Executor, feeds: Iterable[FactorFeed]) -> None:
        self.executor = executor
        self._pending: dict[Future[Any], Callable[[Any], None]] = {}
        self._panels: dict[int, Callable[[], Panel]] = {}
        self._feeds = list(feeds)

    def __enter__(self) -> "Dispatcher":
        for feed in self._feeds:
            for each in (feed, *(f for f in feed.forecast_feeds if f.can_run_ahead)):
                each.wait = self.wait
                if each.is_cached and getattr(self.executor, "is_remote", False):
                    each.maker = submitter(self.executor, [each.component])(
                        Identity, each.component
                    ).result()
            for fitting in list(feed.fittings.values())[: 1 if feed.chained else None]:
                self._fit(feed, fitting, None)
        return self

    def __exit__(self, *error: object) -> None:
        for future in self._pending:
            future.cancel()

    def wait(self, timeout: float | None = None) -> None:
        """Take in the work that has finished, and submit what was waiting for it."""
        finished = wait(self._pending, timeout, FIRST_COMPLETED).done
        for future in [future for future in self._pending if future in finished]:
            self._pending.pop(future)(future.result())

    def _fit(self, feed: FactorFeed, fitting: Fitting, previous: Model | None) -> None:
        key = feed.key(fitting.dates[0])
        if done := feed.cached(key):
            future: Future[Done] = Future()
            future.set_result(done)
            self._pending[future] = partial(self._fitted, feed, fitting)
        else:
            if (panel := self._panels.get(id(feed.panel))) is None:
                panel = self._panels[id(feed.panel)] = shared(self.executor, feed.panel)
            signed = bool(feed.identity)
            future = submitter(self.executor, [feed.generator])(
                fit_remotely, fitting, panel, previous, signed
            )
            self._pending[future] = lambda done: self._fitted(feed, fitting, feed.keep(key, done))

    def _fitted(self, feed: FactorFeed, fitting: Fitting, done: Done) -> None:
        feed.arrived[fitting.dates[0]] = done
        timeline = feed.timeline
        if feed.chained and (
            following := feed.fittings.get(fitting.dates[-1] + timeline.refit_every)
        ):
            self._fit(feed, following, done.value[-1])
        followers = [each for each in feed.forecast_feeds if each.wait]
        for refit, model in zip(fitting.dates, done.value, strict=True) if followers else ():
            dates: dict[ForecastFeed, dict[int, Shown]] = {each: {} for each in followers}
            for t in range(refit, min(refit + timeline.refit_every, timeline.decisions.stop)):
                past = timeline.past(feed.panel, t)
                with feed.caller.collecting(past.date) as repairs:  # the loop will record them
                    factors = factors_of(model, past)
                # Factors may hold on to the assets' returns, so only so many wait for the loop.
                size = len(past.dates) * (len(past.assets) + len(factors.names))
                if size * len(feed.ahead) < _NUMBERS_AHEAD:
                    feed.ahead[t] = Done(factors, repairs)
                for each in followers:
                    dates[each][t] = each.shown(past, factors)
            for each in followers:
                self._forecast(each, dates[each])

    def _forecast(self, feed: ForecastFeed, dates: dict[int, Shown]) -> None:
        block, missing = None, []
        for t, shown in dates.items():
            block = feed.block(t, shown, block)
            key = feed.key(block, shown)
            if done := feed.cached(key):
                feed.arrived[t] = done
            else:
                missing.append((block, t, key))
        for _, group in groupby(missing, lambda each: id(each[0])):
            blocks, times, keys = zip(*group, strict=True)
            parcel, signed = Parcel([dates[t] for t in times]), bool(feed.identity)
            future = submitter(self.executor, [feed.forecaster])(
                forecast_remotely, blocks[0], parcel, signed
            )
            self._pending[future] = partial(_arrive, feed, times, keys)


def _arrive(
    feed: ForecastFeed, times: Sequence[int], keys: Sequence[str], results: list[Done]
) -> None:
    for t, key, done in zip(times, keys, results, strict=True):
        feed.arrived[t] = feed.keep(key, done)
