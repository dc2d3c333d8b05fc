"""Factors and forecasts by date, computed once for all the strategies that share them."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from factorsieve.contracts.answers import factors_of
from factorsieve.contracts.component import Component
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.forecaster import Forecaster
from factorsieve.contracts.kinds import Generator, Model
from factorsieve.contracts.parameters import Contents
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Timeline
from factorsieve.work.cache import Cache
from factorsieve.work.calls import Caller
from factorsieve.work.keys import Identity, digest
from factorsieve.work.scorecard import Scorecard
from factorsieve.work.shown import Histories, Shown, covariates_for
from factorsieve.work.tasks import Done, Fitting, Forecasting


class Feed:
    """Gives out a component's work from an executor, the cache, or a call. Ask in date order."""

    def __init__(self, component: Component, caller: Caller, cache: Cache | None) -> None:
        self.caller = caller
        self.arrived: dict[int, Done] = {}
        self.taken: dict[int, Done] | None = None
        """If set, it gains all the work that is given out."""
        self.is_foreign = False
        """Whether some of its work came from other code, files or hardware than its keys say."""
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

    def cached(self, key: str) -> Done | None:
        """Earlier work with that key."""
        found: Done | None = self._cache.get(key) if self._cache and self.identity else None
        return found

    def keep(self, key: str, done: Done) -> Done:
        """Cache the work under that key, unless something else made it than the key describes."""
        if self._cache and self.maker and self.identity:
            here = done.maker is None
            if self.maker.still_holds() if here else done.maker == self.maker.key:
                self._cache.put(key, done)
            else:
                self.is_foreign = True
        return done

    def _take(self, t: int, date: pd.Timestamp, here: Callable[[], Done]) -> Done:
        while self.wait and t not in self.arrived:
            self.wait()
        done = self.arrived.pop(t, None) or here()
        self.caller.record(date, done.repairs)
        if self.taken is not None:
            self.taken[t] = done
        return done


class FactorFeed(Feed):
    """Refits a generator on schedule."""

    CARRIED = ("model",)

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
        self._histories = Histories()
        size, refits = generator.windows_per_batch if may_batch else 1, timeline.refits
        self.fittings = {
            refits[i]: Fitting(generator, caller, timeline, refits[i : i + size], size > 1)
            for i in range(0, len(refits), size)
        }
        self._models: dict[int, Model] = {}
        self.model: Model | None = None
        """The fit in force."""
        self.ahead: dict[int, Done] = {}
        """Factors that a dispatcher has worked out for the forecasters, before their date."""
        self._latest: tuple[int, Factors] | None = None

    def forecast_feed(self, forecaster: Forecaster, caller: Caller) -> "ForecastFeed":
        """That forecaster on these factors. Equal forecasters, and equal members, share one."""
        members = [
            self.forecast_feed(
                each, Caller(each, [*caller.strategies], caller.seed, caller.repairs)
            )
            for each in forecaster.builds_on
        ]
        for feed in self.forecast_feeds:
            if Contents(feed.forecaster).sharing_key == Contents(forecaster).sharing_key:
                known = feed.caller.strategies
                known += [name for name in caller.strategies if name not in known]
                return feed
        caller.seed *= forecaster.seeded
        feed = ForecastFeed(
            forecaster, caller, self._cache, self.timeline, members, self._histories
        )
        self.forecast_feeds.append(feed)
        return feed

    def key(self, t: int) -> str:
        """Of the fitting that starts on date t."""
        return self._keys[t] if self.identity else ""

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
            if made := self.ahead.pop(t, None):
                self.caller.record(past.date, made.repairs)
            factors = made.value if made else self.factors_of(self.model, past)
            self._latest = t, factors
            if old is not None and self.forecast_feeds and self.panel._market.earned[t]:
                # Last date's forecasts were of the old fit's factors.
                with self.caller.collecting(past.date):  # repairs here bear on no decision
                    outcome = factors if old is self.model else factors_of(old, past)
                returns = outcome.returns
                for feed in self.forecast_feeds:
                    feed.scorecard.settle(returns, outcome is not factors)
        return self._latest[1]

    def skip_to(self, t: int) -> None:
        """Start on date t with `model` already set. What is left of a batch is fitted anew."""
        for fitting in list(self.fittings.values()):
            if fitting.dates[0] < t <= fitting.dates[-1]:
                rest = fitting.dates[bisect_left(fitting.dates, t) :]
                self.fittings[rest[0]] = fitting._replace(dates=rest)

    def factors_of(self, model: Model | None, past: Panel) -> Factors:
        """A model's factors, with any fault laid at the generator's door."""
        with self.caller.on(past.date):
            return factors_of(model, past)

    def _refit(self, t: int, date: pd.Timestamp) -> None:
        if fitting := self.fittings.get(t):
            previous = self.model if self.chained else None
            key = self.key(t)
            done = self._take(
                t, date, lambda: self.cached(key) or self.keep(key, fitting(self.panel, previous))
            )
            self._models = dict(zip(fitting.dates, done.value, strict=True))
        self.model = self._models.pop(t)
        self.hooks.factorsieve_fit_done(
            strategies=tuple(self.caller.strategies), date=date, model=self.model
        )


