"""Factors with something planted in them, and forecasters that know it or pretend to."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import norm

from factorsieve import Forecast, Forecaster
from factorsieve_adapters import read_panel

LEVELS = [0.1, 0.5, 0.9]


def planted_returns(
    seed, factors=8, periods=240, rho=0.0, sharpe=1.0, correlation=0.0, clustering=0.0
):
    """Monthly factors with autocorrelation `rho` and about this yearly Sharpe ratio together.

    `clustering` is the standard deviation of each factor's own persistent log volatility.
    """
    rng = np.random.default_rng(seed)
    shocks = np.sqrt(1 - correlation) * rng.normal(size=(periods, factors))
    shocks += np.sqrt(correlation) * rng.normal(size=(periods, 1))
    moods = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=shocks.shape), axis=0)
    shocks *= np.exp(clustering * moods - clustering**2)
    values = lfilter([1], [1, -rho], shocks, axis=0)
    values += sharpe * np.sqrt((1 + (factors - 1) * correlation) / factors / 12)
    dates = pd.date_range("1970-01-31", periods=periods, freq="ME", name="date")
    volatility = 0.03 * np.exp(rng.normal(0, 0.3, factors))
    return pd.DataFrame(values * volatility, dates, [f"f{k:02d}" for k in range(factors)])


def factor_panel(table):
    return read_panel(table, kind="returns")


def normal_forecast(center, spread, columns, covariance=None):
    quantiles = center + np.outer(norm.ppf(LEVELS), spread)
    return Forecast(
        pd.Series(center, columns), pd.DataFrame(quantiles, LEVELS, columns), covariance
    )


class Autoregressive(Forecaster):
    """Expects `rho` of the last surprise again or, if `guessing`, of a random one."""

    rho: float = 0.25
    with_mean: bool = True
    guessing: bool = False

    def forecast(self, history, rng):
        values = history.to_numpy()
        mean, spread = values.mean(axis=0), values.std(axis=0)
        surprise = rng.normal(0, spread) if self.guessing else values[-1] - mean
        return normal_forecast(self.with_mean * mean + self.rho * surprise, spread, history.columns)


class Moving(Forecaster):
    """The mean, and a `multiple` of a moving volatility or, if `guessing`, of a random one."""

    multiple: float = 1.0
    guessing: bool = False

    def forecast(self, history, rng):
        values = history.to_numpy()
        weights = 0.85 ** np.arange(len(values))[::-1]
        spread = np.sqrt(weights @ values**2 / weights.sum())
        if self.guessing:
            spread = values.std(axis=0) * rng.lognormal(0, 0.5, len(spread))
        return normal_forecast(values.mean(axis=0), self.multiple * spread, history.columns)
