"""The IID bootstrap."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from factorsieve import Floats, Forecast, Forecaster
from factorsieve_plugins.forecasters.levels import Levels, labelled, normal_scores
from factorsieve_plugins.forecasters.moving import over

_DRAWS_AT_ONCE = 32_768  # so that the counts stay in the processor's cache
_LONG = 1000
"""Beyond this many periods, a formula is nearer to endless resampling than a resampling is."""


class Bootstrap(Forecaster):
    """The sample mean, with quantiles of the resampled mean (not of the next return)."""

    predictive: ClassVar[bool] = False

    resamples: PositiveInt = Field(default=1000, le=100_000)
    """Past 1,000 periods none are drawn: the Cornish–Fisher expansion gives their quantiles."""
    levels: Levels = (0.05, 0.95)
    """The levels of the quantiles."""

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        values = history.to_numpy()
        mean = values.mean(axis=0)
        if len(values) > _LONG:
            quantiles = mean + _expanded(values - mean, normal_scores(self.levels)[:, None])
        else:
            block = max(1, _DRAWS_AT_ONCE // len(values))
            sizes = np.diff([*range(0, self.resamples, block), self.resamples])
            means = np.hstack([_resampled_means(values, size, rng) for size in sizes])
            quantiles = np.quantile(np.sort(means, axis=1), self.levels, axis=1)
        return labelled(mean, quantiles, self.levels, history)


def _expanded(deviations: Floats, scores: Floats) -> Floats:
    """The quantiles of a resampled mean, from its variance and skewness."""
    periods, squares = len(deviations), deviations * deviations
    second, third = np.einsum("tk->k", squares), np.einsum("tk,tk->k", squares, deviations)
    return np.asarray(
        (scores * np.sqrt(second) + (scores**2 - 1) / 6 * over(third, second)) / periods
    )


def _resampled_means(values: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """Factors × resamples, from how often each resample draws each period."""
    periods = len(values)
    draws = rng.integers(periods, size=(resamples, periods))
    draws += periods * np.arange(resamples)[:, None]
    counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    return np.asarray(values.T @ counts.T.astype(float) / periods)
