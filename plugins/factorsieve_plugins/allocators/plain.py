"""Allocators that need no factors."""

import pandas as pd

from factorsieve import Allocator, Factors, Forecast, Need, Panel


class EqualWeight(Allocator):
    """The same weight on every asset of the universe, fully invested."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        return pd.Series(1 / len(panel.assets), panel.assets)
