"""A date's limits, costs and beliefs, put as a `Problem`."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from factorsieve import Floats, Ints, Limits, record_repair
from factorsieve_plugins.solvers.best_holdings import Solution, best_holdings
from factorsieve_plugins.solvers.minimum_variance import low_rank_optimum
from factorsieve_plugins.solvers.problem import Problem

# Turnover gives way first, then exposures, and the budget last.
_TURNOVER, _EXPOSURE, _BUDGET = 3e2, 3e4, 3e6
# The least share of an asset's variance that must be its own for prices to pin its weight down.
_OWN_SHARE, _ROUNDS = 1e-3, 20


class FactorRisk(NamedTuple):
    """Σ = root·rootᵀ + diag(specific), as arrays."""

    root: Floats
    specific: Floats

    def times(self, weights: Floats) -> Floats:
        """Σw."""
        return np.asarray(self.root @ (weights @ self.root) + self.specific * weights)

    def variance(self, weights: Floats) -> float:
        """wᵀΣw."""
        return float(np.square(weights @ self.root).sum() + self.specific @ np.square(weights))

    def ideal(self, means: Floats) -> Floats:
        """Σ⁻¹μ."""
        return low_rank_optimum(self.root, self.specific, means, long_only=False)

    def spread(self, places: Ints, count: int) -> "FactorRisk":
        """Over `count` assets, of which these have `places`. The others are like the average."""
        root = np.tile(self.root.mean(axis=0), (count + 1, 1))
        specific = np.full(count + 1, self.specific.mean())
        root[places], specific[places] = self.root, self.specific
        return FactorRisk(root[:-1], specific[:-1])


@dataclass(frozen=True)
class Mandated:
    """max αᵀw − ½λ(w − anchor)ᵀΣ(w − anchor) − costs, within the limits, for any λ."""

    limits: Limits
    risk: FactorRisk
    alpha: Floats
    anchor: Floats
    rates: Floats
    """Buy, sell, impact and a period's borrow fee × assets."""
    lower: Floats
    upper: Floats
    """Within the limits' own bounds."""
    net: float | None = None
    """The net exposure to keep, as nearly as the limits allow."""
    gross: float | None = None
    """The gross exposure to keep, as nearly as the limits allow."""

    def solve(self, aversion: float, prices: Floats | None = None) -> Solution:
        """The best weights at this λ, or those that miss the limits least."""
        limits = self.limits
        lower = np.where(limits.frozen, limits.held, self.lower)
        upper = np.where(limits.frozen, limits.held, self.upper)
        live = np.flatnonzero((lower != 0) | (upper != 0) | (limits.held != 0))
        rows, low, high, firmness = self._totals(lower, upper)
        alpha = self.alpha / aversion + self.risk.times(self.anchor)
        buy, sell, impact, borrow = self.rates[:, live] / aversion
        problem = Problem(
            alpha[live],
            np.column_stack([self.risk.root, *rows])[live],
            self.risk.specific[live],
            limits.held[live],
            buy=buy,
            sell=sell,
            impact=impact,
            borrow=borrow,
            lower=lower[live],
            upper=upper[live],
            low=low,
            high=high,
            firmness=firmness,
        )
        found = _steadied(problem, prices)
        record_repair("the trader stopped short of the best weights", not found.converged)
        weights, inertia = np.zeros((2, len(lower)))
        weights[live], inertia[live] = found.weights, found.inertia
        return found._replace(weights=weights, inertia=inertia)

    def among(self, weights: Floats) -> Self:
        """With only the assets of `weights`, each on the side that they give it."""
        lower = np.where(weights < 0, self.limits.lower, np.maximum(self.limits.lower, 0))
        upper = np.where(weights > 0, self.limits.upper, np.minimum(self.limits.upper, 0))
        return replace(self, lower=np.minimum(lower, upper), upper=upper)

    def _totals(self, lower: Floats, upper: Floats) -> tuple[list[Floats], Floats, Floats, Floats]:
        """The rows, scaled so that their largest value is 1; all the bounds; their firmness."""
        limits, mandate, inf = self.limits, self.limits.mandate, np.inf
        totals = [t for t in limits.totals if t.name != "net" or self.net is None]
        rows = [t.values / t.scale for t in totals]
        bounds = [
            (t.low / t.scale, t.high / t.scale, _BUDGET if t.name == "net" else _EXPOSURE)
            for t in totals
        ]
        if self.net is not None:
            rows.append(np.ones(len(lower)))
            bounds.append((net := np.clip(self.net, *mandate.budget), net, _BUDGET))
        floor, most = -inf, mandate.gross or inf
        if self.gross is not None:
            reach = np.sort(np.maximum(upper, -lower))[-(mandate.max_positions or 0) :].sum()
            floor = most = min(most, self.gross, reach)
            most = max(most, np.abs(limits.held[limits.frozen]).sum())
            most = min(most, mandate.gross or inf)
        if lower.min(initial=0) >= 0 and mandate.budget[1] <= most:
            floor, most = -inf, inf
        bounds += [
            (floor, most, _BUDGET),
            (-inf, limits.turnover, _TURNOVER),
            (-inf, mandate.max_positions or inf, _BUDGET),
        ]
        low, high, firmness = np.array(bounds).T
        return rows, low, high, firmness


def _steadied(problem: Problem, prices: Floats | None) -> Solution:
    """The best holdings, by proximal steps where Σ is nearly singular.

    Each step adds a pull towards the last one's weights, which vanishes as they settle.
    """
    common = np.square(problem.columns[:, : problem.rank]).sum(axis=1)
    pull = np.maximum(_OWN_SHARE * common - problem.specific, 0)
    if not pull.any():
        return best_holdings(problem, prices)
    weights: Floats = np.zeros(len(pull))
    for _ in range(_ROUNDS):
        alpha, specific = problem.alpha + pull * weights, problem.specific + pull
        found = best_holdings(replace(problem, alpha=alpha, specific=specific), prices)
        moved, weights, prices = np.abs(found.weights - weights).max(), found.weights, found.prices
        if moved < 1e-7:
            break
    return found
