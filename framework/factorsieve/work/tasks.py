"""The units of work that are cached and handed to an executor: fits and blocks of forecasts."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from factorsieve.contracts.forecast import checked_forecast
from factorsieve.contracts.forecaster import Forecaster, handing
from factorsieve.contracts.kinds import Generator, Model
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Timeline
from factorsieve.work.calls import Caller
from factorsieve.work.keys import Identity
from factorsieve.work.shown import Parcel, Shown
from factorsieve.work.threads import one_blas_thread


class Done(NamedTuple):
    """What some work gave, and the repairs that it made as (message, times)."""

    value: Any
    repairs: list[tuple[str, int]]
    maker: str | None = None
    """The key of the worker's `Identity`, or "" if it has none. None unless a worker did it."""
    seconds: float = 0.0
    """How long a forecast took, with any training."""


class Fitting(NamedTuple):
    """One fit, or one batch of them."""

    generator: Generator
    caller: Caller
    timeline: Timeline
    dates: range
    batched: bool

    def __call__(self, panel: Panel, previous: Model | None) -> Done:
        pasts = [self.timeline.past(panel, t) for t in self.dates]
        rngs = [self.caller.rng(past.date) for past in pasts]
        with self.caller.collecting(pasts[0].date) as repairs:
            if not self.batched:
                return Done([self.generator.fit(pasts[0], previous, rngs[0])], repairs)
            models = self.generator.fit_many(pasts, rngs)
            return Done([model for model, _ in zip(models, pasts, strict=True)], repairs)


@dataclass
class Forecasting:
    """The forecasts from one refit of the factors to the next. It trains when first needed."""

    forecaster: Forecaster
    caller: Caller
    refit: Shown
    key: str = ""
    """Of what training is shown, if that bears on the forecasts and they are cached."""
    _trained: Done | None = None

    def __call__(self, shown: Shown) -> Done:
        self._trained = trained = self._trained or self._call(self.forecaster.train, self.refit)
        with self.caller.collecting(shown.date):
            method = trained.value.forecast
        done = self._call(method, shown, checked=True)
        if shown.date != self.refit.date:
            return done
        return Done(
            done.value, trained.repairs + done.repairs, None, trained.seconds + done.seconds
        )

    def _call(self, method: Callable[..., Any], shown: Shown, checked: bool = False) -> Done:
        history, extras = shown.arguments()
        with self.caller.collecting(shown.date) as repairs:
            rng, start = self.caller.rng(shown.date), time.perf_counter()
            answer = handing(method, history, rng, extras)
            seconds = time.perf_counter() - start
            answer = checked_forecast(answer, shown.history.columns) if checked else answer
        return Done(answer, repairs, None, seconds)


def fit_remotely(
    fitting: Fitting, panel: Callable[[], Panel], previous: Model | None, signed: bool
) -> Done:
    """A task for a worker."""
    maker = Identity(fitting.generator) if signed else None
    with one_blas_thread():
        return fitting(panel(), previous)._replace(maker=_signature(maker))


def forecast_remotely(forecasting: Forecasting, dates: Parcel, signed: bool) -> list[Done]:
    """A task for a worker."""
    forecasting = replace(forecasting)
    maker = Identity(forecasting.forecaster) if signed else None
    with one_blas_thread():
        results = [forecasting(shown) for shown in dates]
    signature = _signature(maker)
    return [done._replace(maker=signature) for done in results]


def _signature(maker: Identity | None) -> str:
    return maker.key if maker and maker.key and maker.still_holds() else ""
