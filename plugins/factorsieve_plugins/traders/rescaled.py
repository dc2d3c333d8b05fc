"""The ensemble of Engel et al.: the largest positions, scaled back up."""

import numpy as np
import pandas as pd

from factorsieve import BENCHMARK_ASSET, Trader, TradingInputs, keep_largest, scale_to_gross


class Rescaled(Trader):
    """Keeps the largest positions, at the gross exposure that the members had before netting.

    It is blind to costs, and to every limit but the number of names.
    """

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        if (limit := inputs.limits.mandate.max_positions) is None:
            return target
        weights, stocks = target.to_numpy(copy=True), target.index != BENCHMARK_ASSET
        gross = np.abs(weights[stocks]).sum()
        if inputs.members:
            sizes = [m.weights.drop(BENCHMARK_ASSET, errors="ignore").abs() for m in inputs.members]
            gross = sum(abs(m.share) * s.sum() for m, s in zip(inputs.members, sizes, strict=True))
            gross = max(gross - inputs.frozen.abs().sum(), 0)
        # The benchmark keeps its share, and takes one of the places.
        places = max(limit - len(inputs.frozen) - int((~stocks).sum()), 0)
        weights[stocks] = scale_to_gross(keep_largest(weights[stocks], places), gross)
        return pd.Series(weights, target.index)
