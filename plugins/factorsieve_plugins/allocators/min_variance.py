"""The portfolio of least variance."""

import pandas as pd
from pydantic import Field

from factorsieve import Allocator, Covariance, Factors, Forecast, LowRankCovariance, Need, Panel
from factorsieve_plugins.covariances.blend import Blend
from factorsieve_plugins.minimum_variance import dense_minimum_variance, low_rank_minimum_variance


class MinVariance(Allocator):
    """The weights of least variance that sum to 1."""

    covariance: Covariance = Field(default_factory=Blend)
    """How Σ is estimated."""
    long_only: bool = False
    """Allow no short positions."""

    @property
    def needs(self) -> frozenset[Need]:
        return self.covariance.needs

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        risk = self.covariance.estimate(panel, factors, chosen)
        if isinstance(risk, LowRankCovariance):
            root, specific = risk.root.to_numpy(), risk.specific.to_numpy()
            weights = low_rank_minimum_variance(root, specific, self.long_only)
            return pd.Series(weights, risk.root.index)
        return pd.Series(dense_minimum_variance(risk.to_numpy(), self.long_only), risk.index)
