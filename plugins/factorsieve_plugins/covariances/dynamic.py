"""For daily data: moving volatilities and market betas, around shrunk residual correlations."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import (
    Covariance,
    Factors,
    Floats,
    InputError,
    LowRankCovariance,
    Need,
    Panel,
    record_repair,
)
from factorsieve_plugins.covariances.blend import refitted_root
from factorsieve_plugins.covariances.history import horizon
from factorsieve_plugins.covariances.market_model import HALF_LIVES, MarketModel, market_model
from factorsieve_plugins.covariances.shrinkage import quadratic_inverse_parts

_WIDE = 2  # assets a period beyond which a dense matrix would cost far more than it adds


class _Correlations(NamedTuple):
    """`matrix` itself or, if `is_root`, matrix·matrixᵀ + null·I. A last row of 0 is for others."""

    assets: pd.Index
    matrix: Floats
    null: float
    is_root: bool


class Dynamic(Covariance):
    """For daily returns: today's volatilities and betas, with shrunk correlations of residuals."""

    half_life: int = Field(default=252, ge=10)
    """Of the long-run weights, in periods of the data. It looks back five times as far."""
    recent_half_life: int = Field(default=21, ge=2)
    """Of the recent weights. Volatilities and betas lie halfway between recent and long-run."""
    recent_share: float = Field(default=0.2, ge=0, lt=1)
    """The weight of the residuals' recent covariance, against their long-run one."""
    shrinkage: float = Field(default=0.4, gt=0, le=1)
    """The share of their long-run correlations that is dropped. A generator refills half of it."""
    clip: float = Field(default=3.0, gt=1)
    """A return counts as at most so many times the asset's recent volatility."""
    history: int = Field(default=63, ge=2)
    """The returns that an asset needs in the latest `half_life`, or else 80% of those periods."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    def estimate(
        self, panel: Panel, factors: Factors, chosen: pd.Index
    ) -> LowRankCovariance | pd.DataFrame:
        past = panel.fine.last(HALF_LIVES * self.half_life)
        model = past.once(self, self._model)
        record_repair(
            "an asset with too few or constant returns was left out of the covariance",
            len(past.assets) - len(model.assets),
        )
        record_repair("a gap or a stale price was skipped in the covariance", model.gaps)
        source = past if panel.frequency.per_year <= 12 else self._last_month_end(past)
        shrunk = source.once((self, "correlations"), self._correlations)
        assets, rows = model.assets, shrunk.assets.get_indexer(model.assets)
        scale = model.scale * np.sqrt(horizon(panel))
        own, kept = scale * model.own, 1 - self.shrinkage
        recent = np.sqrt(self.recent_share) * own[:, None] * model.recent.T
        # What an asset's recent periods lack in weight stays with its long-run variance.
        own = own * np.sqrt(1 - self.recent_share * model.presence)
        generated = self._generated(model, factors, chosen)
        root = np.column_stack([scale * model.beta, recent, own[:, None] * generated])
        alone = self.shrinkage + kept * np.where(rows < 0, 1, shrunk.null)
        specific = own**2 * (alone - np.square(generated).sum(axis=1)) + model.jumps * scale**2
        shared = np.sqrt(kept) * own[:, None]
        matrix = shrunk.matrix[rows] * shared
        if shrunk.is_root:
            table = pd.DataFrame(np.hstack([root, matrix]), assets, copy=False)
            return LowRankCovariance(table, pd.Series(specific, assets))
        matrix = matrix.take(rows, axis=1)
        matrix *= shared.T
        matrix += root @ root.T
        matrix[np.diag_indices(len(assets))] += specific
        return pd.DataFrame(matrix, assets, assets, copy=False)

    def _model(self, past: Panel) -> MarketModel:
        lately = min(len(past.dates), self.half_life)
        needed = max(2, min(self.history, int(0.8 * lately)))
        model = market_model(past.returns, self.half_life, self.recent_half_life, self.clip, needed)
        if model is None:
            raise InputError(
                f"no asset has {needed} returns that move, in the latest {lately} periods. "
                "Start later, or lower the covariance's 'history'."
            )
        return model

    def _last_month_end(self, past: Panel) -> Panel:
        """Correlations are slow to estimate and to change, so once a month is often enough."""
        tomorrow = past.frequency.following(past.date)
        before = int(past.dates.searchsorted(tomorrow.replace(day=1)))
        if before < self.history:
            return past
        earlier = past.until(past.dates[before - 1])
        return earlier if np.mean(earlier.assets.get_indexer(past.assets) >= 0) > 0.8 else past

    def _correlations(self, past: Panel) -> _Correlations:
        model = past.once(self, self._model)
        periods, count = model.residuals.shape
        if not model.residuals.any():
            return _Correlations(model.assets[:0], np.zeros((1, 1)), 0.0, False)
        oldest = 0.5 ** (periods / self.half_life)
        vectors, excess, null = quadratic_inverse_parts(model.residuals, oldest)
        vectors = np.pad(vectors, ((0, 1), (0, 0)))
        if count > _WIDE * periods:
            # To have a root, no direction in the sample may have less variance than those outside.
            return _Correlations(model.assets, vectors * np.sqrt(np.maximum(excess, 0)), null, True)
        return _Correlations(model.assets, (vectors * excess) @ vectors.T, null, False)

    def _generated(self, model: MarketModel, factors: Factors, chosen: pd.Index) -> Floats:
        """The root of a generator's part in the residuals' correlations: half of `shrinkage`."""
        if not factors or not factors.has("loadings"):
            return model.residuals[:0].T
        loadings = factors.loadings[chosen].reindex(model.assets, fill_value=0.0).to_numpy()
        root = refitted_root(model.residuals, loadings / model.scale[:, None])
        return np.asarray(np.sqrt(self.shrinkage / 2) * root)
