"""A covariance of asset returns, kept in the form that optimisers can exploit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats


@dataclass(frozen=True)
class LowRankCovariance:
    """Σ = root·rootᵀ + diag(specific), per period."""

    root: pd.DataFrame
    """Assets × rank."""
    specific: "pd.Series[float]"
    """Residual variances, by asset."""

    def dense(self) -> pd.DataFrame:
        """Σ itself, assets × assets."""
        root, assets = self.root.to_numpy(), self.root.index
        values: Floats = root @ root.T + np.diag(self.specific.loc[assets].to_numpy())
        return pd.DataFrame(values, assets, assets, copy=False)
