"""Trading all the way to the target."""

import pandas as pd

from factorsieve import Trader, TradingInputs


class Direct(Trader):
    """Holds the target, whatever it costs to get there."""

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        return target
