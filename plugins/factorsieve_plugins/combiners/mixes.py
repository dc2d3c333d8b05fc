"""Member weights from the members' out-of-sample returns."""

from abc import abstractmethod

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from factorsieve import Combiner, Floats, record_repair, scale_to_gross
from factorsieve_plugins.solvers.invertible import invertible
from factorsieve_plugins.solvers.minimum_variance import dense_minimum_variance, dense_optimum
from factorsieve_plugins.years import a_year


class EqualMix(Combiner):
    """The same weight on every member."""

    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        return pd.Series(1 / returns.shape[1], returns.columns)


class OnCovariance(Combiner):
    """A mix that needs the members' covariance, and is equal until that can be estimated."""

    long_only: bool = True
    """Weights are not negative and sum to 1."""
    warm_up: int | None = Field(default=None, ge=2)
    """Weights are equal until there are this many periods.
    By default they are those of a year, and at least 12."""
    jitter: PositiveFloat = 1e-4
    """The share of the mean variance that is added to the diagonal of a singular Σ."""

    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        if len(returns) < (self.warm_up or a_year(returns)):
            return EqualMix().combine(returns)
        values = returns.to_numpy()
        covariance = invertible(np.atleast_2d(np.cov(values, rowvar=False)), self.jitter)
        return pd.Series(self._weights(covariance, values.mean(axis=0)), returns.columns)

    @abstractmethod
    def _weights(self, covariance: Floats, means: Floats) -> Floats: ...


class TangencyMix(OnCovariance):
    """The mix of members with the highest Sharpe ratio so far. Absolute weights sum to 1."""

    def _weights(self, covariance: Floats, means: Floats) -> Floats:
        if self.long_only and means.max() <= 0:
            record_repair("no member had a positive mean, so the mix has minimum variance")
            means = np.ones(len(means))
        return scale_to_gross(dense_optimum(covariance, means, self.long_only), 1)


class MinVarianceMix(OnCovariance):
    """The mix of members with the least variance so far. Weights sum to 1."""

    def _weights(self, covariance: Floats, means: Floats) -> Floats:
        return dense_minimum_variance(covariance, self.long_only)
