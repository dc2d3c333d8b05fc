"""Covariances from returns alone: the sample one, and Ledoit and Wolf's shrinkage of it."""

from abc import abstractmethod

import numpy as np
import pandas as pd

from factorsieve import Factors, Floats, Need, Panel
from factorsieve_plugins.covariances.history import OnHistory, centred, horizon, variances
from factorsieve_plugins.covariances.products import Products, running_totals


class WithoutFactors(OnHistory):
    """A covariance of the universe's returns that needs no generator."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    def estimate(self, panel: Panel, factors: Factors, chosen: pd.Index) -> pd.DataFrame:
        assets, returns = self.usable_returns(panel.fine.returns)
        matrix = horizon(panel) * self.matrix(centred(returns))
        return pd.DataFrame(matrix, assets, assets, copy=False)

    @abstractmethod
    def matrix(self, deviations: Floats) -> Floats:
        """The covariance of centred returns, periods × assets."""


class OnProducts(WithoutFactors):
    """One that needs only sums of products, and so costs the same however long the window is."""

    def estimate(self, panel: Panel, factors: Factors, chosen: pd.Index) -> pd.DataFrame:
        if (totals := running_totals(panel)) is None:
            return super().estimate(panel, factors, chosen)
        usable = self.admitted(totals.counts, totals.high - totals.low > 1e-12, totals.periods)
        assets = panel.assets[usable]
        return pd.DataFrame(self.of_products(totals.products(usable)), assets, assets, copy=False)

    def matrix(self, deviations: Floats) -> Floats:
        return self.of_products(Products.of(deviations))

    @abstractmethod
    def of_products(self, products: Products) -> Floats:
        """The covariance of the returns that have these sums."""


class SampleCovariance(OnProducts):
    """The sample covariance. It is singular unless there are more periods than assets."""

    def of_products(self, products: Products) -> Floats:
        return products.gram / (products.periods - 1)


class LinearShrinkage(OnProducts):
    """Ledoit and Wolf's (2004) shrinkage towards a multiple of the identity."""

    def of_products(self, products: Products) -> Floats:
        sample, intensity = products.gram / products.periods, shrinkage_intensity(products)
        target = np.diag(sample).mean() * np.eye(len(sample))
        return np.asarray((1 - intensity) * sample + intensity * target)


class NonlinearShrinkage(OnProducts):
    """Ledoit and Wolf's (2022) quadratic-inverse shrinkage of each eigenvalue."""

    standardise: bool = False
    """Shrink the correlations, and rescale by the sample standard deviations."""

    def matrix(self, deviations: Floats) -> Floats:
        scale = self._scale(variances(deviations))
        return quadratic_inverse_shrinkage(deviations / scale) * np.outer(scale, scale)

    def of_products(self, products: Products) -> Floats:
        freedom = products.periods - 1
        scale = self._scale(np.diag(products.gram) / freedom)
        units = np.outer(scale, scale)
        values, vectors = _spectrum(products.gram / freedom / units)
        return _assembled(vectors, *_shrunk(values, len(scale), freedom, 1.0)) * units

    def _scale(self, variances: Floats) -> Floats:
        return np.sqrt(variances) if self.standardise else np.ones(len(variances))


def shrinkage_intensity(products: Products) -> float:
    """The sampling error of S = XᵀX/T over its distance from mean variance × I, at most 1."""
    sample = products.gram / products.periods
    size = np.vdot(sample, sample)
    distance = size - np.trace(sample) ** 2 / len(sample)
    error = (products.fourth - size) / products.periods
    return float(np.clip(error / distance, 0, 1)) if distance > 0 else 0.0


def quadratic_inverse_shrinkage(deviations: Floats) -> Floats:
    """The sample eigenvectors with shrunk eigenvalues, which keep the sample's trace."""
    return _assembled(*quadratic_inverse_parts(deviations))


def quadratic_inverse_parts(
    deviations: Floats, oldest_weight: float = 1.0
) -> tuple[Floats, Floats, float]:
    """V, e and n of V·diag(e)·Vᵀ + n·I, with n the variance of directions outside the sample.

    `oldest_weight` says that the rows' squares carry weights that grow geometrically from it to 1.
    """
    freedom, assets = len(deviations) - 1, deviations.shape[1]
    wide = assets > freedom
    gram = deviations @ deviations.T if wide else deviations.T @ deviations
    values, vectors = _spectrum(gram / freedom)
    if wide:
        vectors = deviations.T @ vectors / np.sqrt(freedom * values)
    return vectors, *_shrunk(values, assets, freedom, oldest_weight)


def _spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-12 * values[-1]
    return values[kept], vectors[:, kept]


def _assembled(vectors: Floats, excess: Floats, null: float) -> Floats:
    return np.asarray((vectors * excess) @ vectors.T + null * np.eye(len(vectors)))


def _shrunk(values: Floats, assets: int, freedom: int, oldest: float) -> tuple[Floats, float]:
    """e and n, scaled to keep the trace."""
    # Repeated assets or periods add no dimension, so the rank stands in for the smaller count.
    shape = (assets, len(values)) if assets > freedom else (len(values), freedom)
    shrunk, null = _shrunk_eigenvalues(values, *shape, oldest)
    trace = values.sum() / (shrunk.sum() + null * (assets - len(values)))
    return trace * (shrunk - null), float(trace * null)


def _shrunk_eigenvalues(
    values: Floats, assets: int, freedom: int, oldest: float
) -> tuple[Floats, float]:
    """What replaces each positive eigenvalue, and what replaces those that are zero."""
    ratio, inverse = assets / freedom, 1 / values
    bandwidth = (min(ratio, 1 / ratio) ** 2 / assets) ** 0.35
    # The real part is the smoothed Stein shrinker, and the imaginary part its conjugate.
    stein = (inverse / (inverse * (1 - 1j * bandwidth) - inverse[:, None])).mean(axis=1)
    null = float(1 / ((ratio - 1) * inverse.mean())) if ratio > 1 else 0.0
    x = min(ratio, 1) * (stein - 1)
    if oldest == 1:
        return values / np.abs(1 + x) ** 2, null
    # For rows weighted by wₜ, the best eigenvalue is λ·Im u / Im x, where x = mean wₜu/(1 − wₜu)
    # and the weights average 1. Geometric weights give u in closed form.
    span = -np.log(oldest)
    growth, scale = np.exp(span * x), (1 - oldest) ** 2
    turned = np.abs(growth) * np.sinc(np.minimum(np.abs(span * x.imag) / np.pi, 0.9))
    return values * scale * turned / np.abs(growth - oldest) ** 2, null * scale / span**2 / oldest
