"""One regression for all factors, on their recent returns, the season and any covariates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from factorsieve import Bools, Floats, Forecast, Forecaster, Ints, is_constant
from factorsieve_plugins.forecasters.covariates import Leads, values_of
from factorsieve_plugins.forecasters.levels import DECILES, Levels, labelled
from factorsieve_plugins.forecasters.moving import (
    MEMORY,
    moving_mean,
    over,
    seasonal_mean,
    usual_decay,
)
from factorsieve_plugins.forecasters.scaled import WARM_UP, shape
from factorsieve_plugins.years import periods_a_year

_CLIP = 2.5
"""In volatilities, for signals and outcomes alike, so that one crash does not set a slope."""
_PRIOR_SLOPE, _PRIOR_DOUBT = 0.1, 0.04
"""Before any data, the lookbacks' slopes add up to the first, since factors are known to trend
over months; over days and weeks they are 0. Any slope may be off by about the second."""
_TIMES_TEN = 10
"""Brings a Sharpe ratio, or a covariate's prediction, to the size of the other signals."""


class Momentum(Forecaster):
    """The long-run mean moved by recent returns, at a volatility that also follows like factors."""

    lookbacks: tuple[PositiveInt, ...] = Field(default=(1, 12), min_length=1)
    """The spans, in periods, of the moving means that predict the next return."""
    seasonal: bool = True
    """For months and quarters, also use the same season of earlier years."""
    covariates: bool = True
    """Also use the data's covariates, if it has any."""
    levels: Levels = DECILES
    """The levels of the quantiles."""

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"covariates"} if self.covariates else ())

    def forecast(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Forecast:
        return self.train(history, rng, covariates).forecast(history, rng, covariates)

    def train(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> "Regression":
        values, moving = history.to_numpy(float), ~is_constant(history)
        likeness = _squared_correlations(values[-MEMORY:], moving)
        per_year = periods_a_year(history)
        season = per_year if self.seasonal and per_year in (4, 12) else None
        signals = _Signals(self.lookbacks, season, usual_decay(history), likeness)
        means, volatility, table = signals(values, latest=False)
        errors = over(values[-MEMORY:][1:] - means[:-1], volatility[:-1])
        surprises = np.clip(errors, -_CLIP, _CLIP) * moving
        given = values_of(covariates if self.covariates else None, history)
        leads, led = Leads.learn(given[-MEMORY:], surprises)
        table = np.concatenate([table, _TIMES_TEN * led], axis=-1)[:-1]

        # Ridge regression. Correlated factors repeat one another, so the prior counts for more.
        rows = table[WARM_UP:, moving].reshape(-1, table.shape[-1])
        prior = np.zeros(table.shape[-1])
        prior[: len(self.lookbacks)] = _PRIOR_SLOPE / len(self.lookbacks) * (per_year <= 12)
        penalty = likeness.sum(axis=0).mean() / _PRIOR_DOUBT**2
        slopes = np.linalg.solve(
            rows.T @ rows + penalty * np.eye(len(prior)),
            rows.T @ surprises[WARM_UP:, moving].ravel() + penalty * prior,
        )
        quantiles = shape(errors - table @ slopes, moving, self.levels)
        return Regression(signals, leads, slopes, self.levels, quantiles)


@dataclass(frozen=True)
class _Signals:
    lookbacks: tuple[int, ...]
    season: int | None
    decay: float
    likeness: Floats

    def __call__(self, values: Floats, latest: bool) -> tuple[Floats, Floats, Floats]:
        """The long-run mean, the volatility and the signals, each from the rows up to its own."""
        mean, values = moving_mean(values, 1, latest)[-MEMORY:], values[-MEMORY:]
        volatility = self._volatility(np.abs(values - mean[-1]), latest)
        averages: list[tuple[Floats, Ints | int]] = [
            (moving_mean(values, (span - 1) / (span + 1), latest), span) for span in self.lookbacks
        ]
        averages += [seasonal_mean(values, self.season, latest)] if self.season else []
        signals = [
            np.clip(over(average - mean, volatility) * np.sqrt(count), -_CLIP, _CLIP)
            for average, count in averages
        ]
        # Its slope is how far past means overstate future ones.
        signals.append(_TIMES_TEN * over(mean, np.hypot(volatility, mean)))
        return mean, volatility, np.stack(signals, axis=-1)

    def _volatility(self, sizes: Floats, latest: bool) -> Floats:
        """The average of five: long-run, and quick and slow for the factor and those like it."""
        usual = moving_mean(sizes, 1, latest)
        own = sum(moving_mean(sizes, decay, latest) for decay in (self.decay**5, self.decay))
        shared = usual * (over(np.asarray(own), usual) @ self.likeness) / self.likeness.sum(axis=0)
        return np.asarray(np.sqrt(np.pi / 2) * (usual + own + shared) / 5)


@dataclass(frozen=True)
class Regression:
    """The slopes of one training date, and the quantiles of its standardised errors."""

    signals: _Signals
    leads: Leads
    slopes: Floats
    levels: tuple[float, ...]
    shape: Floats

    def forecast(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Forecast:
        mean, volatility, table = self.signals(history.to_numpy(float), latest=True)
        given = values_of(covariates if len(self.leads.slopes) else None, history)
        table = np.concatenate([table, _TIMES_TEN * self.leads.signals(given[-1:])], axis=-1)
        center = mean + volatility * (table @ self.slopes)
        return labelled(center[0], center + np.outer(self.shape, volatility), self.levels, history)


def _squared_correlations(values: Floats, moving: Bools) -> Floats:
    centred = (values - values.mean(axis=0)) * moving
    unit = over(centred, np.linalg.norm(centred, axis=0))
    squares = (unit.T @ unit) ** 2
    np.fill_diagonal(squares, 1)
    return np.asarray(squares)
