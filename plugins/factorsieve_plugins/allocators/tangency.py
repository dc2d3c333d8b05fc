"""The tangency portfolio of the chosen factors."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from factorsieve import (
    Allocator,
    Factors,
    Floats,
    Forecast,
    Mandate,
    Need,
    Panel,
    is_constant,
    keep_largest,
    record_repair,
    scale_to_gross,
)
from factorsieve_plugins.allocators.optimised import sized
from factorsieve_plugins.solvers.invertible import invertible


class OnTangency(Allocator):
    """An allocator that starts from the factor weights Σ⁻¹μ."""

    gross: PositiveFloat = 2.0
    """Σ|weight|. The weights are never divided by their sum, which is often negative."""
    max_positions: PositiveInt | None = 300
    """The most assets to hold."""
    jitter: PositiveFloat = 1e-4
    """The share of the mean variance that is added to the diagonal of a singular Σ."""

    @abstractmethod
    def moments(self, panel: Panel, factors: Factors, forecast: Forecast) -> tuple[Floats, Floats]:
        """μ and Σ, in the order of the factors' names."""

    @abstractmethod
    def targets(self, weights: Floats) -> Floats:
        """The targets, from the assets × κ of `tangencies`."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({"factors", "forecast", "portfolios"})

    @property
    def position_limit(self) -> int | None:
        return self.max_positions

    def limits(self, mandate: Mandate | None) -> Mandate:
        return sized(super().limits(mandate), mandate, self.gross)

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        return self.allocate_nested(panel, factors, forecast, chosen, [len(chosen)]).iloc[:, 0]

    def allocate_nested(
        self,
        panel: Panel,
        factors: Factors,
        forecast: Forecast,
        order: pd.Index,
        kappas: Sequence[int],
    ) -> pd.DataFrame:
        table = self.tangencies(panel, factors, forecast, order, kappas)
        return pd.DataFrame(self.targets(table.to_numpy()), table.index, table.columns, copy=False)

    def tangencies(
        self,
        panel: Panel,
        factors: Factors,
        forecast: Forecast,
        order: pd.Index,
        kappas: Sequence[int],
    ) -> pd.DataFrame:
        """Σ⁻¹μ through the factors' portfolios, not yet scaled: assets by name × κ."""
        portfolios = factors.portfolios
        if not portfolios.index.is_monotonic_increasing:
            portfolios = portfolios.sort_index()
        means, covariance = self.moments(panel, factors, forecast)
        weights = portfolios.to_numpy() @ self._factor_weights(
            factors, means, covariance, order, kappas
        )
        return pd.DataFrame(weights, portfolios.index, list(kappas), copy=False)

    def _factor_weights(
        self,
        factors: Factors,
        means: Floats,
        covariance: Floats,
        order: pd.Index,
        kappas: Sequence[int],
    ) -> Floats:
        """Σ⁻¹μ over the first κ factors, as factors × κ.

        The leading block of a Cholesky factor L is the factor of the leading block, so with
        y = L⁻¹μ each κ's answer is the sum of the first κ columns of L⁻ᵀ·diag(y).
        """
        from scipy.linalg.lapack import dtrtri

        moving = ~is_constant(factors.returns) & factors.portfolios.to_numpy().any(axis=0)
        ranked = factors.names.get_indexer(order)
        used = ranked[moving[ranked]]
        weights = np.zeros((len(moving), len(used) + 1))
        if len(used):
            covariance = covariance if moving.all() else covariance[np.ix_(moving, moving)]
            among = moving.cumsum()[used] - 1
            covariance = invertible(covariance, self.jitter).take(among, 0).take(among, 1)
            inverse = dtrtri(np.linalg.cholesky(covariance), lower=1)[0]
            weights[used, 1:] = np.cumsum(inverse.T * (inverse @ means[used]), axis=1)
        return weights[:, moving[ranked].cumsum()[np.asarray(kappas) - 1]]


class Tangency(OnTangency):
    """Factor weights Σ⁻¹μ, traded through the factors' portfolios at a fixed gross exposure."""

    equal_legs: bool = False
    """Give the long and the short side half of the gross exposure each."""

    def moments(self, panel: Panel, factors: Factors, forecast: Forecast) -> tuple[Floats, Floats]:
        """The centres, and the forecast's joint covariance or else the generator's."""
        names, joint = factors.names, forecast.covariance
        covariance = factors.covariance if joint is None else joint.loc[names, names]
        centers = forecast.center.to_numpy()[forecast.center.index.get_indexer(names)]
        return centers, covariance.to_numpy()

    def targets(self, weights: Floats) -> Floats:
        """The largest positions in size; ties go by asset name."""
        weights = keep_largest(weights, self.max_positions)
        if self.equal_legs:
            longs, shorts = np.maximum(weights, 0), np.minimum(weights, 0)
            one_sided = longs.any(axis=0) != shorts.any(axis=0)
            record_repair("a target had one side only, so its legs are not equal", one_sided.sum())
            weights = scale_to_gross(longs, 1) + scale_to_gross(shorts, 1)
        return scale_to_gross(weights, self.gross)
