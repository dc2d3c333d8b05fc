"""A selector that drops factors only on evidence."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Floats, Selector
from factorsieve_plugins.years import a_year


class _Sums(NamedTuple):
    """Over the record so far: of each κ's returns, their squares, and their products with all's."""

    kappas: pd.Index
    periods: int
    totals: Floats


class Cautious(Selector):
    """Keeps every factor, unless a smaller κ has had a clearly higher Sharpe ratio."""

    margin: float = Field(default=4.0, ge=0)
    """The standard errors that are taken off each κ's lead over keeping every factor. It is
    high because many κ compete, and the default allocator already shrinks doubtful factors."""
    hurdle: float = Field(default=0.1, ge=0)
    """The share of the Sharpe ratio with every factor that is also taken off. Dropping factors
    adds trading, which the record does not show."""
    warm_up: int | None = Field(default=None, ge=3)
    """Every factor is kept until the record has this many periods.
    By default they are those of a year, and at least 12."""

    def select(self, record: pd.DataFrame, previous: _Sums | None) -> tuple[int, _Sums | None]:
        """The κ with the highest lower bound on its lead, by Memmel's standard error."""
        values, kappas = record.to_numpy(), record.columns
        if len(values) < (self.warm_up or a_year(record)):
            return int(kappas[-1]), None
        if previous is None or not previous.kappas.equals(kappas):
            previous = _Sums(kappas, 0, np.zeros((3, len(kappas))))
        # Measured from the first row, a record that never moves has no variance from rounding.
        new = values[previous.periods :] - values[0]
        totals = previous.totals + np.sum([new, new**2, new * new[:, -1:]], axis=1)
        mean, square, product = totals / len(values)
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        deviation[deviation <= 1e-12] = np.inf
        sharpe = (mean + values[0]) / deviation
        rho, whole = (product - mean * mean[-1]) / deviation / deviation[-1], sharpe[-1]
        variance = 2 - 2 * rho + (sharpe**2 + whole**2) / 2 - sharpe * whole * rho**2
        bound = sharpe - whole - self.margin * np.sqrt(np.maximum(variance, 0) / len(values))
        bound[:-1] -= self.hurdle * abs(whole)
        best = bound.argmax() if bound[:-1].max(initial=0) > 1e-6 else -1
        return int(kappas[best]), _Sums(kappas, len(values), totals)
