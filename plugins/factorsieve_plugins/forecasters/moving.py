"""Moving averages, on every date for training or on the latest alone for a forecast."""

import math

import numpy as np
import pandas as pd

from factorsieve import Floats, Ints
from factorsieve_plugins.years import periods_a_year

MEMORY = 1200
"""The latest periods that are learned from, so that a long history costs no more."""


def moving_mean(values: Floats, decay: float, latest: bool = False) -> Floats:
    """The mean down the rows, with a weight of `decay` to the power of a row's age."""
    # Older rows weigh less than rounding does.
    reach = len(values) if decay == 1 else math.ceil(-37 / math.log(max(decay, 1e-300)))
    weights = decay ** np.arange(min(reach, len(values)), dtype=float)
    if latest:
        return np.asarray(np.einsum("t,tk->k", weights[::-1], values[-reach:]) / weights.sum())[
            None
        ]
    if decay == 1:
        return np.asarray(np.cumsum(values, axis=0) / np.cumsum(weights)[:, None])
    sums, step = np.array(values, order="C"), 1
    while step < len(weights):  # each pass doubles the rows that a sum covers
        sums[step:] += decay**step * sums[:-step]
        step *= 2
    return np.asarray(sums / np.cumsum(decay ** np.arange(len(values)))[:, None])


def seasonal_mean(values: Floats, season: int, latest: bool = False) -> tuple[Floats, Ints]:
    """The mean of the rows a whole number of seasons before the next one, and their count."""
    rows = np.arange(len(values))[-1 if latest else 0 :]
    counts = (rows[:, None] + 1) // season
    if latest:
        sums = values[-season::-season].sum(axis=0, keepdims=True) * (counts > 0)
    else:
        sums = np.zeros(values.shape)
        for phase in range(season):
            ahead = sums[phase + season - 1 :: season]
            ahead[:] = np.cumsum(values[phase::season], axis=0)[: len(ahead)]
    return sums / np.maximum(counts, 1), counts


def usual_decay(history: pd.DataFrame) -> float:
    """How fast volatility is forgotten: 0.88 for months or longer, and 0.94 for days or weeks."""
    return 0.88 if periods_a_year(history) <= 13 else 0.94


def over(values: Floats, scale: Floats) -> Floats:
    """values / scale, and 0 where the scale is."""
    return np.asarray(values / np.where(scale > 0, scale, np.inf))
