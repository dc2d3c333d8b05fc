"""The tangency portfolio, held through the assets that carry it best net of risk and costs."""

from contextvars import Context
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat

from factorsieve import Factors, Floats, Forecast, Panel, TradingInputs, scale_to_gross
from factorsieve_plugins.allocators.tangency import OnTangency
from factorsieve_plugins.solvers.invertible import whitening
from factorsieve_plugins.solvers.sparse import Book, sparse_optimum
from factorsieve_plugins.trust.weighing import Standing, weighed

# An asset's own variance: in years, its half-life, its reach, and the weight of the median's.
_HALF_LIFE, _REACH, _PRIOR = 1, 5, 0.5
# A few hundred names leave more unexplained risk than their own variances add up to.
_SPECIFIC_MULTIPLE = 2


class SparseTangency(OnTangency):
    """Tangency on forecasts as far as they are trusted, with positions chosen by optimisation."""

    trust: NonNegativeFloat | Literal["earned"] = "earned"
    """By default the centre and the spread each count as far as their record justifies. A number
    τ fixes it: a forecast as uncertain as its factor moves the mean τ/(1 + τ) of the way."""
    cost_bps: float = Field(default=10.0, ge=0)
    """The cost that a trade must earn back in one period. The backtest charges its own."""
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

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        panel, factors, forecast, chosen = inputs
        # `allocate` has recorded the repairs of this step. An empty context records none.
        unscaled = Context().run(self.tangencies, panel, factors, forecast, chosen, [len(chosen)])
        portfolios = factors.portfolios.reindex(unscaled.index)
        traded = portfolios.to_numpy().any(axis=1) & portfolios.index.isin(panel.listed)
        assets, ideal = portfolios.index[traded], unscaled.to_numpy()[traded, 0]
        if not ideal.any():
            return target
        variances = own_variances(panel.returns_of(assets).to_numpy(), panel.frequency.per_year)
        typical = float(np.median(variances))
        root = common_root(portfolios.to_numpy()[traded], factors.returns.to_numpy(), typical)
        book = Book(
            # The expected returns under which `ideal` is the best portfolio.
            alpha=root @ (ideal @ root) + typical * ideal,
            root=root,
            specific=_SPECIFIC_MULTIPLE * typical * (variances / typical) ** self.residual_power,
            held=holdings.reindex(assets, fill_value=0.0).to_numpy(),
        )
        limit = max((self.max_positions or len(panel.listed)) - len(inputs.frozen), 1)
        gross = max(self.gross - inputs.frozen.abs().sum(), 1e-12)
        return pd.Series(sparse_optimum(book, limit, self.cost_bps / 1e4, gross), assets)


def own_variances(returns: Floats, per_year: int) -> Floats:
    """Of each asset's recent returns about the period's mean, pulled toward the median asset's."""
    recent = returns[-_REACH * per_year :]
    known = np.isfinite(recent)
    values = np.where(known, recent, 0)
    if recent.shape[1] > 1:
        values -= known * (values.sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None]
    decay = 0.5 ** (np.arange(len(recent))[::-1] / (_HALF_LIFE * per_year))
    squares, counts = decay @ np.square(values), decay @ known
    moved = squares > 0
    median = np.median(squares[moved] / counts[moved]) if moved.any() else 1.0
    return np.asarray((squares + _PRIOR * per_year * median) / (counts + _PRIOR * per_year))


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
