"""One date's characteristics, and the managed portfolios that they define."""

from functools import cached_property

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints, read_only
from factorsieve.data.market import Market

CONSTANT = "constant"


class CrossSection:
    """The universe on one date. Arrays have a row per asset, in the order of `assets`."""

    def __init__(self, market: Market, t: int, rows: Ints) -> None:
        today = slice(market.offsets[t], market.offsets[t + 1])
        self.date: pd.Timestamp = market.dates[t]
        self.assets: pd.Index = market.names[market.codes[rows]]
        self.columns: pd.Index = market.characteristic_names.insert(
            len(market.characteristic_names), CONSTANT
        )
        """The characteristics and then the constant: the P columns of `ranked`."""
        self._listed = market.characteristics[today]
        self._rows = rows - today.start
        self._inverses: dict[float, Floats] = {}

    @property
    def characteristics(self) -> pd.DataFrame:
        """Assets × characteristics as they were read, with any publication lag applied."""
        return pd.DataFrame(self._listed[self._rows], self.assets, self.columns[:-1], copy=False)

    @cached_property
    def is_described(self) -> bool:
        """Whether any characteristic is known yet, which under a lag is not so at first."""
        return any(np.isfinite(column[self._rows]).any() for column in self._listed.T)

    @cached_property
    def ranked(self) -> Floats:
        """Z, assets × P in float32: 2·rank/(n + 1) − 1, gaps as 0, and a last column of ones."""
        z = np.ones((len(self.assets), len(self.columns)), dtype=np.float32)
        z[:, :-1] = scaled_ranks(self._listed.T[:, self._rows].T)
        return read_only(z)

    def managed_portfolios(self, ridge: float, weights: Floats) -> Floats:
        """The asset weights Z(ZᵀZ/N + ρI)⁻¹Wᵀ/N that earn the K factors W·x, assets × K."""
        return self.ranked.astype(np.float64) @ (self._inverse(ridge) @ weights.T)

    def managed_returns(self, ridge: float, returns: Floats) -> Floats:
        """x = (ZᵀZ/N + ρI)⁻¹Zᵀr/N, with a missing return counted as 0."""
        return self._inverse(ridge) @ (np.nan_to_num(returns) @ self.ranked.astype(np.float64))

    def _inverse(self, ridge: float) -> Floats:
        if ridge not in self._inverses:
            z = self.ranked.astype(np.float64)
            gram = z.T @ z + ridge * len(z) * np.eye(z.shape[1])
            self._inverses[ridge] = (
                np.linalg.inv(gram) if ridge else np.linalg.pinv(gram, 1e-10, hermitian=True)
            )
        return self._inverses[ridge]


def scaled_ranks(values: Floats) -> Floats:
    """Each column's 2·rank/(n + 1) − 1 among its n known values, ties averaged and gaps 0."""
    columns = np.ascontiguousarray(values.T)
    known = np.isfinite(columns)
    # NumPy's vectorised sort falls back to a slow one at the sight of a NaN.
    columns = np.where(known, columns, np.inf)
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    opens_run = np.ones(columns.shape, dtype=bool)
    opens_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(opens_run)
    lengths = np.diff(starts, append=columns.size)
    twice_rank = np.repeat(2 * (starts % max(len(values), 1)) + lengths + 1, lengths)
    ranks = np.empty(columns.shape)
    np.put_along_axis(ranks, order, twice_rank.reshape(columns.shape), axis=1)
    return np.where(known, ranks / (known.sum(axis=1, keepdims=True) + 1) - 1, 0.0).T
