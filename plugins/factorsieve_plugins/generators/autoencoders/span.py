"""A wide window as a few portfolios, so that a network's size does not grow with the assets."""

from typing import NamedTuple

import numpy as np

from factorsieve import Floats


class Span(NamedTuple):
    """As many portfolios as the window has periods. They hold all that its inputs X do.

    Their inputs are (XXᵀ)^½, scaled to the assets' mean square. That is a rotation of X, so a
    reconstruction has the same mean squared error in either.
    """

    portfolios: Floats
    """Assets × portfolios."""
    loadings: Floats
    """Likewise: each asset as a mix of the portfolios."""

    @staticmethod
    def of(inputs: Floats) -> "Span":
        """From periods × assets, with NaN in the gaps."""
        values, (periods, assets) = np.nan_to_num(inputs), inputs.shape
        squares, vectors = np.linalg.eigh(values @ values.T)
        kept = squares > 1e-10 * squares[-1]
        basis = values.T @ ((vectors[:, kept] / np.sqrt(squares[kept])) @ vectors[:, kept].T)
        scale = np.sqrt(periods / assets)
        # Gaps count as 0, which would shrink an asset's loadings by their share of its periods.
        known = np.isfinite(inputs).mean(axis=0)[:, None]
        return Span(basis * scale, basis / scale / known)

    def narrowed(self, inputs: Floats) -> Floats:
        """Periods × portfolios."""
        return np.nan_to_num(inputs) @ self.portfolios

    def widened(self, layers: list[Floats]) -> list[Floats]:
        """A network of the portfolios as one of the assets."""
        first, *middle, last = layers
        first = np.column_stack([first[:, :-1] @ self.portfolios.T, first[:, -1]])
        return [first, *middle, self.loadings @ last]
