"""The covariance that a factor model implies."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from factorsieve import Factors, Floats, LowRankCovariance, Need, Panel, record_repair
from factorsieve_plugins.covariances.history import OnHistory, centred, standardised, variances
from factorsieve_plugins.covariances.products import Products
from factorsieve_plugins.covariances.shrinkage import shrinkage_intensity


class FactorCovariance(OnHistory):
    """Σ = BΣ_fBᵀ plus the covariance of the residuals.

    What the factors that were not chosen add to the chosen ones moves to the residual, so each
    asset's variance is the same for every κ.
    """

    residuals: Literal["diagonal", "shrunk", "poet"] = "diagonal"
    """Drop the residual correlations, shrink them all towards 0, or soft-threshold them."""
    shrinkage: float | None = Field(default=None, ge=0, le=1)
    """For `shrunk`, the share of each correlation to remove. By default, Ledoit and Wolf's."""
    threshold: PositiveFloat = 0.5
    """For `poet`, C in the threshold C·(√(log N / T) + 1/√N) on the correlations."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({"factors", "loadings", "residuals"})

    def estimate(
        self, panel: Panel, factors: Factors, chosen: pd.Index
    ) -> LowRankCovariance | pd.DataFrame:
        loadings, residuals = factors.loadings, factors.residuals
        if not residuals.columns.equals(loadings.index):
            residuals = residuals.reindex(columns=loadings.index)
        kept, moved = split_factors(factors, chosen)
        # The model's returns, since an asset that the factors explain in full is still usable.
        history = factors.returns
        if not history.index.equals(residuals.index):
            history = history.reindex(residuals.index)
        exposures, noise, assets = loadings.to_numpy(), residuals.to_numpy(), loadings.index
        usable = self.usable(noise + history.to_numpy() @ exposures.T)
        if not usable.all():
            exposures, noise, assets = exposures[usable], noise[:, usable], assets[usable]
        deviations = centred(noise)
        root, rest = exposures @ kept, exposures @ moved
        if self.residuals == "diagonal":
            specific = variances(deviations) + np.square(rest).sum(axis=1)
            return LowRankCovariance(
                pd.DataFrame(root, assets, copy=False), pd.Series(specific, assets, copy=False)
            )
        matrix = root @ root.T + self._residual_covariance(deviations, rest)
        return pd.DataFrame(matrix, assets, assets, copy=False)

    def _residual_covariance(self, deviations: Floats, rest: Floats) -> Floats:
        sample = deviations.T @ deviations / (len(deviations) - 1) + rest @ rest.T
        if self.residuals == "poet":
            periods, assets = deviations.shape
            level = self.threshold * (np.sqrt(np.log(assets) / periods) + assets**-0.5)
            return soft_thresholded(sample, level)
        share = self.shrinkage
        if share is None:
            share = shrinkage_intensity(Products.of(standardised(deviations)[0]))
        return (1 - share) * sample + share * np.diag(np.diag(sample))


def split_factors(factors: Factors, chosen: pd.Index) -> tuple[Floats, Floats]:
    """P and Q with PPᵀ + QQᵀ = Σ_f, where PPᵀ is what a regression on the chosen explains."""
    covariance = factors.covariance.to_numpy()
    # A factor's scale is arbitrary, so rank is judged on the correlations.
    scale = np.sqrt(np.maximum(np.diag(covariance), 0))
    divisor = np.where(scale > 0, scale, np.inf)
    values, vectors = np.linalg.eigh(covariance / np.outer(divisor, divisor))
    root = (vectors * np.sqrt(np.maximum(values, 0)))[:, values > 1e-12]
    if len(chosen) == len(root):
        return scale[:, None] * root, root[:, :0]
    _, sizes, directions = np.linalg.svd(root[factors.names.get_indexer(chosen)])
    rotated, rank = scale[:, None] * root @ directions.T, int((sizes > 1e-6).sum())
    return rotated[:, :rank], rotated[:, rank:]


def soft_thresholded(covariance: Floats, level: float) -> Floats:
    """Move each correlation `level` towards 0, and further if that is not positive definite."""
    diagonal = np.diag(np.diag(covariance))
    scale = np.sqrt(np.diag(covariance))
    products = np.outer(scale, scale)
    correlations = (covariance - diagonal) / np.where(products > 0, products, np.inf)
    raised = False
    while True:
        kept = np.sign(correlations) * np.maximum(np.abs(correlations) - level, 0)
        if np.linalg.eigvalsh(kept)[0] > -1 + 1e-3:
            record_repair("the POET threshold was raised to keep Σ positive definite", raised)
            return np.asarray(diagonal + kept * products)
        level, raised = max(1.25 * level, 0.01), True
