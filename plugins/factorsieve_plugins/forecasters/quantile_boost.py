"""Quantile regression with gradient-boosted trees."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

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
from factorsieve_plugins.forecasters.covariates import Leads, values_of
from factorsieve_plugins.forecasters.features import REACH, Peers, features
from factorsieve_plugins.forecasters.levels import Levels
from factorsieve_plugins.forecasters.moving import MEMORY, over

if TYPE_CHECKING:
    from lightgbm import Booster


class QuantileBoost(Forecaster):
    """LightGBM quantile regression on 37 features of a factor's own past and its peers'."""

    pooled: bool = True
    """One model for all standardised factors, trained at each refit. False is the paper's
    scheme: a model per factor, trained on every date."""
    trees: PositiveInt = Field(default=50, le=10_000)
    """The boosting rounds for each level."""
    depth: int = Field(default=3, ge=1, le=16)
    """The greatest depth of a tree."""
    learning_rate: PositiveFloat = 0.05
    """The share of each tree's step that is taken."""
    bins: int = Field(default=63, ge=2, le=65_535)
    """The most values that a feature is split among. LightGBM's own 255 take twice as long."""
    levels: Levels = (0.05, 0.5, 0.95)
    """The centre is the median, which is fitted whether or not it is listed."""
    covariates: bool = True
    """Add the data's covariates, if it has any, and what their past slopes predict."""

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

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"covariates"} if self.covariates else ())

    def forecast(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Forecast:
        if self.pooled:
            return self._pooled(history, covariates).forecast(history, rng, covariates)
        values, given = self._recent(history, covariates)
        _, signals = Leads.learn(given, _Moments.of(values).standardise(values)[1:])
        table = _joined(features(values, Peers.of(values)), given, signals)

        def predict(k: int) -> Floats:
            return _predict(self._boost(table[:-1, k], values[1:, k]), table[-1:, k])

        # The fits are too small for LightGBM's own threads, but it releases the interpreter.
        with ThreadPoolExecutor(usable_cores()) as pool:
            quantiles = np.hstack(list(pool.map(predict, range(values.shape[1]))))
        return self.labelled(quantiles, history.columns)

    def train(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Predictor:
        return self._pooled(history, covariates) if self.pooled else self

    def _pooled(self, history: pd.DataFrame, covariates: pd.DataFrame | None) -> "PooledBoosters":
        values, given = self._recent(history, covariates)
        moments = _Moments.of(values)
        standardised, moving = moments.standardise(values), moments.deviation > 0
        peers = Peers.of(standardised)
        leads, signals = Leads.learn(given, standardised[1:])
        used = moving if moving.any() else ~moving
        table = _joined(features(standardised, peers), given, signals)[:-1, used]
        boosters = self._boost(np.concatenate(table), standardised[1:, used].ravel())
        return PooledBoosters(self, boosters, peers, moments, leads)

    def _recent(
        self, history: pd.DataFrame, covariates: pd.DataFrame | None
    ) -> tuple[Floats, Floats]:
        given = values_of(covariates if self.covariates else None, history)
        return history.to_numpy()[-MEMORY:], given[-MEMORY:]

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


class _Moments(NamedTuple):
    mean: Floats
    deviation: Floats

    @staticmethod
    def of(values: Floats) -> "_Moments":
        moving = ~is_constant(pd.DataFrame(values, copy=False))
        return _Moments(values.mean(axis=0), values.std(axis=0, ddof=1) * moving)

    def standardise(self, values: Floats) -> Floats:
        return over(values - self.mean, self.deviation)


@dataclass(frozen=True)
class PooledBoosters:
    """A model per level for all factors, with the moments and peers of its training date."""

    settings: QuantileBoost
    boosters: list["Booster"]
    peers: Peers
    moments: _Moments
    leads: Leads

    def forecast(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Forecast:
        standardised = self.moments.standardise(history.to_numpy()[-REACH:])
        given = values_of(covariates if len(self.leads.slopes) else None, history)[-1:]
        own = features(standardised, self.peers, slice(-1, None))
        latest = _joined(own, given, self.leads.signals(given))[0]
        quantiles = self.moments.mean + self.moments.deviation * _predict(self.boosters, latest)
        return self.settings.labelled(quantiles, history.columns)


def _joined(own: Floats, covariates: Floats, signals: Floats) -> Floats:
    """Periods × factors × features. Without covariates they are the paper's 37."""
    if not covariates.shape[1]:
        return own
    common = np.broadcast_to(covariates[:, None], (*own.shape[:2], covariates.shape[1]))
    return np.concatenate([own, common, signals], axis=-1)


def _predict(boosters: list["Booster"], table: Floats) -> Floats:
    return np.array([booster.predict(table, num_threads=1) for booster in boosters])
