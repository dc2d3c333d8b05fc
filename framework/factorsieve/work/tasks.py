"""The units of work that are cached and handed to an executor: fits and blocks of forecasts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
from threadpoolctl import ThreadpoolController

from factorsieve.contracts.forecast import checked_forecast
from factorsieve.contracts.kinds import Forecaster, Generator, Model, Predictor
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Timeline
from factorsieve.work.calls import Caller


class Done(NamedTuple):
    """What some work gave, and the repairs that it made as (message, times)."""

    value: Any
    repairs: list[tuple[str, int]]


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
                predictor = self.forecaster.train(self.refit_history.copy(deep=False), rng)
                self._trained = Done(predictor, repairs)
        trained: Predictor = self._trained.value
        with self.caller.collecting(date) as repairs:
            if date == self.refit_date:
                repairs += self._trained.repairs
            answer = trained.forecast(history.copy(deep=False), self.caller.rng(date))
            return Done(checked_forecast(answer, history.columns), repairs)


def fit_remotely(fitting: Fitting, panel: Callable[[], Panel], previous: Model | None) -> Done:
    """A task for a worker."""
    with one_blas_thread():
        return fitting(panel(), previous)


def forecast_remotely(
    forecasting: Forecasting, histories: Sequence[tuple[pd.Timestamp, pd.DataFrame]]
) -> list[Done]:
    """A task for a worker."""
    forecasting = replace(forecasting)
    with one_blas_thread():
        return [forecasting(date, history) for date, history in histories]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """LAPACK's last digits depend on its thread count, and results must not depend on the workers.

    The loop's matrices are too small to gain from threads, and idle ones would spin against
    PyTorch's.
    """
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()
