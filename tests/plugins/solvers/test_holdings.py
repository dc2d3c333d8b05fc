from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest

from factorsieve_plugins.solvers.best_holdings import DUST, best_holdings
from factorsieve_plugins.solvers.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def problem(seed, assets, names=np.inf):
    """Random risk, costs, bounds, frozen names, sectors, gross exposure and turnover."""
    rng, count, inf = np.random.default_rng(seed), int(min(assets, names)), np.inf
    long_only, aversion = seed % 2, 10 ** rng.uniform(0, 2)
    root = rng.normal([0.04, 0, 0], 0.02, (assets, 3))
    held = np.zeros(assets)
    held[:count] = rng.uniform(0.5, 1, count) * (1 if long_only else (-1) ** np.arange(count))
    held /= np.abs(held).sum()
    upper = np.full(assets, 3 / count)
    lower = np.zeros(assets) if long_only else -upper
    lower[0] = upper[0] = held[0]
    rows = np.column_stack([np.ones(assets), np.arange(assets) % 3 == 0])
    centre, band = held @ rows, np.array([0, 0.05])
    spread, impact, borrow = rng.choice([0, 1], 3) * [2e-3, 0.03, 1e-3] / aversion
    return Problem(
        rng.normal(0, 0.005, assets) / aversion,
        np.hstack([root, rows]),
        rng.uniform(0.003, 0.03, assets),
        held,
        np.full(assets, spread),
        np.full(assets, 2 * spread),
        impact * rng.lognormal(size=assets),
        np.full(assets, borrow),
        lower,
        upper,
        np.r_[centre - band, -inf, -inf, -inf],
        np.r_[centre + band, 1.2, rng.choice([0.3, 1, inf]), names],
        np.array([3e6, 3e4, 3e6, 3e2, 3e6]),
    )


def objective(p, w):
    trade = w - p.held
    risk = cp.sum_squares(p.columns[:, :3].T @ w) + p.specific @ cp.square(w)
    costs = p.buy @ cp.pos(trade) + p.sell @ cp.neg(trade) + p.borrow @ cp.neg(w)
    return p.alpha @ w - risk / 2 - costs - p.impact @ cp.abs(trade) ** 1.5


def by_cvxpy(p):
    """A function from the assets that may be held to the best weights and their objective."""
    w, allowed = cp.Variable(len(p.held)), cp.Parameter(len(p.held))
    totals = p.columns[:, 3:].T @ w
    limits = [totals >= p.low[:2], totals <= p.high[:2], cp.norm1(w) <= p.high[2]]
    limits += [w >= cp.multiply(allowed, p.lower), w <= cp.multiply(allowed, p.upper)]
    limits += [cp.norm1(w - p.held) <= min(p.high[3], 10)]
    convex = cp.Problem(cp.Maximize(1e4 * objective(p, w)), limits)

    def solve(assets):
        allowed.value = np.isin(np.arange(len(p.held)), assets).astype(float)
        return convex.solve(cp.CLARABEL) / 1e4, w.value

    return solve


@pytest.mark.parametrize("seed", range(12))
def test_without_a_limit_on_names_it_is_the_optimum_of_cvxpy(seed):
    p = problem(seed, 60)
    value, weights = by_cvxpy(p)(range(60))
    found = best_holdings(p).weights
    assert objective(p, found).value == pytest.approx(value, rel=1e-5)
    np.testing.assert_allclose(found, weights, atol=1e-4)
    trades = np.abs(found - p.held)
    assert not ((trades > 0) & (trades < DUST)).any()


@pytest.mark.parametrize("seed", range(6))
def test_with_a_limit_on_names_it_is_within_a_hundredth_of_the_best(seed):
    p = problem(seed, 9, names=4)
    solve = by_cvxpy(p)
    best = max(solve([0, *rest])[0] for rest in combinations(range(1, 9), 3))
    found = best_holdings(p).weights
    assert np.count_nonzero(found) <= 4
    assert p.breaches(found).max() < 1e-8
    assert objective(p, found).value >= best - 0.01 * abs(best)
