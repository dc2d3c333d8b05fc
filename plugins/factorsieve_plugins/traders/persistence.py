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
        grid = np.unique(np.geomspace(rates.min(), rates.max(), 4))
        places = np.interp(rates, grid, steps := np.arange(len(grid)))
        shares = np.maximum(1 - np.abs(places - steps[:, None]), 0)
        return np.asarray((shares * [self._fading(rate) for rate in grid]).sum(axis=0))

    def _fading(self, rate: float) -> Floats:
        """The aim is x·β, where β solves the discounted sum's recursion in least squares."""
        sizes = self.now.diagonal()
        system = self.now - (1 - rate) * self.ahead + np.diag(_RIDGE * rate * sizes + 1e-6)
        moves = (1 - rate) * (self.ahead - self.now) @ self.slopes
        change = self.features @ np.linalg.solve(system, moves)
        # The signal has a mean square of 1, so only a failed fit can move it much further.
        return np.asarray(change * (np.square(change).mean() < 2))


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
