"""Hansen, Lunde and Nason's model confidence set: those that cannot be told from the best."""

from typing import Literal

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.results.significance import SHORTEST, quick_block_size


def confidence_set(losses: pd.DataFrame, resamples: int = 999) -> "pd.Series[float]":
    """Each model's p-value, from its losses in a column of periods × models.

    Those above α form a set that holds the best model with a chance of 1 − α. Whole periods are
    resampled in blocks, so losses may be correlated with each other and over time. A period with
    a gap is left out, and with fewer than 24 periods every p-value is NaN.
    """
    values = losses.dropna().to_numpy(float)
    if len(values) < SHORTEST or not values.size:
        return pd.Series(np.nan, losses.columns)
    # The statistic divides by the spread of each pair's difference, so twins must go in as one.
    gaps = np.array([np.abs(values - column[:, None]).max(axis=0) for column in values.T])
    distinct, places = np.unique(
        (gaps <= 1e-9 * np.abs(values).max()).argmax(axis=0), return_inverse=True
    )
    if len(distinct) == 1:
        return pd.Series(1.0, losses.columns)
    from arch.bootstrap import MCS  # it takes over a second to load

    # The statistic over all pairs is the sharper, but takes resamples × models² of memory.
    method: Literal["r", "max"] = "r" if len(distinct) <= 30 else "max"
    test = MCS(values[:, distinct], 0.1, resamples, quick_block_size(len(values)), method, seed=0)
    with np.errstate(divide="ignore"):
        test.compute()
    p_values = test.pvalues.sort_index().to_numpy()[:, 0]
    if method == "max":
        # That compares each with the average, and so misses one model that beats all the rest.
        p_values = np.minimum(2 * np.minimum(p_values, _beaten(values[:, distinct])), 1)
    return pd.Series(p_values[places], losses.columns)


def _beaten(losses: Floats) -> Floats:
    """Each model's p-value against the rival that beats it most clearly, by Bonferroni's bound."""
    from scipy.special import stdtr

    (periods, count), size = losses.shape, quick_block_size(len(losses))
    means = losses.mean(axis=0)
    blocks = np.mean([np.roll(losses - means, step, axis=0) for step in range(size)], axis=0)
    covariance = blocks.T @ blocks * size / periods / (periods - size)
    variances = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
    behind = np.subtract.outer(means, means) / np.sqrt(np.maximum(variances, 1e-300))
    return np.asarray((count - 1) * stdtr(1.5 * (periods / size - 1), -behind.max(axis=1)))
