"""The average of a factor model and non-linear shrinkage, under a volatility that moves."""

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Factors, Floats, LowRankCovariance, Need, Panel
from factorsieve_plugins.covariances.history import (
    OnHistory,
    centred,
    demeaned,
    horizon,
    standardised,
    variances,
)
from factorsieve_plugins.covariances.shrinkage import quadratic_inverse_parts

# Assets a period beyond which a dense matrix would cost far more than it adds.
_WIDE = 5


class Blend(OnHistory):
    """The generator's factor model averaged with non-linear shrinkage, at today's volatility.

    Both are estimated on returns divided by the volatility at the end of their period.
    """

    factor_share: float = Field(default=0.5, ge=0, le=1)
    """The weight of the factor model. At 0, no generator is needed."""
    recent_share: float = Field(default=0.5, ge=0, lt=1)
    """The weight of the moving average in a variance; the rest is the window's variance."""
    decay: float = Field(default=0.94, gt=0, lt=1)
    """The share of the moving average that carries over to the data's next period."""
    oldest_weight: float = Field(default=0.3, gt=0, le=1)
    """The weight of the window's first period in the correlations. It grows to 1 at the last."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({"factors", "loadings"} if self.factor_share else ())

    def estimate(
        self, panel: Panel, factors: Factors, chosen: pd.Index
    ) -> LowRankCovariance | pd.DataFrame:
        fine = panel.fine
        table = fine.returns_of(factors.loadings.index) if self.factor_share else fine.returns
        assets, returns = self.usable_returns(table)
        steady, returns = variances(centred(returns)), demeaned(returns)
        volatility = self._volatility(returns, steady)
        scores, scale = standardised(centred(returns / volatility))
        weights = np.geomspace(self.oldest_weight, 1, len(scores))
        scores = standardised(centred(scores * np.sqrt(weights)[:, None]))[0]
        vectors, excess, null = quadratic_inverse_parts(scores)
        share, root = self.factor_share, vectors[:, :0]
        if share:
            loadings = factors.loadings.loc[assets, chosen].to_numpy()
            root = refitted_root(scores, loadings / np.sqrt(steady)[:, None])
        today = volatility[-1] * scale * np.sqrt(horizon(panel))
        columns = today[:, None] * np.hstack([vectors, root])
        sizes = np.concatenate([(1 - share) * excess, np.full(root.shape[1], share)])
        specific = today**2 * ((1 - share) * null + share * (1 - np.square(root).sum(axis=1)))
        if len(assets) > _WIDE * len(scores):
            # To have a root, no direction in the sample may have less variance than those outside.
            low_rank = pd.DataFrame(columns * np.sqrt(np.maximum(sizes, 0)), assets, copy=False)
            return LowRankCovariance(low_rank, pd.Series(specific, assets))
        return pd.DataFrame((columns * sizes) @ columns.T + np.diag(specific), assets, assets)

    def _volatility(self, returns: Floats, steady: Floats) -> Floats:
        """Periods × assets. A period's own return counts, which damps outliers."""
        level, moving = steady, np.square(returns)
        np.copyto(moving, steady, where=np.isnan(moving))
        moving *= 1 - self.decay
        for row in moving:
            row += self.decay * level
            level = row
        moving *= self.recent_share
        moving += (1 - self.recent_share) * steady
        return np.sqrt(moving, out=moving)


def refitted_root(scores: Floats, loadings: Floats) -> Floats:
    """The root of the common part of a factor model, fitted to standardised returns.

    Its factors are each period's regression on `loadings`, which span the same as scores·loadings.
    """
    history = standardised(scores @ loadings)[0]
    basis, sizes, _ = np.linalg.svd(history, full_matrices=False)
    return np.asarray(scores.T @ basis[:, sizes > 1e-6] / np.sqrt(len(scores) - 1))
