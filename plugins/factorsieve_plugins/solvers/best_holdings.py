"""The best holdings for a trading problem.

Without a limit on names or a floor on the gross exposure the problem is convex, and the answer
exact. With either, the assets and their sides are chosen at the prices of a relaxation in which
an asset may take part of a place. Swaps improve that choice, and the weights are exact for it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from factorsieve import Floats, Ints
from factorsieve_plugins.solvers.prices import clear, solve_with_identity
from factorsieve_plugins.solvers.problem import GROSS, NAMES, Problem

DUST = 1e-6
"""No smaller trade is made, and no smaller position kept, unless a limit needs it."""

_EXACT, _SIDES, _ROUGH = 1e-11, 1e-6, 5e-3
_MET = 1e-8
# The swaps to try are this many over the number of names: the fewer, the more each one matters.
_SWAPS = 240
_REPAIRS = 20


class Solution(NamedTuple):
    """Weights that meet the limits, or miss them as little as can be."""

    weights: Floats
    prices: Floats
    """The limits' prices, from which to start a similar problem."""
    inertia: Floats
    """∂weight/∂held: the part of a change in each holding that would be left in place."""
    converged: bool


def best_holdings(problem: Problem, prices: Floats | None = None) -> Solution:
    """Solve it, from the `prices` of an earlier solution if there is one."""
    known = prices is not None and len(prices) == len(problem.low)
    start = np.append(
        problem.held @ problem.columns[:, : problem.rank],
        prices if known and prices is not None else np.zeros(len(problem.low)),
    )
    if problem.high[NAMES] >= np.count_nonzero((problem.lower < 0) | (problem.upper > 0)):
        problem = replace(problem, high=np.append(problem.high[:NAMES], np.inf))
    if not len(problem.held):
        return Solution(problem.held, start[problem.rank :], problem.held, True)
    everyone = np.arange(len(problem.held))
    if np.isinf(problem.high[NAMES]) and np.isinf(problem.low[GROSS]):
        choice = _Choice.solve(problem, everyone, None, start)
        return choice.swept(problem, choice.prices)
    start[: problem.rank] = _likely_exposures(problem, start)
    relaxed = clear(problem, start, _ROUGH, 200 if np.isfinite(problem.high[NAMES]) else 25)
    _, sides, _, gains, _, _ = relaxed.response
    chosen = everyone if gains is None else _best(gains, problem)
    choice = _Choice.solve(problem, chosen, sides[chosen], relaxed.prices)
    if gains is not None:
        choice = _improved(problem, choice, gains)
    elif not relaxed.cleared:
        choice = max(choice, _on_own_sides(problem, start), key=lambda each: each.merit(problem))
    return choice.swept(problem, np.append(choice.prices[:NAMES], relaxed.prices[NAMES]))


def _likely_exposures(problem: Problem, start: Floats) -> Floats:
    """Rᵀw, were every asset to take an equal share of a place, and most holdings to stay.

    At the holdings' own exposures, a slight change in a factor's premium makes every asset
    look worth a place, and the search takes three times as long.
    """
    rank = problem.rank
    give = np.sqrt(min(1, problem.high[NAMES] / len(problem.held)) / problem.specific)
    alpha = problem.alpha - problem.columns[:, rank:] @ start[rank:GROSS]
    rows = problem.columns[:, :rank] * give[:, None]
    return solve_with_identity(rows, (alpha * give) @ rows + 0.75 * start[:rank])


class _Choice(NamedTuple):
    """Some assets, with their best weights."""

    assets: Ints
    sides: Floats | None
    part: Problem
    prices: Floats
    weights: Floats
    give: Floats
    converged: bool

    @staticmethod
    def solve(problem: Problem, assets: Ints, sides: Floats | None, start: Floats) -> "_Choice":
        whole = len(assets) == len(problem.held) and np.isinf(problem.high[NAMES])
        part = problem if whole else problem.among(assets)
        if sides is not None and np.isfinite(problem.low[GROSS]):
            lower = np.where(sides > 0, np.maximum(part.lower, 0), part.lower)
            upper = np.where(sides < 0, np.minimum(part.upper, 0), part.upper)
            part = replace(part, lower=lower, upper=upper)
        prices, response, cleared = clear(part, start, _EXACT, 3000)
        weights = np.zeros(len(problem.held))
        weights[assets] = response.weights
        return _Choice(assets, sides, part, prices, weights, response.give, cleared)

    def merit(self, problem: Problem) -> tuple[float, float]:
        """First the limits, and then the objective."""
        breaches = problem.breaches(self.weights)[:NAMES]
        missed = (breaches * (breaches > _MET)) @ problem.firmness[:NAMES]
        idle = max(problem.low[GROSS] - np.abs(self.weights).sum(), 0)
        return -float(f"{missed:.6g}"), problem.value(self.weights) - problem.subsidy * idle

    def swept(self, problem: Problem, prices: Floats) -> Solution:
        """Without specks of trades and positions, the other assets making up for them."""
        part, weights, start = self.part, self.weights[self.assets], self.prices
        for _ in range(4):
            tidy = np.where(np.abs(weights - part.held) < DUST, part.held, weights)
            tidy = np.where((np.abs(tidy) < DUST) & (tidy != part.held), 0, tidy)
            specks = (tidy != weights) & (part.lower <= tidy) & (tidy <= part.upper)
            if not specks.any():
                break
            lower, upper = np.where(specks, tidy, part.lower), np.where(specks, tidy, part.upper)
            pinned = replace(part, lower=lower, upper=upper)
            start, response, _ = clear(pinned, start, _EXACT, 50)
            if (part.breaches(response.weights) > part.breaches(weights) + _MET).any():
                break
            part, weights = pinned, response.weights
        weights = np.where((np.abs(weights) < 1e-12) & (part.lower < part.upper), 0, weights)
        final, inertia = np.zeros(len(problem.held)), np.zeros(len(problem.held))
        final[self.assets] = weights
        moved = np.where(self.give > 0, 1 - self.give * part.specific, 0)
        inertia[self.assets] = np.where(weights == part.held, 1, moved)
        # A price at its ceiling says nothing of the next date's.
        own = prices[problem.rank :]
        own = own * (np.abs(own).max() < problem.ceilings.min() / 10)
        return Solution(final, own, inertia, self.converged)


