"""Gaussian quasi-likelihoods of GARCH(1, 1) and of DCC, and their maxima.

Arrays are assets × periods here, since each recursion runs along one asset.
"""

import numpy as np
from numba import njit
from scipy.optimize import minimize

from factorsieve import Floats, Ints

# Both models are searched as a persistence α + β and the share α of it, so that limits are a box.
_LOW, _HIGH = np.array([1e-8, 0.0, 0.0]), np.array([10.0, 1 - 1e-6, 1.0])
_STARTS = [(1 - p, p, alpha / p) for p in (0.5, 0.9, 0.98) for alpha in (0.02, 0.08, 0.2)]


def fit_garch(
    squares: Floats, given: tuple[float, float] | None = None
) -> tuple[Floats, Floats, Floats]:
    """ω, α + β and the variances of hₜ = ω + α·rₜ₋₁² + β·hₜ₋₁, for squares that average 1.

    The variances reach one period past the data. A gap takes its expected square. All assets
    take Fisher's scoring steps together, each halving its own until its likelihood rises.
    `given` fixes α and β, and a long-run variance of 1.
    """
    paths, left = np.empty((len(squares), squares.shape[1] + 1)), np.arange(len(squares))
    if given:
        best = np.tile([1 - sum(given), sum(given), given[0] / (sum(given) or 1)], (len(left), 1))
        _garch(squares, best, left, paths)
        return best[:, 0], best[:, 1], paths
    losses = [_garch(squares, np.tile(each, (len(left), 1)), left, paths)[0] for each in _STARTS]
    best = np.array(_STARTS)[np.argmin(losses, axis=0)]
    loss, slope, information = _garch(squares, best, left, paths)
    length = np.ones(len(left))
    for _ in range(200):
        step = _scoring_step(best[left], slope[left], information[left])
        going = -length[left] * (step * slope[left]).sum(axis=1) > 1e-6
        if not len(left := left[going]):
            break
        trial = np.clip(best[left] + length[left, None] * step[going], _LOW, _HIGH)
        answers = trial, *_garch(squares, trial, left, paths)
        better = answers[1] < loss[left]
        for kept, new in zip((best, loss, slope, information), answers, strict=True):
            kept[left[better]] = new[better]
        length[left] = np.where(better, np.minimum(2 * length[left], 1), length[left] / 4)
    _garch(squares, best, np.arange(len(best)), paths)
    return best[:, 0], best[:, 1], paths


def _scoring_step(point: Floats, slope: Floats, information: Floats) -> Floats:
    """The step in the parameters that no limit holds."""
    free = ~((point <= _LOW) & (slope > 0) | (point >= _HIGH) & (slope < 0))
    matrix = information * free[:, :, None] * free[:, None] + 1e-6 * np.eye(3)
    return np.asarray(-np.linalg.solve(matrix, (slope * free)[..., None])[..., 0])


def fit_dcc(scores: Floats, neighbours: Floats) -> tuple[float, float]:
    """a and b by the composite likelihood of neighbouring pairs, given their correlations."""
    if len(scores) < 2:
        return 0.0, 0.0

    def loss(point: Floats) -> tuple[float, Floats]:
        # In units of a hundredth, a first step of length 1 stays near the start.
        persistence, share = point / 100
        value, by_a, by_b = _dcc(scores, neighbours, persistence * share, persistence * (1 - share))
        slope = [share * by_a + (1 - share) * by_b, persistence * (by_a - by_b)]
        return value / len(neighbours), np.array(slope) / 100 / len(neighbours)

    limits = list(zip(100 * _LOW[1:], 100 * _HIGH[1:], strict=True))
    persistence, share = minimize(loss, [98.0, 1.0], jac=True, bounds=limits).x / 100
    return float(persistence * share), float(persistence * (1 - share))


@njit(cache=True, error_model="numpy")
def _garch(
    squares: Floats, points: Floats, assets: Ints, paths: Floats
) -> tuple[Floats, Floats, Floats]:
    """Σ log h + r²/h with its slope and Fisher's information, for each of `assets`."""
    loss, slope = np.zeros(len(assets)), np.zeros((len(assets), 3))
    information = np.zeros((len(assets), 3, 3))
    for i, asset in enumerate(assets):
        omega, persistence, share = points[i]
        h, by = omega + persistence, (1.0, 1.0, 0.0)
        for t, square in enumerate(squares[asset]):
            paths[asset, t], news, carried = h, 0.0, persistence
            if not np.isnan(square):
                news, carried, inverse = square - h, persistence * (1 - share), 1 / h
                loss[i] += np.log(h) + square * inverse
                for j in range(3):
                    slope[i, j] -= news * inverse**2 * by[j]
                    for k in range(3):
                        information[i, j, k] += inverse**2 * by[j] * by[k]
            mixed = h + share * news
            by = 1 + carried * by[0], mixed + carried * by[1], persistence * news + carried * by[2]
            h = omega + persistence * mixed
        paths[asset, -1] = h
    return loss, slope, information


@njit(cache=True, error_model="numpy")
def _dcc(scores: Floats, neighbours: Floats, a: float, b: float) -> tuple[float, float, float]:
    """Σ log(1 − ρ²) + (x² − 2ρxy + y²)/(1 − ρ²) over pairs and periods, and its slopes."""
    loss = by_a = by_b = 0.0
    for i, target in enumerate(neighbours):
        # Each entry of Q is its target plus a·u, with u a discounted sum and v its slope in b.
        ux = uy = uxy = vx = vy = vxy = 0.0
        for t in range(scores.shape[1]):
            x, y = scores[i, t], scores[i + 1, t]
            qx, qy = 1 + a * ux, 1 + a * uy
            scale = 1 / np.sqrt(qx * qy)
            rho = (target + a * uxy) * scale
            rest = max(1 - rho**2, 1e-12)
            distance = (x * x - 2 * rho * x * y + y * y) / rest
            loss += np.log(rest) + distance
            by_rho = 2 * (rho * (distance - 1) - x * y) / rest
            by_a += by_rho * (uxy * scale - rho / 2 * (ux / qx + uy / qy))
            by_b += by_rho * a * (vxy * scale - rho / 2 * (vx / qx + vy / qy))
            vx, vy, vxy = ux + b * vx, uy + b * vy, uxy + b * vxy
            ux, uy, uxy = x * x - 1 + b * ux, y * y - 1 + b * uy, x * y - target + b * uxy
    return loss, by_a, by_b
