"""A mix for members that are much alike."""

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Combiner, record_repair
from factorsieve_plugins.combiners.online import standardised
from factorsieve_plugins.solvers.minimum_variance import dense_optimum
from factorsieve_plugins.years import a_year


class Stack(Combiner):
    """The non-negative mix with the best Sharpe ratio, believing only differences beyond chance.

    With C the members' correlations and s their Sharpe ratios over T periods, each ratio is
    pulled to the common one s̄, keeping the share 1 − (k − 1) / (T·(s − s̄)ᵀC⁻¹(s − s̄)) of its
    difference (James and Stein). Where the members are equally good, near copies therefore share
    the weight that one of them would get, and chance does not pick among them.
    """

    shrinkage: float = Field(default=0.1, gt=0, le=1)
    """The least share by which correlations are pulled to zero. It is more on a short record."""
    warm_up: int | None = Field(default=None, ge=2)
    """Weights are equal until there are this many periods.
    By default they are those of a year, and at least 12."""

    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        values, weights = returns.to_numpy(), np.zeros(returns.shape[1])
        if (
            len(values) < (self.warm_up or a_year(returns))
            or not (moves := values.std(axis=0, ddof=1) > 1e-12).any()
        ):
            return pd.Series(1 / len(weights), returns.columns)
        record_repair("a member whose returns never varied was left out", (~moves).sum())
        scaled = standardised(values[:, moves])
        (periods, count), sharpes = scaled.shape, scaled.mean(axis=0)
        pull = max(self.shrinkage, count / (count + periods))
        sample = np.atleast_2d(np.cov(scaled, rowvar=False))
        correlations = (1 - pull) * sample + pull * np.eye(count)
        even = np.linalg.solve(correlations, np.ones(count))
        common = even @ sharpes / even.sum()
        direction = np.linalg.solve(correlations, sharpes - common)
        # What chance alone gives is k − 1 for unshrunk correlations, and less for near copies.
        chance = np.trace(np.linalg.solve(correlations, sample)) - even @ sample @ even / even.sum()
        evidence = periods * (sharpes - common) @ direction
        kept = 1 - chance / evidence if evidence > max(chance, 1e-12) else 0.0
        # An ensemble is held in the hope of a profit, so the common ratio is taken to be positive.
        believed = max(common, periods**-0.5) + kept * (sharpes - common)
        risks = dense_optimum(correlations, believed, long_only=True)
        weights[moves] = risks / values[:, moves].std(axis=0)
        return pd.Series(weights / weights.sum(), returns.columns)
