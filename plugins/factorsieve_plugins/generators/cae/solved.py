"""A conditional autoencoder whose factors are the returns regressed on its loadings."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from factorsieve import Factors, Floats, Panel, Period, record_repair
from factorsieve_plugins.generators.cae.experts import Experts
from factorsieve_plugins.generators.managed import shrunk_covariance
from factorsieve_plugins.generators.normalisation import numbered, unit_gross_scales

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
        periods, section, names = panel.periods, panel.section, numbered(len(self.scales))
        dates = pd.DatetimeIndex([period.date for period in periods], name=panel.dates.name)
        values = self.history.reindex(index=dates, columns=names).to_numpy(float, copy=True)
        for t in np.flatnonzero(np.isnan(values[:, 0])):
            values[t] = _earned(self.loadings_from(periods[t].section.ranked), periods[t])
        returns = pd.DataFrame(values, dates, names)

        @cache
        def loadings() -> pd.DataFrame:
            return pd.DataFrame(self.loadings_from(section.ranked), section.assets, names)

        def covariance() -> pd.DataFrame:
            spread = shrunk_covariance(values / self.scales, self.shrinkage)
            return pd.DataFrame(spread * np.outer(self.scales, self.scales), names, names)

        return Factors(
            returns,
            portfolios=lambda: pd.DataFrame(
                _portfolios(loadings().to_numpy()), section.assets, names
            ),
            loadings=loadings,
            residuals=lambda: panel.returns.loc[dates] - returns @ loadings().T,
            covariance=covariance,
            loadings_from=self.loadings_from,
        )


def _portfolios(loadings: Floats) -> Floats:
    return np.asarray(loadings @ np.linalg.pinv(loadings.T @ loadings, 1e-10, hermitian=True))


def _earned(loadings: Floats, period: Period) -> Floats:
    """The portfolios' returns, with a missing return counted as 0."""
    return np.nan_to_num(period.returns) @ _portfolios(loadings)
