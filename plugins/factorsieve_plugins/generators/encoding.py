"""Factors that an encoder computes from each period's returns, and the model that trades them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorsieve import Factors, Floats, Panel
from factorsieve_plugins.generators.normalisation import unit_gross_scales
from factorsieve_plugins.generators.pca import principal_directions
from factorsieve_plugins.generators.static import Exposures, LinearModel, regress
from factorsieve_plugins.generators.window import Window
from factorsieve_plugins.solvers.minimum_variance import positive_specific

Encoder = Callable[[Floats], Floats]
"""From returns, periods × assets with gaps, to codes, periods × factors. It must pickle."""


@dataclass(frozen=True)
class Encoding:
    """r = intercepts + loadings·encoder(r) + residual, in the units of returns."""

    encoder: Encoder
    intercepts: Floats
    loadings: Floats
    epochs: int = 0
    """How long it trained, where that was decided by validation."""

    @staticmethod
    def regressed(encoder: Encoder, returns: Floats, epochs: int = 0) -> "Encoding":
        """With loadings from least squares on the codes."""
        return Encoding(encoder, *regress(returns, encoder(returns)), epochs)

    def covariance(self, returns: Floats) -> tuple[Floats, Floats]:
        """R and d in Σ = RRᵀ + diag(d), from the codes and the residuals of these returns."""
        codes = self.encoder(returns)
        residuals = returns - codes @ self.loadings.T
        root = np.linalg.qr((codes - codes.mean(axis=0)) / np.sqrt(len(codes) - 1)).R
        return self.loadings @ root.T, np.nanvar(residuals, axis=0, ddof=1)


@dataclass(frozen=True)
class Mixture:
    """An encoder whose code is linear in those of several others."""

    encoders: Sequence[Encoder]
    weights: Floats

    def __call__(self, returns: Floats) -> Floats:
        return np.hstack([encoder(returns) for encoder in self.encoders]) @ self.weights


def averaged(members: Sequence[Encoding], window: Window, factors: int) -> Encoding:
    """The leading principal components of the members' mean reconstruction, standardised.

    A code is identified only up to a linear map, so codes cannot be averaged. Reconstructions can.
    """
    encoders = [member.encoder for member in members]
    decoder = np.hstack([m.loadings for m in members]).T / (len(members) * window.deviation)
    mean = Mixture(encoders, decoder)(window.returns)
    directions = principal_directions(mean - mean.mean(axis=0), factors)
    intercepts = np.mean([member.intercepts for member in members], axis=0)
    loadings = window.deviation[:, None] * directions
    # The part of the mean reconstruction's level that the kept directions miss.
    level = mean.mean(axis=0)
    intercepts = intercepts + window.deviation * level - loadings @ (level @ directions)
    return Encoding(Mixture(encoders, decoder @ directions), intercepts, loadings)


@dataclass(frozen=True)
class EncodedModel:
    """Covariance and residuals come from the codes, returns from their mimicking portfolios."""

    encoder: Encoder
    mimicking: LinearModel

    @staticmethod
    def fitted(window: Window, date: pd.Timestamp, encoding: Encoding) -> "EncodedModel":
        """The portfolios are D⁻¹B(BᵀD⁻¹B)⁺. Codes and loadings take on their scale and sign."""
        deviations = np.sqrt(positive_specific(*encoding.covariance(window.returns)))[:, None]
        portfolios = np.linalg.pinv(encoding.loadings / deviations, 1e-7).T / deviations
        scales = unit_gross_scales(portfolios, window.filled @ portfolios)
        exposures = Exposures(window.assets, encoding.intercepts, encoding.loadings / scales)
        return EncodedModel(
            Mixture([encoding.encoder], np.diag(scales)),
            LinearModel(date, window.mean, portfolios * scales, exposures),
        )

    def factors(self, panel: Panel) -> Factors:
        exposures = self.mimicking.exposures
        return exposures.factors(
            panel,
            self.mimicking.history(panel),
            self.mimicking.portfolios,
            codes=lambda: self.encoder(panel.returns_of(exposures.assets).to_numpy()),
        )
