"""The portfolio of least variance."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from factorsieve import Covariance, Floats, Inputs, Panel
from factorsieve_plugins.allocators.optimiser import Optimiser
from factorsieve_plugins.covariances.blend import Blend
from factorsieve_plugins.covariances.dynamic import Dynamic


class MinVariance(Optimiser):
    """The weights of least variance that meet the constraints."""

    goal = "risk"

    covariance: Covariance = Blend()
    """How Σ is estimated. By default `blend`, and on daily data `dynamic`."""
    net: PositiveFloat = 1.0
    """The sum of the weights."""

    def suited_to(self, panel: Panel) -> Self:
        is_named = "covariance" in self.model_fields_set or self.covariance != Blend()
        if is_named or panel.fine.frequency.name != "daily":
            return self
        return self.model_copy(update={"covariance": Dynamic()})

    def expected_returns(self, inputs: Inputs, assets: pd.Index) -> Floats:
        return np.zeros(len(assets))
