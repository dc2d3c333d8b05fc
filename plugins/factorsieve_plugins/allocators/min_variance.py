"""The portfolio of least variance."""

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from factorsieve import Covariance, Floats, Inputs
from factorsieve_plugins.allocators.optimiser import Optimiser
from factorsieve_plugins.covariances.blend import Blend


class MinVariance(Optimiser):
    """The weights of least variance that meet the constraints."""

    goal = "risk"

    covariance: Covariance = Blend()
    """How Σ is estimated."""
    net: PositiveFloat = 1.0
    """The sum of the weights."""

    def expected_returns(self, inputs: Inputs, assets: pd.Index) -> Floats:
        return np.zeros(len(assets))
