"""Expected factor returns under a fixed trust."""

import numpy as np

from factorsieve import Floats


def shrunk_means(
    mean: Floats, center: Floats, covariance: Floats, doubts: Floats, trust: float
) -> Floats:
    """μ = mean + τΣ(τΣ + Ω)⁻¹(centre − mean), as in Black and Litterman, with Ω = diag(`doubts`).

    Going through Σ keeps a tangency portfolio from levering the noise between forecasts of similar
    factors.
    """
    if not trust:
        return mean
    prior = trust * covariance
    return np.asarray(mean + prior @ np.linalg.solve(prior + np.diag(doubts), center - mean))
