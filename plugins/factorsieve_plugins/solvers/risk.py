"""A covariance made ready for optimisers, and the exact optimum under a budget alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorsieve import Floats, LowRankCovariance, PluginError
from factorsieve_plugins.solvers.invertible import invertible
from factorsieve_plugins.solvers.minimum_variance import (
    JITTER,
    dense_optimum,
    low_rank_optimum,
    positive_specific,
)


@dataclass(frozen=True)
class Risk:
    """A positive definite Σ, as arrays in the order of `assets`."""

    assets: pd.Index
    matrix: Floats
    """Σ itself or, with `specific`, its low-rank root."""
    specific: Floats | None = None

    @staticmethod
    def of(estimate: LowRankCovariance | pd.DataFrame) -> "Risk":
        """From any covariance plugin's answer, matched by label and mended if singular."""
        if isinstance(estimate, LowRankCovariance):
            assets, root = estimate.root.index, _finite(estimate.root)
            specific = _finite(estimate.specific.reindex(assets))
            if specific.min() < -JITTER * np.abs(specific).max() - 1e-12:
                raise PluginError("its covariance has a negative specific variance.")
            return Risk(assets, root, positive_specific(root, specific))
        if not isinstance(estimate, pd.DataFrame):
            raise PluginError(
                "its covariance must return a LowRankCovariance or a DataFrame, "
                f"not {type(estimate).__name__}."
            )
        matrix = _finite(estimate.reindex(columns=estimate.index))
        if not np.allclose(matrix, matrix.T, 0, 1e-6 * np.abs(matrix).max()):
            raise PluginError("its covariance is not symmetric.")
        return Risk(estimate.index, invertible(matrix, JITTER))

    @property
    def mean_variance(self) -> float:
        """The average of the assets' variances."""
        if self.specific is None:
            return float(np.diag(self.matrix).mean())
        return float((np.square(self.matrix).sum(axis=1) + self.specific).mean())

    def optimum(self, means: Floats, long_only: bool, net: float | None) -> Floats:
        """argmin ½wᵀΣw − μᵀw with Σw = `net`: the optimum for μ + ν, at the ν that meets it."""
        if net is None:
            return self._without_budget(means, long_only)
        if not long_only or not means.any():
            safest = self._without_budget(np.ones(len(means)), long_only)
            tilt = self._without_budget(means, long_only) if means.any() else means
            return np.asarray(tilt + (net - tilt.sum()) * safest / safest.sum())
        from scipy.optimize import brentq

        def excess(shift: float) -> float:
            return float(self._without_budget(means + shift, True).sum() - net)

        # Σw rises with ν, piecewise linearly, from 0 where no μ + ν is positive.
        low, width = -means.max(), net * self.mean_variance
        while excess(low + width) < 0:
            width *= 4
        shift = brentq(excess, low, low + width, xtol=1e-15 * width)
        weights = self._without_budget(means + shift, True)
        return np.asarray(weights * net / weights.sum())

    def _without_budget(self, means: Floats, long_only: bool) -> Floats:
        if self.specific is None:
            return dense_optimum(self.matrix, means, long_only)
        return low_rank_optimum(self.matrix, self.specific, means, long_only)


def _finite(table: "pd.DataFrame | pd.Series[float]") -> Floats:
    values = table.to_numpy(dtype=np.float64)
    if not len(values) or not np.isfinite(values).all():
        raise PluginError("its covariance must give a finite value for each of its assets.")
    return values
