"""Quantile regression with gradient-boosted trees."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from factorsieve import (
    Floats,
    Forecast,
    Forecaster,
    InputError,
    Panel,
    Predictor,
    is_constant,
    usable_cores,
)
from factorsieve_plugins.forecasters.features import Peers, features
from factorsieve_plugins.forecasters.levels import Levels

if TYPE_CHECKING:
    from lightgbm import Booster


class QuantileBoost(Forecaster):
    """LightGBM quantile regression on 37 features of a factor's own past and its peers'."""

    pooled: bool = True
    """One model for all standardised factors, trained at each refit. False is the paper's
    scheme: a model per factor, trained on every date."""
    trees: PositiveInt = Field(default=50, le=10_000)
    depth: int = Field(default=3, ge=1, le=16)
    learning_rate: PositiveFloat = 0.05
    bins: int = Field(default=63, ge=2, le=65_535)
    """The most values that a feature is split among. LightGBM's own 255 take twice as long."""
    levels: Levels = (0.05, 0.5, 0.95)
    """The centre is the median, which is fitted whether or not it is listed."""

    @property
    def min_periods(self) -> int:
        return 12

    def check(self, panel: Panel) -> None:
        # Only macOS can lack a library that LightGBM needs, and loading it slows a cached run.
        if sys.platform == "darwin":
            try:
                import lightgbm  # noqa: F401
            except OSError as error:
                raise InputError(
                    f"LightGBM cannot be loaded ({error}). It needs OpenMP: brew install libomp"
                ) from None

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        if self.pooled:
            return self.train(history, rng).forecast(history, rng)
        values = history.to_numpy()
        table = features(values, Peers.of(values))

        def predict(k: int) -> Floats:
            return _predict(self._boost(table[:-1, k], values[1:, k]), table[-1:, k])

        # The fits are too small for LightGBM's own threads, but it releases the interpreter.
        with ThreadPoolExecutor(usable_cores()) as pool:
            quantiles = np.hstack(list(pool.map(predict, range(values.shape[1]))))
        return self.labelled(quantiles, history.columns)

    def train(self, history: pd.DataFrame, rng: np.random.Generator) -> Predictor:
        if not self.pooled:
            return self
        values, moving = history.to_numpy(), ~is_constant(history)
        mean, deviation = values.mean(axis=0), values.std(axis=0, ddof=1) * moving
        standardised = _standardise(values, mean, deviation)
        peers = Peers.of(standardised)
        used = moving if moving.any() else ~moving
        table = features(standardised, peers, slice(-1))[:, used]
        boosters = self._boost(np.concatenate(table), standardised[1:, used].ravel())
        return PooledBoosters(self, boosters, peers, mean, deviation)

    def labelled(self, quantiles: Floats, factors: pd.Index) -> Forecast:
        """A forecast from the fitted levels × factors."""
        table = pd.DataFrame(quantiles, self._fitted_levels, factors)
        return Forecast.from_quantiles(table, self.levels)

    @property
    def _fitted_levels(self) -> list[float]:
        return sorted({*self.levels, 0.5})

    def _boost(self, table: Floats, target: Floats) -> list["Booster"]:
        import lightgbm

        settings = {
            "objective": "quantile",
            "learning_rate": self.learning_rate,
            "max_depth": self.depth,
            "num_leaves": 2**self.depth,
            # LightGBM's own 20 would make a constant of any history under 40 periods.
            "min_data_in_leaf": int(np.clip(len(target) // 5, 2, 20)),
            "feature_pre_filter": False,
            "max_bin": self.bins,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(table, target, params=settings)
        return [
            lightgbm.train(
                settings | {"alpha": level}, data, self.trees, keep_training_booster=True
            )
            for level in self._fitted_levels
        ]


@dataclass(frozen=True)
class PooledBoosters:
    """A model per level for all factors, with the moments and peers of its training date."""

    settings: QuantileBoost
    boosters: list["Booster"]
    peers: Peers
    mean: Floats
    deviation: Floats

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        standardised = _standardise(history.to_numpy(), self.mean, self.deviation)
        latest = features(standardised, self.peers, slice(-1, None))[0]
        quantiles = self.mean + self.deviation * _predict(self.boosters, latest)
        return self.settings.labelled(quantiles, history.columns)


def _standardise(values: Floats, mean: Floats, deviation: Floats) -> Floats:
    return (values - mean) / np.where(deviation > 0, deviation, np.inf)


def _predict(boosters: list["Booster"], table: Floats) -> Floats:
    return np.array([booster.predict(table, num_threads=1) for booster in boosters])
