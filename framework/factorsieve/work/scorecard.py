"""Keeps a forecaster's record as the loop runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.track_record import Folds, Issued, TrackRecord

COLUMNS = ["date", "factor", "level", "quantile", "historical", "center", "mean", "outcome"]

_SHORT = 1000
"""A longer history is sorted again only when it has moved on by a hundredth of its length."""


class Scorecard:
    """Each forecast, the plain quantiles of the history that it was made from, and the outcome."""

    def __init__(self, predictive: bool) -> None:
        self.predictive = predictive
        self.issued: list[Issued] = []
        self._settled: list[Issued] = []
        self._folds = Folds()
        self._historical: list[Floats] = []
        self._age = 0

    def record(self, latest: Issued | None = None) -> TrackRecord:
        """The forecasts settled so far."""
        return TrackRecord(self._settled, latest, self._folds)

    def add(
        self,
        date: pd.Timestamp,
        forecast: Forecast,
        history: pd.DataFrame,
        members: Sequence[Issued] = (),
    ) -> Forecast:
        """Note the forecast made on `date`, and give it back with its record."""
        issued = Issued.of(forecast.center, forecast.quantiles, history, self.predictive, members)
        issued = issued if issued.date == date else replace(issued, date=date)
        self._historical.append(self._plain_quantiles(history, issued))
        self.issued.append(issued)
        return replace(forecast, record=self.record(issued))

    def settle(self, history: pd.DataFrame, refitted: bool) -> None:
        """Take the last forecast's outcome from the same fit's history, one period on."""
        if not self.issued or (self._settled and self._settled[-1] is self.issued[-1]):
            return
        if history.index[-1] > (last := self.issued[-1]).date:
            outcome = np.array(history.to_numpy()[-1])
            if not history.columns.equals(last.factors):
                outcome = pd.Series(outcome, history.columns).reindex(last.factors).to_numpy()
            self.issued[-1] = last.settled(outcome)
            self._settled.append(self.issued[-1])
        if refitted:
            self._age = len(history)

    def _plain_quantiles(self, history: pd.DataFrame, issued: Issued) -> Floats:
        self._age += 1
        if self.issued and len(history) > max(_SHORT, 100 * self._age):
            last = self.issued[-1]
            if last.factors.equals(issued.factors) and np.array_equal(last.levels, issued.levels):
                return self._historical[-1]
        self._age = 0
        ordered = np.sort(history.to_numpy(), axis=0)
        place = issued.levels * (len(ordered) - 1)
        below, share = place.astype(int), (place % 1)[:, None]
        above = np.minimum(below + 1, len(ordered) - 1)
        return np.asarray((1 - share) * ordered[below] + share * ordered[above])

    def table(self) -> pd.DataFrame:
        """A row for each date, level and factor."""
        parts = []
        for each, historical in zip(self.issued, self._historical, strict=True):
            columns = [each.factors.to_numpy(object), each.levels[:, None], each.quantiles]
            columns += [historical, each.center, each.mean, each.outcome]
            parts.append([column.ravel() for column in np.broadcast_arrays(*columns)])
        dates = pd.DatetimeIndex([each.date for each in self.issued])
        values = [
            dates.repeat([each.size for each in self._historical]),
            *map(np.concatenate, zip(*parts, strict=True)),
        ]
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True))).astype({"factor": str})
