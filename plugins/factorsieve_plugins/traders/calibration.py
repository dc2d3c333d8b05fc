"""How far the expected returns and the risk model have been borne out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve import Floats, Panel

# Expected returns start at half their word, with the weight of three years.
_DOUBT, _PRIOR_YEARS, _MEMORY_YEARS = 0.5, 3, 10
# The risk model starts at its word, with the weight of four periods.
_PRIOR_PERIODS, _HALF_LIFE = 4, 24


class Claim(NamedTuple):
    """Two portfolios, each scaled to a forecast variance of 1, until their returns are known."""

    assets: pd.Index
    ideal: Floats
    held: Floats
    sharpe: float
    """What the ideal portfolio is expected to earn."""


class Calibration(NamedTuple):
    """Decayed sums over the claims that have been settled."""

    expected: float = 0.0
    earned: float = 0.0
    periods: float = 0.0
    squares: float = 0.0

    def settled(self, claim: Claim, panel: Panel) -> "Calibration":
        """With the returns of the period that has just ended."""
        returns = panel.last(1).returns_of(claim.assets).to_numpy()
        if not len(returns):
            return self
        latest, per_year = np.nan_to_num(returns[-1]), panel.frequency.per_year
        slow = 0.5 ** (1 / (_MEMORY_YEARS * per_year))
        quick, counts = 0.5 ** (1 / max(_HALF_LIFE, per_year / 2)), claim.held.any()
        # One wild price must not rescale the portfolio for years.
        wild = 25 * self.variance_scale
        return Calibration(
            slow * self.expected + claim.sharpe,
            slow * self.earned + float(np.clip(claim.ideal @ latest, -10, 10)),
            quick * self.periods + counts,
            quick * self.squares + min(float(claim.held @ latest) ** 2, wild),
        )

    def credit(self, sharpe: float, per_year: int, implied: bool) -> float:
        """The share of expected returns that has been earned, pulled towards its prior."""
        prior = _PRIOR_YEARS * per_year * sharpe + 1e-12
        earned = self.earned + prior * (1 if implied else _DOUBT)
        least, most = (0.25, 5) if implied else (0.1, 1.5)
        return float(np.clip(earned / (self.expected + prior), least, most))

    @property
    def variance_scale(self) -> float:
        """Realised over forecast variance."""
        return max((self.squares + _PRIOR_PERIODS) / (self.periods + _PRIOR_PERIODS), 0.05)
