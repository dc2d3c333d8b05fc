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
_DEGREES = 5  # of the Student-t likelihoods
_WIDEST = np.log(5)  # no claim moves a volatility further, however odd


class _Claim(NamedTuple):
    """What one date's forecast said of risk."""

    risk: FactorRisk
    logs: Floats
    """Of each spread over the usual volatility, less the forecaster's habitual level."""
    roots: list[Floats]
    """With a joint covariance, the Cholesky factor at each share of its correlations."""


@dataclass(frozen=True)
class SpreadTrust:
    """The evidence that volatility is the usual one times (spread / usual)^power.

    Spreads that are all too wide or too narrow by one multiple lose nothing.
    """

    powers: Floats = field(default_factory=lambda: np.zeros(len(_POWERS)))
    """The discounted log-likelihood of each power."""
    shares: Floats = field(default_factory=lambda: np.zeros(len(_SHARES)))
    """And of each share of a joint covariance's correlations."""
    count: float = 0.0
    level: float = 0.0
    """The discounted sum of the claims' mean log ratio."""
    claim: _Claim | None = None

    @property
    def power(self) -> float:
        """The median a posteriori."""
        return median(_POWERS, _POWER_ODDS * np.exp(self.powers - self.powers.max()))

    @property
    def share(self) -> float:
        """Likewise, of the joint covariance's correlations."""
        return median(_SHARES, _SHARE_ODDS * np.exp(self.shares - self.shares.max()))

    def claiming(
        self, risk: FactorRisk, spread: Floats, joint: Floats | None, decay: float
    ) -> "SpreadTrust":
        """With today's forecast on record."""
        # A spread of 0 is a forecaster that says nothing of risk, not a riskless factor.
        logs = np.log(np.where(spread > 0, spread / risk.volatility, 1))
        count, level = decay * self.count + 1, decay * self.level + logs.mean()
        roots = [] if joint is None else [risk.leaning(joint, s).roots[USUAL] for s in _SHARES]
        claim = _Claim(risk, np.clip(logs - level / count, -_WIDEST, _WIDEST), roots)
        return replace(self, count=count, level=level, claim=claim)

    @property
    def scales(self) -> Floats:
        """D in the covariance DΣD.

        Factors that hedge each other are held in large, opposed amounts, and scaling them apart
        would break the hedge. So each leaves the common move only by its share of risk that the
        others cannot hedge.
        """
        assert self.claim
        risk, logs, _ = self.claim
        return np.asarray(np.exp(self.power * (logs.mean() + risk.unhedged * (logs - logs.mean()))))

    def after(self, surprises: Floats, decay: float) -> "SpreadTrust":
        """Once the returns, less their long-run means, are known. NaN is a factor that ended."""
        from scipy.linalg import solve_triangular

        if self.claim is None:
            return self
        (risk, logs, roots), known = self.claim, np.isfinite(surprises)
        widths = risk.volatility * np.exp(np.outer(_POWERS, logs))
        fit = _student(np.square(surprises / widths), np.log(widths), 1)[:, known].sum(axis=1)
        powers, shares = decay * self.powers + fit - fit[0], self.shares
        if roots and known.all():
            whitened = [solve_triangular(r, surprises / self.scales, lower=True) for r in roots]
            volumes = np.log([np.diag(root) for root in roots]).sum(axis=1)
            fit = _student(np.square(whitened).sum(axis=1), volumes, len(surprises))
            shares = decay * shares + fit - fit[0]
        return replace(self, powers=powers, shares=shares, claim=None)


def _student(squares: Floats, log_volumes: Floats, dimensions: int) -> Floats:
    """The log-likelihood, but for a constant, given squared Mahalanobis distances."""
    return np.asarray(-log_volumes - (_DEGREES + dimensions) / 2 * np.log(_DEGREES - 2 + squares))
