"""Hansen, Lunde and Nason's model confidence set: those that cannot be told from the best."""

from typing import Literal

import numpy as np
import pandas as pd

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
    return pd.Series(test.pvalues.sort_index().to_numpy()[places, 0], losses.columns)
