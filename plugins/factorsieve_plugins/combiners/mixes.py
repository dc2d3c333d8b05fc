"""Member weights from the members' out-of-sample returns."""

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from factorsieve import Combiner, Floats, record_repair, scale_to_gross
from factorsieve_plugins.invertible import invertible


class EqualMix(Combiner):
    """The same weight on every member."""

    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        return pd.Series(1 / returns.shape[1], returns.columns)


class TangencyMix(Combiner):
    """The mix of members with the highest Sharpe ratio so far."""

    long_only: bool = True
    """Weights are not negative and sum to 1. Otherwise their absolute values sum to 1."""
    warm_up: int = Field(12, ge=2)
    """Weights are equal until there are this many periods."""
    jitter: PositiveFloat = 1e-4
    """The share of the mean variance that is added to the diagonal of a singular Σ."""

    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        if len(returns) < self.warm_up:
            return EqualMix().combine(returns)
        values = returns.to_numpy()
        covariance = invertible(np.atleast_2d(np.cov(values, rowvar=False)), self.jitter)
        return pd.Series(self._weights(covariance, values.mean(axis=0)), returns.columns)

    def _weights(self, covariance: Floats, means: Floats) -> Floats:
        if not self.long_only:
            return scale_to_gross(np.linalg.solve(covariance, means), 1)
        if means.max() <= 0:
            record_repair("no member had a positive mean, so the mix has minimum variance")
            means = np.ones(len(means))
        return long_only_direction(covariance, means)


def long_only_direction(covariance: Floats, means: Floats) -> Floats:
    """argmin ½wᵀΣw − μᵀw over w ≥ 0, scaled to sum to 1. With μ = 1 it has minimum variance."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    root = np.linalg.cholesky(covariance / np.diag(covariance).mean())
    target = solve_triangular(root, means / np.abs(means).max(), lower=True)
    return scale_to_gross(nnls(root.T, target, maxiter=30 * len(means))[0], 1)
