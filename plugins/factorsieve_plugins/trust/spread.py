"""Trust in a forecast's spread: the power of it that has best described the returns."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from factorsieve import Floats
from factorsieve_plugins.trust.bets import median
from factorsieve_plugins.trust.factor_risk import USUAL, FactorRisk

# A power above 1 suits a timid forecaster. Each has even prior odds of being 0.
_POWERS, _POWER_ODDS = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2]), np.array([6.0, 1, 1, 1, 1, 1, 1])
_SHARES, _SHARE_ODDS = np.array([0, 0.5, 1]), np.array([2.0, 1, 1])
_DEGREES = 5
_WIDEST = np.log(5)  # no claim moves a volatility further, however odd


class _Claim(NamedTuple):
    """A date's spreads as log ratios to the usual, and a root for each share of correlations."""

    logs: Floats
    roots: list[Floats]


@dataclass(frozen=True)
class SpreadTrust:
    """The evidence on Σ = DΣ₀D, with D = (spread / usual volatility)^power.

    Outcomes are scored jointly, by a Student-t likelihood, since spreads that suit each factor
    alone can still break the hedges between them. Spreads that are all too wide or too narrow by
    one multiple lose nothing.
    """

    fit: Floats = field(default_factory=lambda: np.zeros((len(_SHARES), len(_POWERS))))
    """The discounted log-likelihood of each share of the joint correlations, and each power."""
    count: float = 0.0
    level: float = 0.0
    """The discounted sum of the claims' mean log ratio."""
    size: float = 0.0
    """And that of the outcomes' mean square, in units of the usual risk."""
    claim: _Claim | None = None

    @property
    def power(self) -> float:
        """The median a posteriori."""
        return median(_POWERS, self._odds.sum(axis=0))

    @property
    def share(self) -> float:
        """Likewise, of the joint covariance's correlations."""
        return median(_SHARES, self._odds.sum(axis=1))

    @property
    def _odds(self) -> Floats:
        return np.asarray(np.exp(self.fit - self.fit.max()) * np.outer(_SHARE_ODDS, _POWER_ODDS))

    def claiming(self, risk: FactorRisk, spread: Floats, joint: Floats | None) -> "SpreadTrust":
        """With today's forecast on record."""
        # A spread of 0 is a forecaster that says nothing of risk, not a riskless factor.
        logs = np.log(np.where(spread > 0, spread / risk.volatility, 1))
        roots = [risk.roots[USUAL]]
        if joint is not None:
            roots += [np.linalg.cholesky(risk.leaning(joint, s).covariance()) for s in _SHARES[1:]]
        return replace(self, claim=_Claim(logs, roots))

    def scales(self, power: float | Floats) -> Floats:
        """D for today's claim."""
        assert self.claim
        usual = (self.level + self.claim.logs.mean()) / (self.count + 1)
        return np.exp(np.clip(power * (self.claim.logs - usual), -_WIDEST, _WIDEST))

    def after(self, surprises: Floats, decay: float) -> "SpreadTrust":
        """Once the returns, less their long-run means, are known."""
        from scipy.linalg import solve_triangular

        if self.claim is None or not surprises.any():
            return replace(self, claim=None)
        scales, roots = self.scales(_POWERS[:, None]), self.claim.roots
        scaled = (surprises / scales).T
        whitened = [
            solve_triangular(root, scaled, lower=True, check_finite=False) for root in roots
        ]
        squares = np.square(whitened).sum(axis=1)
        volumes = np.add.outer(
            [np.log(np.diag(r)).sum() for r in roots], np.log(scales).sum(axis=1)
        )
        count, size = decay * self.count + 1, decay * self.size + squares[0, 0] / len(surprises)
        tails = np.log(_DEGREES - 2 + squares * count / size)
        fit = -volumes - (len(surprises) + _DEGREES) / 2 * tails
        level = decay * self.level + self.claim.logs.mean()
        return SpreadTrust(decay * self.fit + fit - fit[0, 0], count, level, size)
