"""Inverts covariance and Gram matrices that may be singular."""

import numpy as np

from factorsieve import Floats, PluginError, record_repair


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
        if (least := np.linalg.eigvalsh(covariance)[0]) < -min(1e-7, jitter / 2) * scale:
            raise PluginError(
                f"the covariance has the negative eigenvalue {least:.3g}, so it gives some "
                "portfolios a negative variance. It must be positive semi-definite."
            ) from None
        record_repair("a singular covariance had a small multiple of its mean variance added")
        return covariance + jitter * scale * np.eye(len(covariance))
    return covariance


def whitening(gram: Floats, cutoff: float) -> Floats:
    """Directions that are orthonormal under `gram`, but those below `cutoff` × the largest."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > cutoff * values[-1]
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
