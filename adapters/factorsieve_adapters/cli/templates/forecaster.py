"""A forecaster: it gives a centre and quantiles for each factor's next return."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from factorsieve import Forecast, Forecaster, hookimpl


class Method(Forecaster):
    """Normal quantiles around the long-run mean, with a volatility that follows recent returns."""

    halflife: float = 12
    """Periods after which a return counts half as much towards the volatility."""

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        # `history` is dates × factors. Take any random numbers from `rng`.
        center = history.mean()
        volatility = history.ewm(halflife=self.halflife).std().iloc[-1]
        levels = [0.1, 0.5, 0.9]
        rows = [center + NormalDist().inv_cdf(level) * volatility for level in levels]
        return Forecast(center=center, quantiles=pd.DataFrame(rows, index=levels))


@hookimpl
def factorsieve_forecasters() -> dict[str, type]:
    return {"NAME": Method}
