"""The forecaster: what it must give, and what more it may ask for."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from factorsieve.contracts.component import Component
from factorsieve.contracts.forecast import Forecast, checked_forecast
from factorsieve.contracts.track_record import Issued, TrackRecord

EXTRAS = frozenset({"covariates", "record", "members"})


class Predictor(Protocol):
    """A trained forecaster."""

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        """Forecast the period after the last row of `history`."""


class Forecaster(Component):
    """Forecasts each factor's next return, with quantiles.

    `forecast` and `train` are also handed whichever of these they name as arguments:

    - `covariates`: the data's other series, on the dates of `history`, as known on each;
    - `record`: a `TrackRecord` of its own past forecasts and their outcomes;
    - `members`: today's `Forecast` from each forecaster in `builds_on`.
    """

    kind: ClassVar[str] = "forecaster"
    predictive: ClassVar[bool] = True
    """Whether its quantiles are those of the next return, and so can be scored against it."""

    @abstractmethod
    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        """Forecast the period after the last row of `history`, dates × factors."""

    def train(self, history: pd.DataFrame, rng: np.random.Generator) -> Predictor:
        """Called when the factors are refitted. The result forecasts until the next refit."""
        return self

    @property
    def min_periods(self) -> int:
        """The shortest history that can be forecast."""
        return 2

    @property
    def seeded(self) -> bool:
        """False if it draws no random numbers, so that runs with any seed share its cached work."""
        return True

    @property
    def needs(self) -> frozenset[str]:
        """Which of `covariates`, `record` and `members` it is handed: those that it names."""
        return _named(self.forecast) | _named(self.train)

    @property
    def builds_on(self) -> Sequence["Forecaster"]:
        """Forecasters that run before it, each shared and cached as a strategy's own would be."""
        return ()

    def once(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Forecast:
        """Train and make one checked forecast outside the loop, and so with an empty record."""
        extras = first_extras(self, history, rng, covariates)
        trained = handing(self.train, history.copy(deep=False), deepcopy(rng), extras)
        answer = handing(trained.forecast, history.copy(deep=False), rng, extras)
        forecast = checked_forecast(answer, history.columns)
        issued = Issued.of(forecast.center, forecast.quantiles, history, self.predictive)
        return replace(forecast, record=TrackRecord((), issued))


def first_extras(
    forecaster: Forecaster,
    history: pd.DataFrame,
    rng: np.random.Generator,
    covariates: pd.DataFrame | None,
) -> dict[str, Any]:
    """What it needs, as on the first date of a run."""
    known = history[[]] if covariates is None else covariates
    extras = {
        "covariates": known if known.index.equals(history.index) else known.reindex(history.index),
        "record": TrackRecord(),
        "members": [member.once(history, rng, covariates) for member in forecaster.builds_on],
    }
    return {name: value for name, value in extras.items() if name in forecaster.needs}


def handing(
    method: Callable[..., Any],
    history: pd.DataFrame,
    rng: np.random.Generator,
    extras: Mapping[str, Any],
) -> Any:
    """Call `train` or `forecast` with the extras that it names."""
    return method(history, rng, **{name: extras[name] for name in _named(method) & extras.keys()})


def _named(method: Callable[..., Any]) -> frozenset[str]:
    function = getattr(method, "__func__", None)
    return _named_in(function, 3) if function else _named_in.__wrapped__(method, 2)


@lru_cache(maxsize=256)
def _named_in(function: Callable[..., Any], usual: int) -> frozenset[str]:
    return EXTRAS.intersection(list(inspect.signature(function).parameters)[usual:])
