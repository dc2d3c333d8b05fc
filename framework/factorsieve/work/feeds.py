"""Factors and forecasts by date, computed once for all the strategies that share them."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.answers import factors_of
from factorsieve.contracts.component import Component
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.kinds import Forecaster, Generator, Model
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Timeline
from factorsieve.work.cache import Cache
from factorsieve.work.calls import Caller
from factorsieve.work.keys import Identity, digest
from factorsieve.work.scorecard import Scorecard
from factorsieve.work.tasks import Done, Fitting, Forecasting


class Feed:
    """Gives out a component's work from an executor, the cache, or a call. Ask in date order."""

    def __init__(self, component: Component, caller: Caller, cache: Cache | None) -> None:
        self.caller = caller
        self.arrived: dict[int, Done] = {}
        self.wait: Callable[[], None] | None = None
        """Set where an executor does the work: returns once more of it has arrived."""
        self.component, self._cache, self.is_cached = component, cache, cache is not None

    @cached_property
    def maker(self) -> Identity | None:
        """What does the work, if there is a cache. A dispatcher may set a worker's."""
        return Identity(self.component) if self._cache else None

    @cached_property
    def identity(self) -> str | None:
        """None unless its work is cached."""
        return digest(self.maker.key, self.caller.seed) if self.maker and self.maker.key else None

    def cached(self, key: Callable[[], str]) -> Done | None:
        """Earlier work with that key."""
        found: Done | None = self._cache.get(key()) if self._cache and self.identity else None
        return found

    def keep(self, key: Callable[[], str], done: Done) -> Done:
        """Cache the work under that key, unless something else made it than the key describes."""
        if self._cache and self.maker and self.identity:
            here = done.maker is None
            if self.maker.still_holds() if here else done.maker == self.maker.key:
                self._cache.put(key(), done)
        return done

    def _take(
        self, t: int, date: pd.Timestamp, key: Callable[[], str], work: Callable[[], Done]
    ) -> Any:
        while self.wait and t not in self.arrived:
            self.wait()
        done = self.arrived.pop(t, None) or self.cached(key) or self.keep(key, work())
        self.caller.record(date, done.repairs)
        return done.value


class FactorFeed(Feed):
    """Refits a generator on schedule."""

    def __init__(
        self,
        generator: Generator,
        caller: Caller,
        cache: Cache | None,
        panel: Panel,
        timeline: Timeline,
        may_batch: bool,
        hooks: Any,
    ) -> None:
        super().__init__(generator, caller, cache)
        self.generator, self.panel, self.timeline, self.hooks = generator, panel, timeline, hooks
        self.chained = generator.warm_starts
        self.forecast_feeds: list[ForecastFeed] = []
        size, refits = generator.windows_per_batch if may_batch else 1, timeline.refits
        self.fittings = {
            refits[i]: Fitting(generator, caller, timeline, refits[i : i + size], size > 1)
            for i in range(0, len(refits), size)
        }
        self._models: dict[int, Model] = {}
        self.model: Model | None = None
        """The fit in force."""
        self._latest: tuple[int, Factors] | None = None

    def key(self, t: int) -> str:
        """Of the fitting that starts on date t."""
        return self._keys[t]

    @cached_property
    def _keys(self) -> dict[int, str]:
        keys, before, data = {}, "", self.panel._market.digests
        for t, fitting in self.fittings.items():
            seen = self.timeline.window, self.timeline.universe, [data[d] for d in fitting.dates]
            before = keys[t] = digest(self.identity, seen, fitting.batched, self.chained and before)
        return keys

    def at(self, t: int, past: Panel) -> Factors:
        """The factors on date t, from the latest fit."""
        if self._latest is None or self._latest[0] != t:
            old = self.model
            if t in self.timeline.refits:
                self._refit(t, past.date)
            factors = self.factors_of(self.model, past)
            self._latest = t, factors
            if old is not None and self.forecast_feeds and self.panel._market.earned[t]:
                # Last date's forecasts were of the old fit's factors.
                outcome = factors if old is self.model else self.factors_of(old, past)
                for feed in self.forecast_feeds:
                    feed.scorecard.settle(outcome.returns, outcome is not factors)
        return self._latest[1]

    def factors_of(self, model: Model | None, past: Panel) -> Factors:
        """A model's factors, with any fault laid at the generator's door."""
        with self.caller.on(past.date):
            return factors_of(model, past)

    def _refit(self, t: int, date: pd.Timestamp) -> None:
        if fitting := self.fittings.get(t):
            previous = self.model if self.chained else None
            models = self._take(t, date, lambda: self.key(t), lambda: fitting(self.panel, previous))
            self._models = dict(zip(fitting.dates, models, strict=True))
        self.model = self._models.pop(t)
        self.hooks.factorsieve_fit_done(
            strategies=tuple(self.caller.strategies), date=date, model=self.model
        )


class ForecastFeed(Feed):
    """Trains a forecaster at each refit of its factors."""

    def __init__(
        self, forecaster: Forecaster, caller: Caller, cache: Cache | None, timeline: Timeline
    ) -> None:
        super().__init__(forecaster, caller, cache)
        self.forecaster, self.timeline = forecaster, timeline
        self.scorecard = Scorecard(forecaster.predictive)
        self._block: Forecasting | None = None
        self._latest: tuple[int, Forecast] | None = None

    def key(self, block: Forecasting, date: pd.Timestamp, history: pd.DataFrame) -> str:
        """Of one forecast: by the very numbers that the forecaster is shown."""
        shown = [_content(table) for table in (block.refit_history, history)]
        return digest(self.identity, str(block.refit_date), str(date), shown)

    def at(self, t: int, date: pd.Timestamp, factors: Factors) -> Forecast:
        """The forecast made on date t."""
        if self._latest is None or self._latest[0] != t:
            history = factors.returns
            if self._block is None or t in self.timeline.refits:
                self._block = Forecasting(self.forecaster, self.caller, date, history)
            block = self._block
            forecast = self._take(
                t, date, lambda: self.key(block, date, history), lambda: block(date, history)
            )
            self._latest = t, self.scorecard.add(date, forecast, history)
        return self._latest[1].copy()


def _content(table: pd.DataFrame) -> str:
    values = hashlib.sha256(np.ascontiguousarray(table.to_numpy()).data)
    values.update(table.index.to_numpy("datetime64[s]").tobytes())
    return digest(values.hexdigest(), table.columns.tolist())
