"""Quantiles at a moving volatility: the baseline that other forecasters must beat."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Bools, Floats, Forecast, Forecaster, Predictor, is_constant
from factorsieve_plugins.forecasters.levels import DECILES, Levels, labelled, normal_scores
from factorsieve_plugins.forecasters.moving import MEMORY, moving_mean, over, usual_decay

WARM_UP = 12
"""The first volatilities rest on too few periods to learn from."""
# They give the shape while there are few errors, and are soon outnumbered.
_NORMAL_ERRORS = normal_scores(np.arange(0.5, 30) / 30)


class Scaled(Forecaster):
    """The long-run mean, and pooled standardised quantiles at each factor's moving volatility."""

    decay: float | None = Field(default=None, gt=0, le=1)
    """The weight of a squared return beside the next one's. By default 0.88 for months or longer,
    and 0.94 for days or weeks; 1 never forgets."""
    levels: Levels = DECILES
    """The levels of the quantiles."""

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        return self.train(history, rng).forecast(history, rng)

    def train(self, history: pd.DataFrame, rng: np.random.Generator) -> Predictor:
        values, decay = history.to_numpy(float), self.decay or usual_decay(history)
        means, values = moving_mean(values, 1)[-MEMORY:], values[-MEMORY:]
        volatility = np.sqrt(moving_mean((values - means[-1]) ** 2, decay))
        errors = over(values[1:] - means[:-1], volatility[:-1])
        return _Shaped(decay, self.levels, shape(errors, ~is_constant(history), self.levels))


@dataclass(frozen=True)
class _Shaped:
    decay: float
    levels: tuple[float, ...]
    shape: Floats

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        values = history.to_numpy(float)
        mean = moving_mean(values, 1, latest=True)
        volatility = np.sqrt(moving_mean((values[-MEMORY:] - mean) ** 2, self.decay, latest=True))
        return labelled(mean[0], mean + np.outer(self.shape, volatility), self.levels, history)


def shape(errors: Floats, moving: Bools, levels: tuple[float, ...]) -> Floats:
    """The quantiles of standardised errors, periods × factors, pooled over those that move."""
    pooled = np.concatenate([errors[WARM_UP:, moving].ravel(), _NORMAL_ERRORS])
    return np.asarray(np.quantile(pooled, levels))
