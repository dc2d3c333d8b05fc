"""The IID bootstrap."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from factorsieve import Forecast, Forecaster
from factorsieve_plugins.forecasters.levels import Levels


class Bootstrap(Forecaster):
    """The sample mean, with quantiles of the resampled mean (not of the next return)."""

    predictive: ClassVar[bool] = False

    resamples: PositiveInt = 1000
    levels: Levels = (0.05, 0.95)

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        values, periods = history.to_numpy(), len(history)
        draws = rng.integers(periods, size=(self.resamples, periods))
        draws += periods * np.arange(self.resamples)[:, None]
        counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        means = np.sort(values.T @ counts.T.astype(float), axis=1) / periods
        return Forecast(
            center=pd.Series(values.mean(axis=0), history.columns),
            quantiles=pd.DataFrame(
                np.quantile(means, self.levels, axis=1), list(self.levels), history.columns
            ),
        )
