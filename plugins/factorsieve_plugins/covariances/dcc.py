"""Engle, Ledoit and Wolf's dynamic conditional correlation with non-linear shrinkage."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from factorsieve import Factors, Floats, InputError, Need, Panel
from factorsieve_plugins.covariances.history import OnHistory, centred, demeaned, horizon
from factorsieve_plugins.covariances.shrinkage import quadratic_inverse_shrinkage


def _reverting(weights: tuple[float, float]) -> tuple[float, float]:
    if min(weights) < 0 or sum(weights) >= 1:
        raise InputError(f"Give two weights, not negative and below 1 together, not {weights}.")
    return weights


Weights = Annotated[tuple[float, float], AfterValidator(_reverting)]
"""Of the latest period and of the last estimate. The long-run level has the rest."""


class DCC(OnHistory):
    """GARCH volatilities, and correlations that move about a shrunk long-run matrix (DCC-NL)."""

    periods: int = Field(default=1260, ge=10)
    """The most periods of the data that it is fitted to. The default is five years of days."""
    garch: Weights | None = None
    """α and β for every asset's variance, such as `[0.05, 0.93]`. By default each is fitted."""
    correlation: Weights | None = None
    """a and b for the correlations, such as `[0.01, 0.98]`. By default they are fitted."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    def estimate(self, panel: Panel, factors: Factors, chosen: pd.Index) -> pd.DataFrame:
        past, ahead = panel.fine.last(self.periods), horizon(panel)
        assets, returns = self.usable_returns(past.returns)
        given = ahead, self.garch, self.correlation
        matrix = past.once((self, ahead), lambda _: forecast_covariance(returns, *given))
        return pd.DataFrame(matrix, assets, assets)


def forecast_covariance(
    returns: Floats, ahead: float, garch: Weights | None = None, correlation: Weights | None = None
) -> Floats:
    """The sum of the model's forecasts for each of the next `ahead` periods."""
    from factorsieve_plugins.covariances.garch import fit_dcc, fit_garch

    deviations = demeaned(returns)
    unit = np.nanmean(np.square(deviations), axis=0)
    omega, persistence, paths = fit_garch(np.ascontiguousarray((deviations**2 / unit).T), garch)
    scores = deviations / np.sqrt(unit * paths[:, :-1].T)
    target = _correlations(quadratic_inverse_shrinkage(centred(scores)))
    scores = np.nan_to_num(scores)
    a, b = correlation or fit_dcc(np.ascontiguousarray(scores.T), np.diagonal(target, 1).copy())
    weights = a * b ** np.arange(len(scores))[::-1]
    latest = _correlations((1 - weights.sum()) * target + (scores.T * weights) @ scores)
    steps = np.arange(np.ceil(ahead))[:, None]
    reached = persistence**steps
    expected = reached * paths[:, -1] + omega * (1 - reached) / (1 - persistence)
    volatility = np.sqrt(unit * expected * np.minimum(ahead - steps, 1))
    moved = (volatility * (a + b) ** steps).T @ volatility
    return np.asarray(volatility.T @ volatility * target + moved * (latest - target))


def _correlations(covariance: Floats) -> Floats:
    scale = np.sqrt(np.diag(covariance))
    return np.asarray(covariance / np.outer(scale, scale))
