"""Instrumented principal components, of Kelly, Pruitt and Su: r = ZΓf + residual."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from factorsieve import (
    CrossSection,
    Factors,
    Floats,
    Generator,
    InputError,
    Panel,
    Period,
    record_repair,
)
from factorsieve_plugins.generators.managed import Managed
from factorsieve_plugins.generators.normalisation import numbered, unit_gross_scales
from factorsieve_plugins.generators.pca import principal_directions
from factorsieve_plugins.generators.running import by_date, dates_of
from factorsieve_plugins.solvers.invertible import whitening


class Moments(NamedTuple):
    """All that the model needs of a period."""

    listed: Floats
    """ZᵀZ over every asset, which sets the factor portfolios."""
    earned: Floats
    """ZᵀZ over the assets that went on to have a return, which enters the loss."""
    products: Floats
    """Zᵀr."""


def moments_of(panel: Panel) -> list[Moments]:
    """Those of each of its periods."""
    return [_moments(period, panel.memo(period.date)) for period in panel.periods]


def _moments(period: Period, memo: dict[Any, Moments]) -> Moments:
    if Moments not in memo:
        z = period.section.ranked.astype(np.float64)
        gram, missing = z.T @ z, z[np.isnan(period.returns)]
        earned = gram - missing.T @ missing if len(missing) else gram
        memo[Moments] = Moments(gram, earned, np.nan_to_num(period.returns) @ z)
    return memo[Moments]


@dataclass(frozen=True)
class IPCAModel:
    """Loadings β = ZΓ. The factors are the returns of the portfolios β(βᵀβ)⁺."""

    gamma: pd.DataFrame
    """Γ, the characteristics and the constant × factors."""

    def history(self, panel: Panel) -> Floats:
        gamma, moments = self.gamma.to_numpy(), moments_of(panel)
        grams = np.array([gamma.T @ each.listed @ gamma for each in moments])
        return _solved(grams, np.array([each.products for each in moments]) @ gamma)

    def loadings_from(self, z: Floats) -> Floats:
        return np.asarray(z @ self.gamma.to_numpy())

    def portfolios(self, section: CrossSection) -> Floats:
        loadings = self.loadings_from(section.ranked)
        return _solved(loadings.T @ loadings, loadings)

    def factors(self, panel: Panel) -> Factors:
        section, names = panel.section, self.gamma.columns

        def earned(part: Panel) -> pd.DataFrame:
            dates = dates_of(part.periods, part)
            return pd.DataFrame(self.history(part) if len(dates) else None, dates, names, float)

        returns = by_date(self, panel, earned)

        @cache
        def loadings() -> pd.DataFrame:
            return pd.DataFrame(self.loadings_from(section.ranked), section.assets, names)

        return Factors(
            returns,
            portfolios=lambda: pd.DataFrame(self.portfolios(section), section.assets, names),
            loadings=loadings,
            residuals=lambda: panel.returns.loc[returns.index] - returns @ loadings().T,
            loadings_from=self.loadings_from,
        )


class IPCA(Generator):
    """Instrumented principal components: loadings that are linear in the characteristics."""

    factors: PositiveInt = 5
    """K. Data with fewer dimensions gives as many as it has."""
    constant: bool = True
    """Let the loadings depend on a constant as well."""
    max_iterations: PositiveInt = 500
    """The most rounds of alternating least squares."""
    tolerance: PositiveFloat = 1e-8
    """Stop once an iteration raises the explained sum of squares by less than this share."""

    @property
    def min_periods(self) -> int:
        return self.factors + 2

    @property
    def warm_starts(self) -> bool:
        return False

    def check(self, panel: Panel) -> None:
        # It needs of the data just what the managed portfolios, its Zᵀr, need.
        Managed(ridge=0).check(panel)

    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> IPCAModel:
        moments, columns = moments_of(panel), panel.section.columns
        used = len(columns) - (not self.constant)
        grams = np.array([each.earned[:used, :used] for each in moments])
        products = np.array([each.products[:used] for each in moments])
        if not products.any():
            raise InputError("no characteristic varies among assets that have returns. Add some.")
        basis = whitening(grams.mean(axis=0), 1e-10)
        record_repair("a collinear or constant characteristic was left out", used - basis.shape[1])
        rotation = self._alternate(basis.T @ grams @ basis, products @ basis)
        lacking = self.factors - rotation.shape[1]
        record_repair("a factor was dropped, as the data has too few dimensions", lacking)

        gamma = np.zeros((len(columns), rotation.shape[1]))
        gamma[:used] = np.linalg.qr(basis @ rotation)[0]
        history = IPCAModel(pd.DataFrame(gamma)).history(panel)
        # As in the paper: Γ has orthogonal columns, and the factors come largest first.
        axes = np.linalg.svd(history, full_matrices=False)[2].T
        gamma = gamma @ axes
        portfolios = IPCAModel(pd.DataFrame(gamma)).portfolios(panel.section)
        scales = unit_gross_scales(portfolios, history @ axes)
        return IPCAModel(pd.DataFrame(gamma / scales, columns, numbered(len(scales))))

    def _alternate(self, grams: Floats, products: Floats) -> Floats:
        """Least squares for f and for Γ in turn, from the principal components of Zᵀr."""
        from scipy.linalg import solve

        gamma = principal_directions(products, self.factors)
        (size, count), periods, explained = gamma.shape, len(grams), 0.0
        for _ in range(self.max_iterations):
            targets = products @ gamma
            factors = _solved(gamma.T @ grams @ gamma, targets)
            before, explained = explained, float(np.vdot(factors, targets))
            if explained - before <= self.tolerance * explained:
                return gamma
            # Γ's equations are Σ ZᵀZ ⊗ ffᵀ. Whitening f turns only Γ's basis, and steadies them.
            factors = np.linalg.qr(factors)[0]
            outer = (factors[:, :, None] * factors[:, None]).reshape(periods, -1)
            blocks = (grams.reshape(periods, -1).T @ outer).reshape(size, size, count, count)
            system = blocks.transpose(0, 2, 1, 3).reshape(size * count, -1)
            system += 1e-10 * np.diag(system).mean() * np.eye(len(system))
            solution = solve(system, (products.T @ factors).ravel(), assume_a="pos")
            gamma = np.linalg.qr(solution.reshape(size, count))[0]
        record_repair("IPCA stopped at max_iterations before it had converged")
        return gamma


def _solved(grams: Floats, rows: Floats) -> Floats:
    """G⁺x for each row x. Rank is judged on the correlations, as a factor's scale is arbitrary."""
    scale = np.sqrt(np.maximum(np.diagonal(grams, axis1=-2, axis2=-1), 1e-300))
    inverse = np.linalg.pinv(grams / scale[..., None] / scale[..., None, :], 1e-12, hermitian=True)
    return np.asarray((inverse @ (rows / scale)[..., None])[..., 0] / scale)
