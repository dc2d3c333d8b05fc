"""The IID bootstrap."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from factorsieve import Floats, Forecast, Forecaster
from factorsieve_plugins.forecasters.levels import Levels

_DRAWS_AT_ONCE = 32_768  # so that the counts stay in the processor's cache


class Bootstrap(Forecaster):
    """The sample mean, with quantiles of the resampled mean (not of the next return)."""

    predictive: ClassVar[bool] = False

    resamples: PositiveInt = Field(default=1000, le=100_000)
    levels: Levels = (0.05, 0.95)

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        values = history.to_numpy()
        block = max(1, _DRAWS_AT_ONCE // len(values))
        sizes = np.diff([*range(0, self.resamples, block), self.resamples])
        means = np.sort(np.hstack([_resampled_means(values, size, rng) for size in sizes]), axis=1)
        return Forecast(
            center=pd.Series(values.mean(axis=0), history.columns),
            quantiles=pd.DataFrame(
                np.quantile(means, self.levels, axis=1), list(self.levels), history.columns
            ),
        )


def _resampled_means(values: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """Factors × resamples, from how often each resample draws each period."""
    periods = len(values)
    draws = rng.integers(periods, size=(resamples, periods))
    draws += periods * np.arange(resamples)[:, None]
    counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    return np.asarray(values.T @ counts.T.astype(float) / periods)
