"""The best trade-off between the factors' forecast returns and variance."""

import pandas as pd

from factorsieve import Covariance, Floats, Inputs, Need, record_repair
from factorsieve_plugins.allocators.optimiser import Optimiser
from factorsieve_plugins.covariances.factor import FactorCovariance


class MeanVariance(Optimiser):
    """Maximises μᵀw − ½·risk_aversion·wᵀΣw, with μ the loadings times the chosen forecasts."""

    covariance: Covariance = FactorCovariance()
    """How Σ is estimated."""

    @property
    def needs(self) -> frozenset[Need]:
        return self.covariance.needs | {"factors", "forecast", "loadings"}

    def expected_returns(self, inputs: Inputs, assets: pd.Index) -> Floats:
        factors, forecast, chosen = inputs.factors, inputs.forecast, inputs.chosen
        means = (factors.loadings[chosen] @ forecast.center[chosen]).reindex(assets)
        record_repair("an asset without loadings had no expected excess return", means.isna().sum())
        return means.fillna(0.0).to_numpy()
