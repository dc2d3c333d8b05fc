"""Ranking by forecast uncertainty, and two controls for it."""

import numpy as np
import pandas as pd

from factorsieve import Floats, Forecast, Ranker, is_constant


class Uncertainty(Ranker):
    """The least uncertain forecast first: the mean distance of its quantiles from its centre."""

    def rank(self, forecast: Forecast, history: pd.DataFrame, rng: np.random.Generator) -> pd.Index:
        uncertainty = forecast.uncertainty
        if not uncertainty.index.equals(history.columns):
            uncertainty = uncertainty.loc[history.columns]
        return _ascending(uncertainty.to_numpy(), history)


class Volatility(Ranker):
    """A control: the least volatile factor first, whatever its forecast."""

    def rank(self, forecast: Forecast, history: pd.DataFrame, rng: np.random.Generator) -> pd.Index:
        return _ascending(history.to_numpy().std(axis=0), history)


class Random(Ranker):
    """A control: a new random order on each date."""

    draw: int = 0
    """Another number gives another sequence of orders under the same seed."""

    def rank(self, forecast: Forecast, history: pd.DataFrame, rng: np.random.Generator) -> pd.Index:
        return _ascending(rng.random(history.shape[1]), history)


def _ascending(scores: Floats, history: pd.DataFrame) -> pd.Index:
    """Ties keep the factors' order. A constant factor looks certain but earns nothing: last."""
    return history.columns.take(np.lexsort((scores, is_constant(history))))
