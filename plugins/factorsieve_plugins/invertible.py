"""Makes a covariance matrix safe to invert."""

import numpy as np

from factorsieve import Floats, record_repair


def invertible(covariance: Floats, jitter: float) -> Floats:
    """The matrix itself or, if it is singular, with `jitter` × its mean variance on the diagonal.

    A plain solve of a singular matrix returns nonsense without complaint.
    """
    variances = np.diag(covariance)
    try:
        # Taking a sliver of each variance away leaves a sound matrix positive definite.
        np.linalg.cholesky(covariance - np.diag(1e-9 * variances + 1e-14 * variances.max()))
    except np.linalg.LinAlgError:
        record_repair("a singular covariance had a small multiple of its mean variance added")
        return covariance + jitter * (variances.mean() or 1.0) * np.eye(len(covariance))
    return covariance
