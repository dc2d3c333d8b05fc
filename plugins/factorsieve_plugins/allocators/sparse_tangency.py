"""The tangency portfolio, held through the assets that carry it best net of risk and costs."""

from contextvars import Context
from typing import Literal

import numpy as np
import pandas as pd
from numpy.linalg import matrix_rank
from pydantic import Field, NonNegativeFloat

from factorsieve import (
    Factors,
    Floats,
    Forecast,
    Inputs,
    LowRankCovariance,
    Outlook,
    Panel,
    scale_to_gross,
)
from factorsieve_plugins.allocators.optimised import Optimised
from factorsieve_plugins.allocators.tangency import OnTangency
from factorsieve_plugins.covariances.statistical import recent_variances
from factorsieve_plugins.generators.running import kept_for
from factorsieve_plugins.solvers.invertible import whitening
from factorsieve_plugins.trust.weighing import Standing, weighed

# A few hundred names leave more unexplained risk than their own variances add up to.
_SPECIFIC_MULTIPLE = 2


class SparseTangency(Optimised, OnTangency):
    """Tangency on forecasts as far as they are trusted, with positions chosen by optimisation."""

    trust: NonNegativeFloat | Literal["earned"] = "earned"
    """By default the centre and the spread each count as far as their record justifies. A number
    τ fixes it: a forecast as uncertain as its factor moves the mean τ/(1 + τ) of the way."""
    residual_power: float = Field(default=0.5, ge=0, le=1)
    """How far an asset's own variance counts against it, from not at all to in full."""

    def weigh(
        self, panel: Panel, factors: Factors, forecast: Forecast, previous: Standing | None
    ) -> tuple[Forecast, Standing]:
        """The expected returns and covariance that the forecaster's record justifies."""
        fixed, per_year = None if self.trust == "earned" else self.trust, panel.frequency.per_year
        return weighed(factors, forecast, previous or Standing(), fixed, per_year, self.jitter)

    def moments(self, panel: Panel, factors: Factors, forecast: Forecast) -> tuple[Floats, Floats]:
        """Those of the weighed forecast. One that has not been weighed has earned nothing."""
        if forecast.trust is None:
            forecast = self.weigh(panel, factors, forecast, None)[0]
        assert forecast.covariance is not None
        return forecast.center.to_numpy(), forecast.covariance.to_numpy()

    def targets(self, weights: Floats) -> Floats:
        return scale_to_gross(weights, self.gross)

    def outlook(self, inputs: Inputs) -> Outlook | None:
        panel, factors = inputs.panel, inputs.factors
        # `allocate` has recorded the repairs of this step. An empty context records none.
        unscaled = Context().run(
            self.tangencies, panel, factors, inputs.forecast, inputs.chosen, [len(inputs.chosen)]
        )
        portfolios = factors.portfolios.reindex(unscaled.index).to_numpy()
        traded = np.flatnonzero(portfolios.any(axis=1))
        assets, ideal = unscaled.index[traded], unscaled.to_numpy()[traded, 0]
        if not ideal.any():
            return None
        portfolios = portfolios[traded]
        if (inverse := _replication(portfolios)) is not None:
            # The factors span the assets, so their covariance leaves no risk unexplained.
            dense = inverse.T @ self.moments(panel, factors, inputs.forecast)[1] @ inverse
            return Outlook(pd.Series(dense @ ideal, assets), pd.DataFrame(dense, assets, assets))
        variances = recent_variances(panel, assets)
        typical = float(np.median(variances))
        root = kept_for(  # strategies on the same factors share it
            factors,
            panel.once(common_root, lambda _: {}),
            lambda: common_root(portfolios, factors.returns.to_numpy(), typical),
        )
        specific = _SPECIFIC_MULTIPLE * typical * (variances / typical) ** self.residual_power
        return Outlook(
            # Under these, `ideal` is the best portfolio of equally risky assets.
            pd.Series(root @ (ideal @ root) + typical * ideal, assets),
            LowRankCovariance(pd.DataFrame(root, assets, copy=False), pd.Series(specific, assets)),
        )


def _replication(portfolios: Floats) -> Floats | None:
    """Factors × assets: the mix of the factors that is each asset, if each has one."""
    gram = portfolios @ portfolios.T if len(portfolios) <= portfolios.shape[1] else None
    if gram is not None and np.array_equal(gram, np.eye(len(gram))):
        return portfolios.T
    spans = gram is not None and matrix_rank(portfolios) == len(portfolios)
    return np.linalg.pinv(portfolios) if spans else None


def common_root(portfolios: Floats, returns: Floats, specific: float) -> Floats:
    """L, for which LLᵀ + specific·I gives the portfolios their returns' sample covariance.

    A direction with less variance than `specific` has no common risk, and is left out.
    """
    basis = whitening(portfolios.T @ portfolios, 1e-9)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(returns @ basis, rowvar=False)))
    common = variances > specific
    return np.asarray(
        portfolios @ (basis @ axes[:, common] * np.sqrt(variances[common] - specific))
    )
