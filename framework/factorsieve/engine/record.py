"""Out-of-sample returns as they accrue: the record that selectors and combiners read."""

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, read_only


class Record:
    """Excess returns, a row for each period earned so far."""

    def __init__(self, columns: pd.Index) -> None:
        self._columns = columns
        self._values = np.empty((64, len(columns)))
        self._dates = np.empty(64, dtype="datetime64[us]")
        self._count = 0

    def append(self, date: pd.Timestamp, returns: Floats) -> None:
        """Add the returns of the period that ends on `date`."""
        if self._count == len(self._dates):
            self._values = np.concatenate([self._values, self._values])
            self._dates = np.concatenate([self._dates, self._dates])
        self._values[self._count], self._dates[self._count] = returns, date.to_datetime64()
        self._count += 1

    def table(self) -> pd.DataFrame:
        """Dates × columns, read-only."""
        dates = pd.DatetimeIndex(self._dates[: self._count], name="date")
        values = read_only(self._values[: self._count])
        return pd.DataFrame(values, dates, self._columns, copy=False)

    def follow(self, kappas: pd.Index) -> None:
        """Change to these κ when the number of factors changes.

        A new κ inherits the record of the nearest old one: asked for more factors than there
        were, it would have held them all.
        """
        if not kappas.equals(self._columns):
            nearest = np.abs(kappas.to_numpy()[:, None] - self._columns.to_numpy()).argmin(axis=1)
            self._values, self._columns = self._values[:, nearest], kappas
