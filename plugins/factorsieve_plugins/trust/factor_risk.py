"""The factors' covariance before any forecast: recent returns, shrunk toward the model's own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from factorsieve import Bools, Factors, Floats
from factorsieve_plugins.solvers.invertible import invertible

SHRINKAGES = (0.05, 0.5, 1.0)
"""The shares of the model's covariance under which a forecast is tried."""
USUAL = 1
"""The place among them of the share for the long-run means."""
_HALF_LIFE_YEARS = 5
_AGEING = 200  # an estimate serves until the history has moved on by one period in so many


@dataclass(frozen=True)
class FactorRisk:
    """Two estimates for the factors that can be traded, and the mixes of them."""

    recent: Floats
    """The sample covariance, with a half-life of five years."""
    model: Floats
    """The generator's covariance, positive definite."""
    date: pd.Timestamp
    last: "pd.Series[float]"
    """The latest returns when it was estimated, by which a refit is noticed."""

    @staticmethod
    def of(
        factors: Factors, live: Bools, per_year: float, jitter: float, earlier: "FactorRisk | None"
    ) -> "FactorRisk":
        """A new estimate or, where a long history has hardly moved on, the `earlier` one."""
        history = factors.returns if live.all() else factors.returns.loc[:, live]
        if earlier and earlier._serves(history):
            return earlier
        values = history.to_numpy()
        deviations = values - values.mean(axis=0)
        model = factors.covariance.to_numpy()[np.ix_(live, live)]
        variances = np.einsum("tk,tk->k", deviations, deviations) / (len(values) - 1)
        if np.allclose(np.diag(model), variances, rtol=1e-6, atol=0):
            # The generator shrinks nothing, and its factors' scales may mean nothing.
            model = model + np.diag(variances)
        decay = 0.5 ** (np.arange(len(values))[::-1] / (_HALF_LIFE_YEARS * per_year))
        deviations *= np.sqrt(decay / decay.sum())[:, None]
        last = history.index[-1], history.iloc[-1].copy()
        return FactorRisk(deviations.T @ deviations, invertible(model, jitter), *last)

    def _serves(self, history: pd.DataFrame) -> bool:
        place, count = int(history.index.searchsorted(self.date)), len(history)
        return (
            count - count // _AGEING <= place < count
            and self.last.index.equals(history.columns)
            and np.array_equal(self.last.to_numpy(), history.to_numpy()[place])
        )

    @property
    def volatility(self) -> Floats:
        """Each factor's, by the recent estimate."""
        return np.sqrt(np.diag(self.recent))

    def covariance(self, shrinkage: float = SHRINKAGES[USUAL]) -> Floats:
        """The recent estimate with this share of the model's."""
        return (1 - shrinkage) * self.recent + shrinkage * self.model

    @cached_property
    def roots(self) -> list[Floats]:
        """The lower Cholesky factor of the covariance at each of `SHRINKAGES`."""
        return [np.linalg.cholesky(self.covariance(share)) for share in SHRINKAGES]

    @cached_property
    def unhedged(self) -> Floats:
        """The share of each factor's volatility that no mix of the others can hedge."""
        from scipy.linalg.lapack import dtrtri

        root = self.roots[USUAL]
        inverse = dtrtri(root, lower=1)[0]
        return np.asarray(1 / (np.linalg.norm(inverse, axis=0) * np.linalg.norm(root, axis=1)))

    def leaning(self, joint: Floats, share: float) -> "FactorRisk":
        """With this share of the correlations of a forecast's joint covariance in both."""
        if not share:
            return self
        spread = np.sqrt(np.diag(joint))
        scales = self.volatility / np.where(spread > 0, spread, np.inf)
        theirs = joint * np.outer(scales, scales)
        np.fill_diagonal(theirs, np.diag(self.recent))
        # A joint covariance may be singular, so a little of the model's always stays.
        kept = max(1 - share, SHRINKAGES[0])
        recent = (1 - share) * self.recent + share * theirs
        return replace(self, recent=recent, model=kept * self.model + (1 - kept) * theirs)
