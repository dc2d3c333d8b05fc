"""Fixes the scale and sign that a latent factor leaves open."""

import numpy as np
import pandas as pd

from factorsieve import Floats


def unit_gross_scales(portfolios: Floats, returns: Floats) -> Floats:
    """Multipliers that give each factor's portfolio gross exposure 1 and a past mean ≥ 0.

    Without them, ranking by uncertainty would rank each factor's arbitrary scale.
    """
    gross = np.abs(portfolios).sum(axis=0)
    return np.where(returns.mean(axis=0) < 0, -1.0, 1.0) / np.where(gross > 1e-12, gross, 1.0)


def numbered(count: int) -> pd.Index:
    """Labels for latent factors: f1, f2, ..."""
    return pd.Index([f"f{k + 1}" for k in range(count)], dtype=object)
