"""Inverts covariance and Gram matrices that may be singular."""

import numpy as np
import pandas as pd

from factorsieve import Floats, checked_covariance, record_repair


def invertible(covariance: Floats, jitter: float) -> Floats:
    """The matrix itself or, if it is singular, with `jitter` × its mean variance on the diagonal.

    A plain solve of a singular matrix returns nonsense without complaint.
    """
    variances = np.diag(covariance)
    try:
        # Taking a sliver of each variance away leaves a sound matrix positive definite.
        np.linalg.cholesky(covariance - np.diag(1e-9 * variances + 1e-14 * variances.max()))
    except np.linalg.LinAlgError:
        scale = np.abs(variances).mean() or 1.0
        checked_covariance(pd.DataFrame(covariance))  # singular, and nothing worse
        record_repair("a singular covariance had a small multiple of its mean variance added")
        return covariance + jitter * scale * np.eye(len(covariance))
    return covariance


def whitening(gram: Floats, cutoff: float) -> Floats:
    """Directions that are orthonormal under `gram`, but those below `cutoff` × the largest."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > cutoff * values[-1]
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
