"""Forecasts beside what came true."""

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.forecast import Forecast

COLUMNS = ["date", "factor", "level", "quantile", "historical", "center", "outcome"]


class Scorecard:
    """Each forecast, the plain quantiles of the history that it was made from, and the outcome."""

    def __init__(self) -> None:
        self._dates: list[pd.Timestamp] = []
        self._forecasts: list[Forecast] = []
        self._historical: list[Floats] = []
        self._outcomes: dict[int, Floats] = {}

    def add(self, date: pd.Timestamp, forecast: Forecast, history: pd.DataFrame) -> None:
        """Note the forecast made on `date`."""
        ordered = np.sort(history.to_numpy(), axis=0)
        place = forecast.quantiles.index.to_numpy() * (len(ordered) - 1)
        below, share = place.astype(int), (place % 1)[:, None]
        above = np.minimum(below + 1, len(ordered) - 1)
        self._dates.append(date)
        self._forecasts.append(forecast)
        self._historical.append((1 - share) * ordered[below] + share * ordered[above])

    def settle(self, history: pd.DataFrame) -> None:
        """Take the last forecast's outcome from the same fit's history, one period on."""
        if history.columns.equals(self._forecasts[-1].center.index):
            self._outcomes[len(self._forecasts) - 1] = history.to_numpy()[-1].copy()

    def table(self) -> pd.DataFrame:
        """A row for each date, level and factor."""
        parts = []
        for i, (forecast, historical) in enumerate(
            zip(self._forecasts, self._historical, strict=True)
        ):
            quantiles = forecast.quantiles
            columns = [
                quantiles.columns.to_numpy(object),
                quantiles.index.to_numpy()[:, None],
                quantiles.to_numpy(),
                historical,
                forecast.center.to_numpy(),
                self._outcomes.get(i, np.nan),
            ]
            parts.append([column.ravel() for column in np.broadcast_arrays(*columns)])
        dates = pd.DatetimeIndex(self._dates).repeat([each.size for each in self._historical])
        values = [dates, *map(np.concatenate, zip(*parts, strict=True))]
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True))).astype({"factor": str})