def _on_own_sides(problem: Problem, start: Floats) -> _Choice:
    """Every asset on the side that it takes without a floor on the gross exposure.

    Where assets are near copies of each other, the relaxation may not settle on any sides.
    """
    low = problem.low.copy()
    low[GROSS] = -np.inf
    prices, response, _ = clear(replace(problem, low=low), start, _SIDES, 200)
    sides = np.where(response.weights, np.sign(response.weights), response.sides)
    return _Choice.solve(problem, np.arange(len(sides)), sides, prices)


def _best(gains: Floats, problem: Problem) -> Ints:
    """The assets that gain most, and in any case those that cannot be closed."""
    count = max(int(problem.high[NAMES]), int(np.isinf(gains).sum()))
    # Among assets that gain nothing, those that could be held go first.
    barred = (problem.lower == 0) & (problem.upper == 0)
    return np.sort(np.argsort(-np.where(barred, -np.inf, gains), kind="stable")[:count])


def _improved(problem: Problem, choice: _Choice, gains: Floats) -> _Choice:
    """Swap one asset for another while that helps, and for longer while a limit is missed."""
    merit, tried = choice.merit(problem), {choice.assets.tobytes()}
    swaps = _SWAPS // len(choice.assets) if len(choice.assets) < 60 else 0
    if merit[0] and 0 < np.count_nonzero(problem.held) <= len(choice.assets):
        # The names that are held already need the least turnover.
        kept = _best(np.where(np.isinf(gains), gains, np.abs(problem.held) + 1e-9 * gains), problem)
        sides = np.where(problem.held, np.sign(problem.held), problem.respond(choice.prices).sides)
        other = _Choice.solve(problem, kept, sides[kept], choice.prices)
        if other.merit(problem) > merit:
            choice, merit = other, other.merit(problem)
    while len(tried) <= swaps + _REPAIRS * bool(merit[0]):
        for assets, sides in _swaps(problem, choice):
            if assets.tobytes() in tried:
                continue
            tried.add(assets.tobytes())
            other = _Choice.solve(problem, assets, sides, choice.prices)
            if (found := other.merit(problem)) > merit:
                choice, merit = other, found
                break
            if len(tried) > swaps + _REPAIRS * bool(merit[0]):
                return choice
        else:
            break
    return choice


def _swaps(problem: Problem, choice: _Choice) -> Iterator[tuple[Ints, Floats]]:
    """Swaps that could gain at the choice's prices, the most promising first."""
    response = problem.respond(choice.prices)
    gains, inside = response.gains, choice.assets
    assert gains is not None
    assert choice.sides is not None
    outside = np.setdiff1d(np.flatnonzero(response.weights), inside)
    leaving = inside[np.argsort(gains[inside])[:20]]
    entering = outside[np.argsort(-gains[outside])[:20]]
    # The prices would move against a swap. Its gain at today's is an upper bound, and what the
    # factors' prices take back follows from their curvature.
    bound = gains[entering, None] - gains[leaving]
    both, rank = np.concatenate([entering, leaving]), problem.rank
    moves = response.weights[both, None] * problem.columns[both, :rank]
    free = choice.part.columns[:, :rank] * np.sqrt(choice.give)[:, None]
    products, count = moves @ solve_with_identity(free, moves.T), len(entering)
    own = products.diagonal()
    likely = bound - (own[:count, None] + own[count:]) / 2 + products[:count, count:]
    for flat in np.argsort(-likely, axis=None):
        i, j = divmod(int(flat), len(leaving))
        if bound[i, j] > 0:
            sides = response.sides.copy()
            sides[inside] = choice.sides
            assets = np.sort(np.append(inside[inside != leaving[j]], entering[i]))
            yield assets, sides[assets]
