"""Factors with a known answer, and a forecaster that is as right or wrong as it is told to be."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from factorsieve import Forecast, Forecaster
from markets import month_ends

DECILES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
NOISE = 0.02


def factor_table(periods=160, factors=12, persistence=0.0, common=0.0, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, NOISE * (1 - common) ** 0.5, (periods, factors))
    values += rng.normal(0, NOISE * common**0.5, (periods, 1))
    for t in range(1, periods):
        values[t] += persistence * values[t - 1]
    return pd.DataFrame(values, month_ends(periods), [f"f{k:02d}" for k in range(factors)])


def led_by_covariate(periods=160, factors=6, slope=0.5, seed=0):
    """Half of the factors follow `lead` a period later, and the other half go against it."""
    table = factor_table(periods, factors, seed=seed)
    draws = np.random.default_rng(seed + 1).normal(size=(periods, 2))
    covariates = pd.DataFrame(draws, table.index, ["lead", "idle"])
    expected = np.outer(covariates["lead"], slope * NOISE * np.resize([1, -1], factors))
    table.iloc[1:] += expected[:-1]
    return table, covariates, expected


class Normal(Forecaster):
    """Normal quantiles around a share of the last return, with as much noise as is asked for."""

    slope: float = 0.0
    width: float = 1.0
    noise: float = 0.0
    levels: tuple[float, ...] = tuple(DECILES)

    def forecast(self, history, rng):
        center = self.slope * history.iloc[-1] + rng.normal(0, self.noise * NOISE, history.shape[1])
        quantiles = center.to_numpy() + self.width * NOISE * norm.ppf(self.levels)[:, None]
        return Forecast(center, pd.DataFrame(quantiles, self.levels, history.columns))
