"""A selector that drops factors only on evidence."""

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Selector


class Cautious(Selector):
    """Keeps every factor, unless a smaller κ has had a clearly higher Sharpe ratio."""

    margin: float = Field(default=3.0, ge=0)
    """The standard errors that are taken off each κ's lead over keeping every factor. It is
    high because many κ compete, and the default allocator already shrinks doubtful factors."""
    warm_up: int = Field(default=12, ge=3)
    """Every factor is kept until the record has this many periods."""

    def select(self, record: pd.DataFrame, previous: None) -> tuple[int, None]:
        """The κ with the highest lower bound on its lead, by Memmel's standard error."""
        values, kappas = record.to_numpy(), record.columns
        if len(values) < self.warm_up:
            return int(kappas[-1]), None
        deviation = values.std(axis=0)
        scaled = values / np.where(deviation > 1e-12, deviation, np.inf)
        sharpe = scaled.mean(axis=0)
        centred = scaled - sharpe
        rho, whole = centred[:, -1] @ centred / len(values), sharpe[-1]
        variance = 2 - 2 * rho + (sharpe**2 + whole**2) / 2 - sharpe * whole * rho**2
        bound = sharpe - whole - self.margin * np.sqrt(np.maximum(variance, 0) / len(values))
        return int(kappas[bound.argmax() if bound[:-1].max(initial=0) > 1e-6 else -1]), None
