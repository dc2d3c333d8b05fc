"""Each asset as a moving beta times the market, plus a residual, at today's volatility."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve import Floats

HALF_LIVES = 5
"""How far back a moving average looks. Older periods would carry 3% of its weight."""


class MarketModel(NamedTuple):
    """The next return is `scale`·(`beta`·market + `own`·residual), both of variance 1."""

    assets: pd.Index
    scale: Floats
    beta: Floats
    own: Floats
    residuals: Floats
    """Periods × assets, times the roots of the long-run weights, at variance 1; 0 in the gaps."""
    recent: Floats
    """The latest of the same residuals under the recent weights, which add up to 1."""
    presence: Floats
    """The share of the recent weights for which each asset has a return."""
    jumps: float
    """The variance of what was clipped, in units of `scale`², for the median asset."""
    gaps: int
    """How many returns are missing or stale after each asset's first."""


def market_model(
    returns: pd.DataFrame, half_life: int, recent_half_life: int, clip: float, needed: int
) -> MarketModel | None:
    """For the assets with `needed` returns in the latest `half_life`, if there are any."""
    from factorsieve_plugins.covariances.damping import damped

    values = np.require(returns.to_numpy(), requirements="C")
    scores, known, latest, jumps = damped(values, 0.5 ** (1 / recent_half_life), clip)
    usable = (known[-half_life:].sum(axis=0) >= needed) & (latest > 0)
    if not usable.any():
        return None
    if not usable.all():
        scores, known = scores.compress(usable, axis=1), known.compress(usable, axis=1)
    present, age = known.astype(float), np.arange(len(scores))[::-1]
    slow, recent = 0.5 ** (age / half_life), 0.5 ** (age / recent_half_life)
    mass = slow @ present
    scale = np.sqrt(np.einsum("t,ti,ti->i", slow, scores, scores) / mass)
    counts = np.count_nonzero(known, axis=1)
    market = scores @ (1 / scale) / np.maximum(counts, 1)
    market /= np.sqrt(slow @ market**2 / slow.sum()) or 1
    products = np.stack([slow, recent]) * market
    moments, weights = products @ scores, np.maximum(products * market @ present, 1e-300)
    long_run = moments[0] / weights[0]
    # A recent period that an asset lacks counts for its long-run beta.
    beta = long_run + (moments[1] - long_run * weights[1]) / (products[1] @ market or 1) / 2
    present *= market[:, None]
    present *= long_run
    scores -= present
    scores *= np.sqrt(slow)[:, None]
    length = np.sqrt(np.einsum("ti,ti->i", scores, scores))
    scores *= np.sqrt(len(scores) - 1) / np.where(length > 1e-8 * scale, length, np.inf)
    gaps = int(known.size - counts.sum() - known.argmax(axis=0).sum())
    own = length / np.sqrt(mass) / scale
    rows = slice(-HALF_LIVES * recent_half_life, None)
    reweighted = recent[rows] / slow[rows] / recent[rows].sum() * slow.sum() / (len(scores) - 1)
    lately = scores[rows] * np.sqrt(reweighted)[:, None] * np.sqrt(mass / slow.sum())
    assets, jump = returns.columns[usable], float(np.median(jumps[usable]))
    presence = recent[rows] @ known[rows] / recent[rows].sum()
    return MarketModel(
        assets, scale * latest[usable], beta / scale, own, scores, lately, presence, jump, gaps
    )
