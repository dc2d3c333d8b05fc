"""Capping, scaling and drifting weights."""

import numpy as np

from factorsieve.arrays import Floats


def keep_largest(weights: Floats, limit: int | None) -> Floats:
    """Zero all but the `limit` largest weights in size, in each column. Ties go to earlier rows."""
    if limit is None or len(weights) <= limit:
        return weights
    if not limit:
        return np.zeros_like(weights)
    size = np.abs(weights)
    smallest = np.partition(size, -limit, axis=0)[-limit]
    kept = size >= smallest
    if np.count_nonzero(kept) > limit * smallest.size:
        tied = size == smallest
        kept &= ~tied | (tied.cumsum(axis=0) <= limit - (size > smallest).sum(axis=0))
    return np.where(kept, weights, 0)


def scale_to_gross(weights: Floats, gross: float) -> Floats:
    """Scale each column to Σ|w| = `gross`. A column without exposure stays in cash."""
    exposure = np.abs(weights).sum(axis=0)
    return weights * (gross / np.where(exposure > 0, exposure, np.inf))


def drifted(weights: Floats, returns: Floats, portfolio_return: Floats | float) -> Floats:
    """The weights after a period without trading: w(1 + r)/(1 + portfolio return)."""
    return weights * (1 + returns) / (1 + portfolio_return)
