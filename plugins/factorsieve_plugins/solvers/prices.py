"""The prices at which the assets' answers meet every limit: Newton's method on the dual.

The dual is convex, and has one variable for each factor and each limit, whatever the number of
assets. A limit's price is positive at its upper bound, negative at its lower one, and else 0.
"""

from typing import NamedTuple

import numpy as np

from factorsieve import Floats
from factorsieve_plugins.solvers.problem import GROSS, NAMES, Problem, Response


class Equilibrium(NamedTuple):
    """Prices, the assets' response to them, and whether they clear."""

    prices: Floats
    response: Response
    cleared: bool


def clear(problem: Problem, start: Floats, tolerance: float, iterations: int) -> Equilibrium:
    """From `start`, until no limit is missed by more than `tolerance`."""
    rank, low, high, ceilings = problem.rank, problem.low, problem.high, problem.ceilings
    top = np.where(np.isfinite(high), ceilings, 0)
    bottom = np.where(np.isfinite(low), -ceilings, 0)
    bottom[GROSS] = max(bottom[GROSS], -problem.subsidy)
    prices = np.concatenate([start[:rank], start[rank:].clip(bottom, top)])
    # The curvature that a typical asset lends each price, and the size of each total.
    typical = 1 / problem.specific.mean()
    units, sizes = np.full(len(low), typical), np.ones(len(prices))
    sizes[:rank] = np.sqrt(1 / typical + problem.common_variance)
    if np.isfinite(high[NAMES]):
        units[NAMES], sizes[NAMES] = 1 / problem.softness, high[NAMES]
    units[: len(low) - 3] *= np.square(problem.columns[:, rank:]).mean(axis=0) + 1e-12
    fixed = low == high
    response, damping = problem.respond(prices), 1e-2
    for _ in range(iterations):
        own, totals = prices[rank:], response.totals[rank:]
        wanted = np.where(own > 0, high, np.where(own < 0, low, totals.clip(low, high)))
        gradient = np.concatenate([prices[:rank], wanted]) - response.totals
        slack = gradient[rank:]
        slack[((own >= top) & (slack < 0)) | ((own <= bottom) & (slack > 0))] = 0
        # Rounding grows with the prices, which are huge where limits conflict.
        noise = 1e-14 * typical * np.abs(prices).max()
        if np.abs(gradient / sizes).max() <= tolerance + noise:
            return Equilibrium(prices, response, True)
        side = np.where(own != 0, np.sign(own), -np.sign(slack))
        least = np.where(fixed | (side < 0), bottom, 0) - own
        most = np.where(fixed | (side > 0), top, 0) - own
        gradient[rank:] = wanted - totals
        rows = problem.sensitivities(response)
        step = _newton_step(rows, rank, gradient, damping * units, least, most)
        length, prices, response = _line_search(problem, prices, step, wanted, gradient @ step)
        if not length:
            break
        damping = max(damping / 10, 1e-14) if length == 1 else damping / max(length, 0.1) ** 0.5
    return Equilibrium(prices, response, False)


def _newton_step(
    rows: Floats, rank: int, gradient: Floats, damping: Floats, least: Floats, most: Floats
) -> Floats:
    """The step for the Hessian rowsᵀrows + diag(1, damping), with the limits' part in bounds."""
    moving = np.flatnonzero(least < most)
    factors, limits = rows[:, :rank], rows[:, rank + moving]
    cross = factors.T @ limits
    solved = solve_with_identity(factors, np.column_stack([gradient[:rank], cross]))
    # With the factors' prices eliminated, what is left is as small as the number of limits.
    hedged = limits - factors @ solved[:, 1:]
    hessian = hedged.T @ hedged + solved[:, 1:].T @ solved[:, 1:]
    hessian.flat[:: len(moving) + 1] += damping[moving] + 1e-13 * hessian.diagonal()
    slope = gradient[rank + moving] - cross.T @ solved[:, 0]
    part = _bounded_minimum(hessian, slope, least[moving], most[moving])
    step = np.zeros(len(gradient))
    step[:rank], step[rank + moving] = -solved[:, 0] - solved[:, 1:] @ part, part
    return step


def solve_with_identity(rows: Floats, values: Floats) -> Floats:
    """(I + rowsᵀrows)⁻¹·values, through the smaller of the two Gram matrices."""
    from scipy.linalg.lapack import dposv

    if not rows.size:
        return values
    wide = len(rows) < rows.shape[1]
    gram = rows @ rows.T if wide else rows.T @ rows
    gram.flat[:: len(gram) + 1] += 1
    solved = dposv(gram.T, rows @ values if wide else values, overwrite_a=True)[1]
    return np.asarray(values - rows.T @ solved if wide else solved)


def _bounded_minimum(hessian: Floats, slope: Floats, least: Floats, most: Floats) -> Floats:
    """Down ½xᵀHx + slopeᵀx from 0, with each element left at the first bound that it meets."""
    point, free = np.zeros(len(slope)), np.arange(len(slope))
    while len(free):
        step = -np.linalg.solve(hessian[free][:, free], (slope + hessian @ point)[free])
        bound = np.where(step > 0, most[free], least[free])
        room = bound - point[free]
        blocked = np.flatnonzero(np.abs(step) > np.abs(room))
        if not len(blocked):
            point[free] += step
            break
        first = blocked[np.argmin(room[blocked] / step[blocked])]
        point[free] += step * (room[first] / step[first])
        point[free[first]] = bound[first]
        free = np.delete(free, first)
    return point


def _line_search(
    problem: Problem, prices: Floats, step: Floats, wanted: Floats, descent: float
) -> tuple[float, Floats, Response]:
    """The whole step if the dual still falls at its end, and else about to its lowest point."""
    rank = problem.rank
    base, curve = prices[:rank] @ step[:rank] + wanted @ step[rank:], step[:rank] @ step[:rank]
    near, near_slope, far, far_slope, length = 0.0, descent, 1.0, 0.0, 1.0
    for attempt in range(40 if descent < 0 else 0):
        trial = prices + length * step
        response = problem.respond(trial)
        slope = float(base + length * curve - response.totals @ step)
        if slope <= -0.1 * descent and (length == 1 or slope >= 0.5 * descent):
            return length, trial, response
        if slope > 0:
            far, far_slope = length, slope
        else:
            near, near_slope = length, slope
        share = near_slope / (near_slope - far_slope)
        # The slope is far from linear where the secant has twice missed.
        length = near + (far - near) * (min(max(share, 0.02), 0.98) if attempt < 2 else 0.4)
        if far - near < 1e-3 * near:
            break
    trial = prices + near * step
    return near, trial, problem.respond(trial)
