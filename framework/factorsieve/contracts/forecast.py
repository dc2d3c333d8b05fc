"""One forecast type for all forecasters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, read_only
from factorsieve.contracts.covariance import checked_matrix
from factorsieve.contracts.labelled import finite_values, positions_of
from factorsieve.contracts.track_record import TrackRecord
from factorsieve.errors import PluginError
from factorsieve.repairs import record_repair

CROSSED = "crossed quantiles were sorted"


@dataclass(frozen=True)
class Forecast:
    """Each factor's excess return one period ahead."""

    center: "pd.Series[float]"
    """The mean or the median, by factor."""
    quantiles: pd.DataFrame
    """Levels × factors, with levels strictly between 0 and 1."""
    covariance: pd.DataFrame | None = None
    """Optionally, the joint covariance of the returns, factors × factors."""
    record: TrackRecord = field(default_factory=TrackRecord, repr=False, compare=False)
    """The forecaster's earlier forecasts and their outcomes. The loop fills it in."""
    trust: Mapping[str, float] | None = None
    """Set by an allocator's `weigh`: how far it believed each part, such as the `center`."""

    @staticmethod
    def from_quantiles(
        quantiles: pd.DataFrame, levels: Sequence[float] | None = None
    ) -> "Forecast":
        """From ascending levels that include 0.5, the centre; keeping only `levels`, if given.

        Crossed quantiles are sorted first, and the repair is recorded.
        """
        table = pd.DataFrame(_uncrossed(quantiles.to_numpy()), quantiles.index, quantiles.columns)
        center = table.iloc[list(table.index).index(0.5)]
        return Forecast(center, table if levels is None else table.loc[list(levels)])

    @property
    def uncertainty(self) -> "pd.Series[float]":
        """U = the mean over levels of |quantile − centre|, by factor."""
        order = positions_of(self.center.index, self.quantiles.columns, "the quantiles")
        distance = np.abs(self.quantiles.to_numpy()[:, order] - self.center.to_numpy())
        return pd.Series(distance.mean(axis=0), self.center.index)

    def copy(self) -> "Forecast":
        """The same values in tables of its own."""
        joint = None if self.covariance is None else self.covariance.copy(deep=False)
        center, quantiles = self.center.copy(deep=False), self.quantiles.copy(deep=False)
        return Forecast(center, quantiles, joint, self.record, self.trust)


def checked_forecast(forecast: object, factors: pd.Index) -> Forecast:
    """A forecaster's answer in the order of `factors`, with crossed quantiles sorted."""
    if not isinstance(forecast, Forecast):
        raise PluginError(f"it must return a factorsieve.Forecast, not {type(forecast).__name__}.")
    center = finite_values(forecast.center, pd.Series, "the center")
    center = center[positions_of(factors, forecast.center.index, "the center, by factor,")]
    values = finite_values(forecast.quantiles, pd.DataFrame, "the quantiles")
    columns = forecast.quantiles.columns
    values = values[:, positions_of(factors, columns, "the quantiles, a column per factor,")]
    levels = forecast.quantiles.index.to_numpy()
    if levels.dtype.kind != "f" or not len(levels) or not ((levels > 0) & (levels < 1)).all():
        raise PluginError(
            f"the rows of the quantiles must be labelled with levels between 0 and 1, "
            f"not {levels[:5].tolist()}."
        )
    values = read_only(_uncrossed(values[np.argsort(levels)]))
    return Forecast(
        pd.Series(read_only(center), factors, copy=False),
        pd.DataFrame(values, np.sort(levels), factors, copy=False),
        None if forecast.covariance is None else _checked_covariance(forecast.covariance, factors),
    )


def _checked_covariance(table: pd.DataFrame, factors: pd.Index) -> pd.DataFrame:
    values = checked_matrix(table, factors).copy()
    return pd.DataFrame(read_only(values), factors, factors, copy=False)


def _uncrossed(quantiles: Floats) -> Floats:
    record_repair(CROSSED, (np.diff(quantiles, axis=0) < 0).any(axis=0).sum())
    return np.sort(quantiles, axis=0)