class ForecastFeed(Feed):
    """Trains a forecaster at each refit of its factors, and keeps its record."""

    CARRIED = "scorecard", "_block"

    def __init__(
        self,
        forecaster: Forecaster,
        caller: Caller,
        cache: Cache | None,
        timeline: Timeline,
        members: Sequence["ForecastFeed"],
        histories: Histories,
    ) -> None:
        super().__init__(forecaster, caller, cache)
        self.forecaster, self.timeline, self.members = forecaster, timeline, members
        self.needs = forecaster.needs
        self.scorecard = Scorecard(forecaster.predictive)
        self._histories, self._seconds = histories, 0.0
        self._block: Forecasting | None = None
        self._latest: tuple[int, Forecast] | None = None

    @property
    def can_run_ahead(self) -> bool:
        """Whether its forecasts need nothing that only the loop knows."""
        return self.needs <= {"covariates"}

    @property
    def seconds(self) -> float:
        """How long its forecasts and its members' took, when they were first made."""
        return self._seconds + sum(member.seconds for member in self.members)

    def shown(self, past: Panel, factors: Factors, members: Sequence[Forecast] = ()) -> Shown:
        """The history, and the extras that the forecaster asks for."""
        history = self._histories.of(factors)
        extras: dict[str, object] = {"record": self.scorecard.record(), "members": members}
        if "covariates" in self.needs:
            extras["covariates"] = covariates_for(history, past)
        return Shown(past.date, history, {k: v for k, v in extras.items() if k in self.needs})

    def block(self, t: int, shown: Shown, block: Forecasting | None) -> Forecasting:
        """The training in force on date t: `block`, unless the factors have changed."""
        same = block and block.refit.history.columns.equals(shown.history.columns)
        if block and same and t not in self.timeline.refits:
            return block
        trains = type(self.forecaster).train is not Forecaster.train
        key = self._histories.digest(shown) if trains and self.identity else ""
        return Forecasting(self.forecaster, self.caller, shown, key)

    def key(self, block: Forecasting, shown: Shown) -> str:
        """Of one forecast: by the very numbers that the forecaster is shown."""
        return (
            digest(self.identity, block.key, self._histories.digest(shown)) if self.identity else ""
        )

    def at(self, t: int, past: Panel, factors: Factors) -> Forecast:
        """The forecast made on date t."""
        return self._shared_at(t, past, factors).copy()

    def _shared_at(self, t: int, past: Panel, factors: Factors) -> Forecast:
        if self._latest is None or self._latest[0] != t:
            members = [member._shared_at(t, past, factors) for member in self.members]
            done = self._take(t, past.date, lambda: self._made(t, past, factors, members))
            self._seconds += done.seconds
            issued = [member.scorecard.issued[-1] for member in self.members]
            history = self._histories.of(factors)
            self._latest = t, self.scorecard.add(past.date, done.value, history, issued)
        return self._latest[1]

    def _made(self, t: int, past: Panel, factors: Factors, members: Sequence[Forecast]) -> Done:
        shown = self.shown(past, factors, members)
        block = self._block = self.block(t, shown, self._block)
        key = self.key(block, shown)
        return self.cached(key) or self.keep(key, block(shown))
