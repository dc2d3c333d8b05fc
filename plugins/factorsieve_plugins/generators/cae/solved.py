"""A conditional autoencoder whose factors are the returns regressed on its loadings."""

from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pandas as pd

from factorsieve import Factors, Floats, Panel, Period, record_repair
from factorsieve_plugins.generators.cae.experts import Experts
from factorsieve_plugins.generators.managed import shrunk_covariance
from factorsieve_plugins.generators.normalisation import numbered, unit_gross_scales
from factorsieve_plugins.generators.running import by_date, dates_of, kept_for

# Pooling the experts takes the moments of this many periods, evenly spaced.
_POOLED_PERIODS = 60


@dataclass(frozen=True)
class SolvedModel:
    """Loadings β = ΦΓ, with Φ the experts' loadings side by side. Portfolios are β(βᵀβ)⁺."""

    exposures: Experts
    gamma: Floats
    scales: Floats
    """Of the factors, once they are solved."""
    shrinkage: float
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The factor returns up to the fit, since each period takes a pass through the networks."""

    @staticmethod
    def of(experts: Experts, panel: Panel, shrinkage: float) -> "SolvedModel":
        """Keep the K directions of Φ that best reproduce the experts' mean fitted returns."""
        periods = panel.periods
        width = len(experts.parameters) * experts.architecture.factors
        gram, readouts = np.zeros((width, width)), []
        for period in periods[:: -max(1, len(periods) // _POOLED_PERIODS)]:
            each = [beta.astype(np.float64) for beta in experts.loadings(period.section.ranked)]
            features = np.hstack(each)
            gram += features.T @ features
            readouts.append(np.concatenate([_earned(beta, period) for beta in each]))
        mixes = np.array(readouts).T
        sizes, axes = np.linalg.eigh(mixes.T @ gram @ mixes)
        count = max(1, min(experts.architecture.factors, int((sizes > 1e-6 * sizes[-1]).sum())))
        lacking = experts.architecture.factors - count
        record_repair("a factor was dropped, as the loadings have too few dimensions", lacking)
        gamma = (mixes @ axes / np.sqrt(np.maximum(sizes, 1e-300)))[:, ::-1][:, :count]
        plain = SolvedModel(experts, gamma, np.ones(count), shrinkage)
        history = plain.factors(panel)
        scales = unit_gross_scales(history.portfolios.to_numpy(), history.returns.to_numpy())
        return SolvedModel(experts, gamma, scales, shrinkage, history.returns * scales)

    def loadings_from(self, z: Floats) -> Floats:
        return np.asarray(np.hstack(list(self.exposures.loadings(z))) @ self.gamma / self.scales)

    def factors(self, panel: Panel) -> Factors:
        section, names = panel.section, numbered(len(self.scales))
        returns = by_date(self, panel, self._history)

        @cache
        def loadings() -> pd.DataFrame:
            return pd.DataFrame(self.loadings_from(section.ranked), section.assets, names)

        def covariance() -> pd.DataFrame:
            sample = np.atleast_2d(np.cov(returns.to_numpy() / self.scales, rowvar=False))
            spread = shrunk_covariance(sample, self.shrinkage)
            return pd.DataFrame(spread * np.outer(self.scales, self.scales), names, names)

        return Factors(
            returns,
            portfolios=lambda: pd.DataFrame(
                _portfolios(loadings().to_numpy()), section.assets, names
            ),
            loadings=loadings,
            residuals=lambda: panel.returns.loc[returns.index] - returns @ loadings().T,
            covariance=covariance,
            loadings_from=self.loadings_from,
        )

    def _history(self, panel: Panel) -> pd.DataFrame:
        periods, names = panel.periods, numbered(len(self.scales))
        dates = dates_of(periods, panel)
        earned = self.history.reindex(index=dates, columns=names).to_numpy(float, copy=True)
        for t in np.flatnonzero(np.isnan(earned[:, 0])):
            solve = partial(self._solved, periods[t])
            earned[t] = kept_for(self, panel.memo(periods[t].date), solve)
        return pd.DataFrame(earned, dates, names)

    def _solved(self, period: Period) -> Floats:
        return _earned(self.loadings_from(period.section.ranked), period)


def _portfolios(loadings: Floats) -> Floats:
    return np.asarray(loadings @ np.linalg.pinv(loadings.T @ loadings, 1e-10, hermitian=True))


def _earned(loadings: Floats, period: Period) -> Floats:
    """The portfolios' returns, with a missing return counted as 0."""
    return np.nan_to_num(period.returns) @ _portfolios(loadings)
