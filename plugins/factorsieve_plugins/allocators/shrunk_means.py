"""Expected factor returns: the long-run mean, moved by each forecast as far as it is certain."""

from statistics import NormalDist

import numpy as np

from factorsieve import Factors, Floats, Forecast

# The degrees of freedom in the periods' weights. They keep a very calm period from taking over.
_DEGREES = 4


def long_run_means(returns: Floats, precision: Floats) -> Floats:
    """The mean with Student-t weights 1/(ν + d²), d being a period's Mahalanobis distance.

    A turbulent period says less about the mean than a calm one does.
    """
    deviations = returns - returns.mean(axis=0)
    weights = 1 / (_DEGREES + np.vecdot(deviations @ precision, deviations))
    return np.asarray(weights @ returns / weights.sum())


def shrunk_means(factors: Factors, forecast: Forecast, trust: float) -> Floats:
    """μ = long-run mean + τΣ(τΣ + Ω)⁻¹(centre − sample mean), as in Black and Litterman.

    Ω is diagonal: the variance of a normal with the forecast's uncertainty. Going through Σ keeps
    a tangency portfolio from levering the noise between forecasts of similar factors.
    """
    returns, covariance = factors.returns.to_numpy(), factors.covariance.to_numpy()
    variances = np.diag(covariance)
    means = long_run_means(returns, _inverse(covariance))
    spread = np.mean([abs(NormalDist().inv_cdf(level)) for level in forecast.quantiles.index])
    center, uncertainty = (
        part.reindex(factors.names).to_numpy() for part in (forecast.center, forecast.uncertainty)
    )
    # A median alone claims no certainty, so it is taken to be as uncertain as the factor.
    doubts = np.square(uncertainty / spread) if spread else variances
    gain = trust * covariance @ _inverse(trust * covariance + np.diag(doubts))
    return np.asarray(means + gain @ (center - returns.mean(axis=0)))


def _inverse(covariance: Floats) -> Floats:
    """All but the inverse, and finite where a factor is constant or a mix of the others."""
    variances = np.diag(covariance)
    floor = 1e-9 * variances + 1e-14 * (variances.max() or 1.0)
    return np.linalg.inv(covariance + np.diag(floor))
