"""The units of work that are cached and handed to an executor: fits and blocks of forecasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from factorsieve.contracts.forecast import checked_forecast
from factorsieve.contracts.kinds import Forecaster, Generator, Model, Predictor
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Timeline
from factorsieve.work.calls import Caller
from factorsieve.work.keys import Identity
from factorsieve.work.threads import one_blas_thread


class Done(NamedTuple):
    """What some work gave, and the repairs that it made as (message, times)."""

    value: Any
    repairs: list[tuple[str, int]]
    maker: str | None = None
    """The key of the worker's `Identity`, or "" if it has none. None unless a worker did it."""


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
    refit_date: pd.Timestamp
    refit_history: pd.DataFrame
    _trained: Done | None = None

    def __call__(self, date: pd.Timestamp, history: pd.DataFrame) -> Done:
        if self._trained is None:
            with self.caller.collecting(self.refit_date) as repairs:
                rng = self.caller.rng(self.refit_date)
                predictor = self.forecaster.train(with_frequency(self.refit_history), rng)
                self._trained = Done(predictor, repairs)
        trained: Predictor = self._trained.value
        with self.caller.collecting(date) as repairs:
            if date == self.refit_date:
                repairs += self._trained.repairs
            answer = trained.forecast(with_frequency(history), self.caller.rng(date))
            return Done(checked_forecast(answer, history.columns), repairs)


def with_frequency(history: pd.DataFrame) -> pd.DataFrame:
    """A copy whose index has its `freq`, for time-series libraries, if the dates are regular."""
    copy = history.copy(deep=False)
    copy.index = pd.DatetimeIndex(history.index, freq="infer")
    return copy


def fit_remotely(
    fitting: Fitting, panel: Callable[[], Panel], previous: Model | None, signed: bool
) -> Done:
    """A task for a worker."""
    maker = Identity(fitting.generator) if signed else None
    with one_blas_thread():
        return fitting(panel(), previous)._replace(maker=_signature(maker))


def forecast_remotely(
    forecasting: Forecasting, histories: Sequence[tuple[pd.Timestamp, pd.DataFrame]], signed: bool
) -> list[Done]:
    """A task for a worker."""
    forecasting = replace(forecasting)
    maker = Identity(forecasting.forecaster) if signed else None
    with one_blas_thread():
        results = [forecasting(date, history) for date, history in histories]
    signature = _signature(maker)
    return [done._replace(maker=signature) for done in results]


def _signature(maker: Identity | None) -> str:
    return maker.key if maker and maker.key and maker.still_holds() else ""
