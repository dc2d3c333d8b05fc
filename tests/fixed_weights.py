"""Strategies that always want the same weights."""

import pandas as pd

from factorsieve import Allocator, Strategy


class Hold(Allocator):
    weights: dict[str, float]

    @property
    def needs(self):
        return frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        weights = pd.Series(self.weights, dtype=float)
        return weights[weights.index.isin(panel.listed)]


def hold(**weights):
    return Strategy(allocator=Hold(weights=weights))
