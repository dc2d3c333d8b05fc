"""A few principal components of recent returns: a risk model that needs no generator."""

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from factorsieve import Covariance, Factors, Floats, LowRankCovariance, Need, Panel

# In years: how far back returns are read, their half-life, and the weight of the median asset.
_REACH, _HALF_LIFE, _PRIOR = 5, 1, 0.5
# So that daily data costs little more than monthly. The other spans shrink with it.
_MOST_PERIODS = 260
_YEARLY_VARIANCE = 0.3**2


class Statistical(Covariance):
    """The market and the leading components of recent returns, plus each asset's own variance.

    It is quick, stays low-rank, and covers assets with any length of history, or none.
    """

    components: NonNegativeInt = 4
    """How many to add to the market, if there are ten periods and ten assets for each."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    def estimate(self, panel: Panel, factors: Factors, chosen: pd.Index) -> LowRankCovariance:
        return self.of_assets(panel, panel.assets)

    def of_assets(self, panel: Panel, assets: pd.Index) -> LowRankCovariance:
        """For these assets, in the universe or not."""
        if assets.equals(panel.assets):
            return panel.once(self, lambda past: self._estimated(past, assets))
        return self._estimated(panel, assets)

    def _estimated(self, panel: Panel, assets: pd.Index) -> LowRankCovariance:
        returns, per_year = recent_returns(panel, assets), panel.frequency.per_year
        known = np.isfinite(returns)
        root = np.zeros((len(assets), 0))
        if known.any() and len(returns) > 2:
            values = np.where(known, returns, 0)
            market = values.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
            if variance := market @ market / len(market):
                # Betas are pulled towards 1, and an asset without history has just that.
                prior = 0.2 * len(market) * variance
                betas = (market @ values + prior) / (np.square(market) @ known + prior)
                rest = (values - np.outer(market, betas)) * known
                count = min(self.components, min(returns.shape) // 10)
                scores, loadings = _components(rest, count)
                root = np.column_stack([betas * np.sqrt(variance), loadings])
                returns = np.where(known, rest - scores @ loadings.T, np.nan)
        specific = own_variances(returns, per_year)
        return LowRankCovariance(pd.DataFrame(root, assets), pd.Series(specific, assets))


def recent_returns(panel: Panel, assets: pd.Index) -> Floats:
    """The last five years of excess returns, but not more than 260 periods × `assets`."""
    window = min(_REACH * panel.frequency.per_year, _MOST_PERIODS)
    return panel.last(window).returns_of(assets).to_numpy()


def recent_variances(panel: Panel, assets: pd.Index) -> Floats:
    """`own_variances` of `recent_returns`. Strategies on one universe share the work."""

    def compute(past: Panel) -> Floats:
        return own_variances(recent_returns(past, assets), past.frequency.per_year)

    return panel.once(recent_variances, compute) if assets.equals(panel.assets) else compute(panel)


def own_variances(returns: Floats, per_year: int) -> Floats:
    """Of each asset's recent returns about the period's mean, pulled toward the median asset's."""
    year = min(per_year, 2 * _MOST_PERIODS / _REACH)
    known = np.isfinite(returns)
    values = np.where(known, returns, 0)
    if returns.shape[1] > 1:
        values -= known * (values.sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None]
    decay = 0.5 ** (np.arange(len(returns))[::-1] / (_HALF_LIFE * year))
    squares, counts = decay @ np.square(values), decay @ known
    moved = squares > 1e-20
    median = np.median(squares[moved] / counts[moved]) if moved.any() else 0.0
    prior = _PRIOR * year * (median or _YEARLY_VARIANCE / per_year)
    return np.asarray((squares + prior) / (counts + _PRIOR * year))


def _components(returns: Floats, count: int) -> tuple[Floats, Floats]:
    """Scores of unit variance and their loadings, by a few steps of subspace iteration."""
    periods = len(returns)
    sizes = np.sqrt(np.einsum("tn,tn->n", returns, returns))
    scaled = returns / np.where(sizes > 0, sizes, 1)
    basis = np.cos(np.outer(np.arange(periods), 1.0 + np.arange(count)))
    for _ in range(4 if count else 0):
        basis = np.linalg.qr(scaled @ (scaled.T @ basis))[0]
    return basis * np.sqrt(periods), returns.T @ basis / np.sqrt(periods)
