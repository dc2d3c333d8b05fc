"""Trust in a forecast's centre: the stake that betting on it so far has justified."""

from dataclasses import dataclass, field, replace

import numpy as np

from factorsieve import Floats
from factorsieve_plugins.trust.bets import Bets
from factorsieve_plugins.trust.factor_risk import SHRINKAGES, USUAL

# Of the shrinkage under which news pays best. The least needs evidence, as it trades the most.
_PRIOR = np.array([0.05, 0.6, 0.35])


@dataclass(frozen=True)
class CenterTrust:
    """The record of the tangency portfolios of the long-run means and of the forecaster's news.

    The news is the centre less the multiple of the long-run means that the centres have held, so
    it makes no difference whether a forecaster includes a mean, or how bold it is.
    """

    premium: Bets = field(default_factory=lambda: Bets.none(1))
    news: Bets = field(default_factory=lambda: Bets.none(len(SHRINKAGES)))
    count: float = 0.0
    overlap: Floats = field(default_factory=lambda: np.zeros(2))
    """Discounted sums of centreᵀΣ⁻¹mean and meanᵀΣ⁻¹mean."""
    claims: Floats = field(default_factory=lambda: np.zeros(len(SHRINKAGES)))
    """And of newsᵀΣ⁻¹news, the squared Sharpe ratio that the news claimed."""
    portfolios: Floats | None = None
    """Today's bets × factors: on the means, and then on the news at each shrinkage."""
    in_sample: float = 0.0
    """The Sharpe ratio that today's long-run means claim."""

    def betting(
        self, roots: list[Floats], scales: Floats, mean: Floats, center: Floats, decay: float
    ) -> "CenterTrust":
        """With today's bets on record, under the covariances D·root·rootᵀ·D."""
        from scipy.linalg import cho_solve

        def tangency(root: Floats, means: Floats) -> Floats:
            return np.asarray(cho_solve((root, True), means / scales, check_finite=False) / scales)

        usual = tangency(roots[USUAL], mean)
        overlap = decay * self.overlap + [usual @ center, usual @ mean]
        news = center - mean * (overlap[0] / overlap[1] if overlap[1] else 0)
        if np.abs(news).max() <= 1e-9 * np.abs(center).max():
            news = np.zeros(len(news))
        bets = np.array([tangency(root, news) for root in roots])
        today = bets @ news
        count, claims = decay * self.count + 1, decay * self.claims + today
        # Bolder news is a larger bet, but only up to a point: it comes when risk is understated.
        risks = np.sqrt(np.append(usual @ mean, (today + claims / count) / 2))
        portfolios = np.vstack([usual, bets]) / np.where(risks > 0, risks, np.inf)[:, None]
        return CenterTrust(self.premium, self.news, count, overlap, claims, portfolios, risks[0])

    def stakes(self, per_year: float) -> tuple[Floats, float]:
        """Factor weights, mean over variance on each bet; and the share of the news believed."""
        assert self.portfolios is not None
        premium = self.premium.premium(per_year) / self.premium.deviations
        skill, deviations = self.news.skill(per_year, _PRIOR), self.news.deviations
        claimed = np.sqrt(self.claims / self.count)
        trust = np.sum(skill * deviations / np.where(claimed > 0, claimed, np.inf))
        weights = np.append(premium, skill / deviations) @ self.portfolios
        # Only their proportion is decided here: without news, these are Σ⁻¹·mean.
        return weights * (self.in_sample / premium[0] or 1), float(trust)

    def after(self, returns: Floats, decay: float) -> "CenterTrust":
        """Once the factors' returns are known."""
        assert self.portfolios is not None
        earned, news = self.portfolios @ returns, self.news
        if self.portfolios[1:].any():
            news = news.after(earned[1:], decay)
        return replace(self, premium=self.premium.after(earned[:1], decay), news=news)
