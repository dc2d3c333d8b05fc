"""A wide window as a few portfolios, so that a network's size does not grow with the assets."""

import numpy as np

from factorsieve import Floats


def spanning_portfolios(inputs: Floats) -> Floats:
    """Assets × periods: portfolios that hold all that the inputs X do, periods × assets.

    Their inputs are (XXᵀ)^½, which is a rotation of X, scaled to the assets' mean square.
    """
    values, (periods, assets) = np.nan_to_num(inputs), inputs.shape
    squares, vectors = np.linalg.eigh(values @ values.T)
    kept = squares > 1e-10 * squares[-1]
    inverse_root = (vectors[:, kept] / np.sqrt(squares[kept])) @ vectors[:, kept].T
    return np.asarray(values.T @ inverse_root * np.sqrt(periods / assets))


def widened(layers: list[Floats], portfolios: Floats) -> list[Floats]:
    """An encoder of the portfolios as one of the assets."""
    first = np.column_stack([layers[0][:, :-1] @ portfolios.T, layers[0][:, -1]])
    return [first, *layers[1:]]
