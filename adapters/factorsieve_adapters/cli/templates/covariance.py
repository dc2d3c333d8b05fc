"""A covariance estimator, for the allocators that take one, such as `min_variance`."""

import numpy as np
import pandas as pd

from factorsieve import Covariance, Factors, Need, Panel, hookimpl


class Method(Covariance):
    """Each asset's own variance, and one correlation for all pairs."""

    correlation: float = 0.3

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()  # add "factors", "loadings" or "residuals" to be handed the factors

    def estimate(self, panel: Panel, factors: Factors, chosen: pd.Index) -> pd.DataFrame:
        volatility = panel.returns.std()
        volatility = volatility[volatility > 1e-12]  # an asset that is left out is not held
        correlation = self.correlation + (1 - self.correlation) * np.eye(len(volatility))
        values = correlation * np.outer(volatility, volatility)
        return pd.DataFrame(values, volatility.index, volatility.index)


@hookimpl
def factorsieve_covariances() -> dict[str, type]:
    return {"NAME": Method}
