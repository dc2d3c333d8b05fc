"""Factors and forecasts by date, computed once for all the strategies that share them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from factorsieve.calls import Caller
from factorsieve.contracts import Forecaster, Generator, Model, Predictor
from factorsieve.errors import PluginError
from factorsieve.factors import Factors
from factorsieve.forecast import Forecast, checked_forecast
from factorsieve.panel import Panel
from factorsieve.universe import Universe


@dataclass(frozen=True)
class Timeline:
    """A strategy's decision dates, as positions in the calendar, and what it sees on each."""

    panel: Panel
    decisions: range
    window: int | None
    refit_every: int
    universe: Universe | None

    def past(self, t: int) -> Panel:
        """The one place where history is cut."""
        return self.panel._cut(t, self.window, self.universe)

    @property
    def refits(self) -> range:
        """The dates of the fits, anchored at the first decision."""
        return self.decisions[:: self.refit_every]


class FactorFeed:
    """Refits a generator on schedule. Dates must be asked for in order."""

    def __init__(
        self, generator: Generator, timeline: Timeline, caller: Caller, batched: bool, hooks: Any
    ) -> None:
        self.generator = generator
        self.timeline = timeline
        self.caller = caller
        self.hooks = hooks
        self._batch = generator.windows_per_batch if batched else 1
        self._fitted: dict[int, Model] = {}
        self._model: Model | None = None
        self._latest: tuple[int, Factors] | None = None

    def at(self, t: int, past: Panel) -> Factors:
        """The factors on date t, from the latest fit."""
        if self._latest is None or self._latest[0] != t:
            if t in self.timeline.refits:
                self._model = self._refit(t, past)
                self.hooks.factorsieve_fit_done(
                    strategies=tuple(self.caller.strategies), date=past.date, model=self._model
                )
            with self.caller.on(past.date):
                self._latest = t, factors_of(self._model, past)
        return self._latest[1]

    def _refit(self, t: int, past: Panel) -> Model:
        with self.caller.on(past.date):
            if self._batch == 1:
                previous = self._model if self.generator.windows_per_batch == 1 else None
                return self.generator.fit(past, previous, self.caller.rng(past.date))
            if t not in self._fitted:
                refits = self.timeline.refits
                dates = refits[refits.index(t) :][: self._batch]
                pasts = [self.timeline.past(each) for each in dates]
                models = self.generator.fit_many(pasts, [self.caller.rng(p.date) for p in pasts])
                self._fitted = dict(zip(dates, models, strict=True))
            return self._fitted.pop(t)


def factors_of(model: Model | None, past: Panel) -> Factors:
    """A model's factors on the panel's date, once they are known to keep the contract."""
    if model is None or not hasattr(model, "factors"):
        raise PluginError(f"fit must return a model with a method factors(panel), not {model!r}.")
    factors: object = model.factors(past)
    if not isinstance(factors, Factors):
        raise PluginError(f"factors must return factorsieve.Factors, not {type(factors).__name__}.")
    dates = factors.dates
    if not isinstance(dates, pd.DatetimeIndex) or not dates.is_monotonic_increasing:
        raise PluginError("the factor returns must be indexed by date, oldest first.")
    if dates[-1] > past.date:
        raise PluginError(f"the factor returns reach {dates[-1]:%F}, which is in the future.")
    return factors


class ForecastFeed:
    """Trains a forecaster at each refit of its factors. Dates must be asked for in order."""

    def __init__(self, forecaster: Forecaster, timeline: Timeline, caller: Caller) -> None:
        self.forecaster = forecaster
        self.timeline = timeline
        self.caller = caller
        self._predictor: Predictor = forecaster
        self._latest: tuple[int, Forecast] | None = None

    def at(self, t: int, date: pd.Timestamp, factors: Factors) -> Forecast:
        """The forecast made on date t."""
        if self._latest is None or self._latest[0] != t:
            with self.caller.on(date):
                if t in self.timeline.refits:
                    self._predictor = self.forecaster.train(factors.returns, self.caller.rng(date))
                answer = self._predictor.forecast(factors.returns, self.caller.rng(date))
                self._latest = t, checked_forecast(answer, factors.names)
        return self._latest[1].copy()
