"""Where a signal is going, learned from how it and the characteristics have moved so far.

As in Gârleanu and Pedersen (2013), a trader that closes the share a of its gap each period
should aim at a·Σ(1 − a)ʲ·E[signal, j periods on]. That keeps slow parts and fades fast ones.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve import Floats

# In years: the half-lives of the moving averages, and that of what is learned.
_AVERAGES, _MEMORY = np.array([1 / 12, 1 / 2]), 5
_RIDGE = 1e-3
_STEPS = np.arange(4)


class Persistence(NamedTuple):
    """The latest features x of each asset, and the sums of xxᵀ and of x·(next x)ᵀ."""

    assets: pd.Index
    features: Floats
    """What the characteristics leave of the signal, its moving averages, and they themselves."""
    slopes: Floats
    """b, for which the signal is x·b."""
    now: Floats
    ahead: Floats

    def fading(self, rates: Floats) -> Floats:
        """Each asset's aim less its signal, at its own rate: a line between those of a few."""
        low, high = rates.min(), rates.max()
        if low == high:
            return np.asarray(self._fading(np.array([low]))[0])
        grid = low * (high / low) ** (_STEPS / _STEPS[-1])
        shares = np.maximum(1 - np.abs(np.interp(rates, grid, _STEPS) - _STEPS[:, None]), 0)
        return np.asarray((shares * self._fading(grid)).sum(axis=0))

    def _fading(self, grid: Floats) -> Floats:
        """The aim is x·β, where β solves the discounted sum's recursion in least squares."""
        rates, sizes = grid[:, None, None], self.now.diagonal()
        ridges = (_RIDGE * rates * sizes + 1e-6) * np.eye(len(sizes))
        moves = (1 - rates) * ((self.ahead - self.now) @ self.slopes)[:, None]
        slopes = np.linalg.solve(self.now - (1 - rates) * self.ahead + ridges, moves)[..., 0]
        changes = slopes @ self.features.T
        # The signal has a mean square of 1, so only a failed fit can move it much further.
        return np.asarray(changes * (np.square(changes).mean(axis=1, keepdims=True) < 2))


def followed(
    last: Persistence | None, assets: pd.Index, signal: Floats, traits: Floats, per_year: int
) -> Persistence:
    """With one more date. `signal` has a mean square of 1, so that all dates count alike."""
    gram = traits.T @ traits + 1e-6 * len(traits) * np.eye(traits.shape[1])
    slopes = np.linalg.solve(gram, signal @ traits)
    rest = signal - traits @ slopes
    features = np.column_stack([np.outer(rest, np.ones(1 + len(_AVERAGES))), traits])
    slopes = np.concatenate([[1.0], np.zeros(len(_AVERAGES)), slopes])
    if last is None or len(last.slopes) != len(slopes):
        nothing = np.zeros((len(slopes), len(slopes)))
        return Persistence(assets, features, slopes, nothing, nothing)
    places = last.assets.get_indexer(assets)
    both = np.flatnonzero(places >= 0)
    before, averages = last.features[places[both]], slice(1, 1 + len(_AVERAGES))
    kept = 0.5 ** (1 / (_AVERAGES * per_year))
    features[both, averages] = kept * before[:, averages] + (1 - kept) * rest[both, None]
    decay, count = 0.5 ** (1 / (_MEMORY * per_year)), max(len(both), 1)
    now = decay * last.now + before.T @ before / count
    ahead = decay * last.ahead + before.T @ features[both] / count
    return Persistence(assets, features, slopes, now, ahead)
