"""What portfolios went on to earn, and the stake on them that this justifies."""

from dataclasses import dataclass

import numpy as np

from factorsieve import Floats

# Yearly Sharpe ratios: the least that is granted to the long-run means, and that counts as skill.
_LEAST_PREMIUM, _LEAST_SKILL = 0.2, 0.35
_ODDS_AGAINST = 2  # at even odds, a random forecaster costs a few percent in needless trades
_MOST_PER_PERIOD = 5.0
_PRIOR_PERIODS = 4  # of the unit variance that each bet was sized for


def median(values: Floats, odds: Floats) -> float:
    """Of ascending values with these odds, interpolated. It is the first if that has half."""
    below = np.cumsum(odds) - np.append(0, odds[1:] / 2)
    return float(np.interp(0.5 - 1e-12, below / odds.sum(), values))


@dataclass(frozen=True)
class Bets:
    """Discounted sums of the returns of some portfolios, each sized for a variance of about 1."""

    sums: Floats
    squares: Floats
    count: float = 0.0

    @staticmethod
    def none(bets: int) -> "Bets":
        """Before any has been settled."""
        return Bets(np.zeros(bets), np.zeros(bets))

    def after(self, returns: Floats, decay: float) -> "Bets":
        """With one more period."""
        sums, squares = decay * self.sums + returns, decay * self.squares + returns**2
        return Bets(sums, squares, decay * self.count + 1)

    @property
    def deviations(self) -> Floats:
        """The standard deviation that each has turned out to have."""
        spread = self.squares - self.sums**2 / max(self.count, 1)
        return np.asarray(np.sqrt((spread + _PRIOR_PERIODS) / (self.count + _PRIOR_PERIODS)))

    def premium(self, per_year: float) -> Floats:
        """Each bet's mean Sharpe ratio a posteriori, under a log-uniform prior of positive ones."""
        ratios = _ratios(_LEAST_PREMIUM, per_year)
        fit = self._log_likelihood(ratios)
        odds = np.exp(fit - fit.max(axis=1, keepdims=True))
        return np.asarray(odds @ ratios / odds.sum(axis=1))

    def skill(self, per_year: float, prior: Floats) -> Floats:
        """The median Sharpe ratio a posteriori, shared among the bets by how likely each has it.

        The prior is two to one on no skill at all, so the answer is exactly 0 until skill is
        more likely than not. Otherwise one bet, drawn by `prior`, has a Sharpe ratio θ with a
        density of 1/θ².
        """
        ratios = _ratios(_LEAST_SKILL, per_year)
        fit = self._log_likelihood(ratios)
        top = fit.max()
        odds = np.exp(fit - top) * np.outer(prior, 1 / ratios) / np.sum(1 / ratios)
        no_skill = _ODDS_AGAINST * np.exp(min(-top, 50))
        ratio = median(np.append(0, ratios), np.append(no_skill, odds.sum(axis=0)))
        return np.asarray(ratio * odds.sum(axis=1) / odds.sum())

    def _log_likelihood(self, ratios: Floats) -> Floats:
        """Bets × Sharpe ratios, less that of a ratio of 0."""
        gains = np.outer(self.sums / self.deviations, ratios)
        return np.asarray(gains - self.count * ratios**2 / 2)


def _ratios(least_yearly: float, per_year: float) -> Floats:
    least = least_yearly / np.sqrt(per_year)
    return np.asarray(least * (_MOST_PER_PERIOD / least) ** np.linspace(0, 1, 64))
