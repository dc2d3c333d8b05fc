"""Quantile levels as a parameter, and a forecast at them."""

from collections.abc import Iterable
from statistics import NormalDist
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from factorsieve import Floats, Forecast


def _tidy(levels: tuple[float, ...]) -> tuple[float, ...]:
    # Rounded, so that (1 − 0.8)/2 is the level 0.1.
    return tuple(sorted({round(level, 9) for level in levels}))


Levels = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...],
    Field(min_length=1, max_length=999),
    AfterValidator(_tidy),
]
"""The type of a forecaster's `levels`: numbers between 0 and 1, which it sorts."""
DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""The usual levels."""


def normal_scores(levels: Iterable[float]) -> Floats:
    """The standard normal's quantiles."""
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def labelled(
    center: Floats, quantiles: Floats, levels: tuple[float, ...], history: pd.DataFrame
) -> Forecast:
    """A forecast from arrays in the order of the history's factors."""
    return Forecast(
        pd.Series(center, history.columns, copy=False),
        pd.DataFrame(quantiles, np.array(levels), history.columns, copy=False),
    )
