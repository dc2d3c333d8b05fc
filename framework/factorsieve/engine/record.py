"""Out-of-sample returns as they accrue: the record that selectors and combiners read."""

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, read_only


class Record:
    """Excess returns before costs, a row for each period earned so far."""

    def __init__(self, calendar: pd.DatetimeIndex, columns: pd.Index) -> None:
        self._calendar = calendar
        self._columns = columns
        self._values = np.empty((len(calendar), len(columns)))
        self._times = np.empty(len(calendar), dtype=np.intp)
        self._count = 0

    def append(self, t: int, returns: Floats) -> None:
        """Add the returns of the period that ends on date t."""
        self._values[self._count], self._times[self._count] = returns, t
        self._count += 1

    def table(self) -> pd.DataFrame:
        """Dates × columns, read-only."""
        dates = self._calendar.take(self._times[: self._count])
        return pd.DataFrame(
            read_only(self._values[: self._count]), dates, self._columns, copy=False
        )

    def follow(self, kappas: pd.Index) -> None:
        """Change to these κ when the number of factors changes.

        A new κ inherits the record of the nearest old one: asked for more factors than there
        were, it would have held them all.
        """
        if not kappas.equals(self._columns):
            nearest = np.abs(kappas.to_numpy()[:, None] - self._columns.to_numpy()).argmin(axis=1)
            self._values, self._columns = self._values[:, nearest], kappas
