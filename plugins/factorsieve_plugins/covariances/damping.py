"""Returns with their outliers clipped and half of their moving volatility taken out."""

import numpy as np
from numba import njit

from factorsieve import Bools, Floats


@njit(cache=True, error_model="numpy")
def damped(returns: Floats, decay: float, limit: float) -> tuple[Floats, Bools, Floats, Floats]:
    """Each return over the root of its moving volatility, which are known, and the latest root.

    The last answer is each asset's variance that clipping took, over that which it left.
    A return is first clipped to `limit` times the volatility before it. One that repeats the two
    before it is taken for a stale price, and is a gap. A gap gives 0, and moves no volatility.
    """
    periods, assets = returns.shape
    scores, known = np.empty((periods, assets)), np.empty((periods, assets), np.bool_)
    size, count = np.zeros(assets), np.zeros(assets)
    for t in range(periods):
        row, last, earlier, flags = returns[t], returns[t - 1], returns[max(t - 2, 0)], known[t]
        for i in range(assets):
            stale = (row[i] == last[i]) & (row[i] == earlier[i])
            flags[i] = (row[i] == row[i]) & ~(stale & (t > 1))
        for i in range(assets):
            size[i] += abs(row[i]) if flags[i] else 0.0
            count[i] += flags[i]
    # The mean absolute return starts the recursion, since one wild return moves it far less.
    volatility = np.sqrt(np.pi / 2) * size / count
    taken, left = np.zeros(assets), np.zeros(assets)
    for t in range(periods):
        row, flags, out = returns[t], known[t], scores[t]
        for i in range(assets):
            before = volatility[i]
            clipped = min(max(row[i], -limit * before), limit * before)
            after = np.sqrt(decay * before**2 + (1 - decay) * clipped**2)
            volatility[i] = after if flags[i] else before
            out[i] = clipped / np.sqrt(after) if flags[i] else 0.0
            taken[i] += row[i] ** 2 - clipped**2 if flags[i] else 0.0
            left[i] += clipped**2 if flags[i] else 0.0
    return scores, known, np.sqrt(volatility), taken / left
