"""A ranker: it orders the factors, best first."""

import numpy as np
import pandas as pd

from factorsieve import Forecast, Ranker, hookimpl


class Method(Ranker):
    """The largest forecast for its uncertainty first."""

    floor: float = 1e-6
    """A factor with less uncertainty than this is taken to be constant, and ranks last."""

    def rank(self, forecast: Forecast, history: pd.DataFrame, rng: np.random.Generator) -> pd.Index:
        uncertainty = forecast.uncertainty
        score = forecast.center.abs() / uncertainty.where(uncertainty > self.floor)
        return score.sort_index().sort_values(ascending=False, kind="stable").index


@hookimpl
def factorsieve_rankers() -> dict[str, type]:
    return {"NAME": Method}
