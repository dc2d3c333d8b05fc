"""A covariance made ready for optimisers, and the exact optimum under a budget alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorsieve import Floats, LowRankCovariance, checked_covariance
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
        checked = checked_covariance(estimate)
        if isinstance(checked, pd.DataFrame):
            return Risk(checked.index, invertible(checked.to_numpy(), JITTER))
        root, specific = (part.to_numpy(np.float64) for part in (checked.root, checked.specific))
        return Risk(checked.root.index, root, positive_specific(root, specific))

    def labelled(self) -> LowRankCovariance | pd.DataFrame:
        """As a covariance plugin gives it."""
        if self.specific is None:
            return pd.DataFrame(self.matrix, self.assets, self.assets, copy=False)
        root = pd.DataFrame(self.matrix, self.assets, copy=False)
        return LowRankCovariance(root, pd.Series(self.specific, self.assets, copy=False))

    def low_rank(self) -> tuple[Floats, Floats]:
        """R and d with Σ = RRᵀ + diag(d). A dense Σ gives d as much of each variance as it can."""
        if self.specific is not None:
            return self.matrix, self.specific
        scale = np.sqrt(np.diag(self.matrix))
        values, vectors = np.linalg.eigh(self.matrix / np.outer(scale, scale))
        least = max(values[0], JITTER / 10)
        common = values > least * (1 + 1e-9)
        root = scale[:, None] * vectors[:, common] * np.sqrt(values[common] - least)
        return root, least * scale**2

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
