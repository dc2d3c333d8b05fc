"""Exact solutions of argmin ½wᵀΣw − μᵀw, free or over w ≥ 0.

With μ = 1 and the result scaled to sum to 1, that is the portfolio of minimum variance.
"""

import numpy as np

from factorsieve import Floats, PluginError, record_repair
from factorsieve_plugins.solvers.invertible import invertible

JITTER = 1e-6
"""The share of variance that mends a singular Σ: too little to show in the weights."""


def dense_minimum_variance(covariance: Floats, long_only: bool) -> Floats:
    """The weights of least variance that sum to 1."""
    weights = dense_optimum(invertible(covariance, JITTER), np.ones(len(covariance)), long_only)
    return np.asarray(weights / weights.sum())


def low_rank_minimum_variance(root: Floats, specific: Floats, long_only: bool) -> Floats:
    """The weights of least variance that sum to 1, for Σ = root·rootᵀ + diag(specific)."""
    root, specific = np.asarray(root, np.float64), np.asarray(specific, np.float64)
    specific = positive_specific(root, specific)
    weights = low_rank_optimum(root, specific, np.ones(len(root)), long_only)
    return np.asarray(weights / weights.sum())


def positive_specific(root: Floats, specific: Floats) -> Floats:
    """Residual variances of at least `JITTER` × the asset's variance, so that Σ is invertible."""
    variances = np.einsum("ik,ik->i", root, root) + specific
    floor = JITTER * np.maximum(variances, JITTER * (variances.mean() or 1.0))
    record_repair("a residual variance near zero was raised", (specific < floor).sum())
    return np.asarray(np.maximum(specific, floor))


def dense_optimum(covariance: Floats, means: Floats, long_only: bool) -> Floats:
    """For a positive definite Σ = LLᵀ. Over w ≥ 0, it is least squares on Lᵀw = L⁻¹μ."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    if not long_only:
        return np.linalg.solve(covariance, means)
    variance, mean = np.diag(covariance).mean(), np.abs(means).max() or 1.0
    root = np.linalg.cholesky(covariance / variance)
    target = solve_triangular(root, means / mean, lower=True, check_finite=False)
    return np.asarray(nnls(root.T, target, maxiter=30 * len(means))[0] * mean / variance)


def low_rank_optimum(root: Floats, specific: Floats, means: Floats, long_only: bool) -> Floats:
    """For Σ = RRᵀ + diag(d) with d > 0, in O(NK²) a step.

    Given the factor exposures y = Rᵀw, the weights are (μ − Ry)₊/d, and y minimises the convex
    dual ½‖y‖² + ½Σ(μ − Ry)₊²/d. Newton's step is Woodbury's formula on the assets held, and
    is the exact answer once it leaves that set unchanged.
    """
    scale = np.sqrt(specific)
    root, means = root / scale[:, None], means / scale
    identity = np.eye(root.shape[1])

    def newton(rows: Floats, values: Floats) -> Floats:
        return np.linalg.solve(identity + rows.T @ rows, rows.T @ values)

    def dual(exposures: Floats) -> float:
        surplus = np.maximum(means - root @ exposures, 0)
        return float(exposures @ exposures + surplus @ surplus)

    exposures = newton(root, means)
    if not long_only:
        return (means - root @ exposures) / scale
    for _ in range(100 + 10 * len(root)):
        held = means > root @ exposures
        trial = newton(root[held], means[held])
        surplus = means - root @ trial
        if np.array_equal(surplus > 0, held):
            return np.maximum(surplus, 0) / scale
        # Full steps can cycle between sets. Where no shorter one gains, only rounding is left.
        value, step = dual(exposures), trial - exposures
        length = next((s for s in _STEP_LENGTHS if dual(exposures + s * step) < value), None)
        if length is None:
            return np.maximum(surplus, 0) / scale
        exposures = exposures + length * step
    raise PluginError("the long-only solver did not converge.")


_STEP_LENGTHS = [0.5**halvings for halvings in range(50)]
