from itertools import combinations

import cvxpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factorsieve import Ensemble, Strategy, backtest, keep_largest
from factorsieve_plugins import SparseTangency
from factorsieve_plugins.allocators.sparse_tangency import common_root, own_variances
from factorsieve_plugins.solvers.sparse import Book, sparse_optimum
from markets import returns_panel, returns_table, stock_panel, stock_table


def book(assets, seed=0):
    rng = np.random.default_rng(seed)
    alpha, root = rng.normal(0, 0.005, assets), rng.normal(0.01, 0.03, (assets, 3))
    return Book(alpha, root, rng.uniform(0.005, 0.02, assets), np.zeros(assets))


def covariance(terms):
    return terms.root @ terms.root.T + np.diag(terms.specific)


def sharpe(terms, weights):
    return terms.alpha @ weights / np.sqrt(weights @ covariance(terms) @ weights)


def test_with_no_limit_and_no_cost_it_is_the_tangency_portfolio():
    terms = book(40)
    exact = np.linalg.solve(covariance(terms), terms.alpha)
    np.testing.assert_allclose(
        sparse_optimum(terms, 40, 0, 2), 2 * exact / abs(exact).sum(), atol=1e-5
    )


def test_with_a_cost_it_agrees_with_a_convex_solver():
    terms = book(40)
    free = np.linalg.solve(covariance(terms), terms.alpha)
    # Large holdings press against the gross exposure, so that a convex bound can stand for it.
    size, held = abs(free).sum(), 4 * free / abs(free).sum() * np.linspace(0.2, 1.8, 40)
    w = cvxpy.Variable(40)
    gain = terms.alpha @ w - cvxpy.quad_form(w, covariance(terms)) / 2
    gain -= 0.001 * cvxpy.norm1(w - held * size / 2)
    cvxpy.Problem(cvxpy.Maximize(1e3 * gain), [cvxpy.norm1(w) <= size]).solve("CLARABEL")
    ours = sparse_optimum(terms._replace(held=held), 40, 0.001, 2)
    np.testing.assert_allclose(ours, 2 * w.value / size, atol=1e-4)


def test_its_choice_of_assets_is_near_the_best_and_beats_truncation():
    shares = []
    for seed in range(10):
        terms = book(12, seed)
        subsets = (terms.take(np.array(rows)) for rows in combinations(range(12), 6))
        best = max(sharpe(t, np.linalg.solve(covariance(t), t.alpha)) for t in subsets)
        cut = keep_largest(np.linalg.solve(covariance(terms), terms.alpha), 6)
        shares.append([sharpe(terms, w) / best for w in (sparse_optimum(terms, 6, 0, 2), cut)])
    ours, truncated = np.mean(shares, axis=0)
    assert ours > max(0.98, truncated)


@given(st.integers(0, 1000), st.integers(1, 30), st.sampled_from([0, 0.001, 0.1]))
def test_the_limit_and_the_gross_exposure_always_hold(seed, limit, cost):
    held = sparse_optimum(book(25, seed + 1), limit, 0, 2)
    weights = sparse_optimum(book(25, seed)._replace(held=held), limit, cost, 2)
    assert np.count_nonzero(weights) <= limit
    assert abs(weights).sum() == pytest.approx(2)


def test_the_risk_model_gives_the_factors_their_sample_covariance():
    rng = np.random.default_rng(0)
    portfolios, returns = rng.normal(size=(30, 3)), rng.normal(size=(50, 3))
    exposures = portfolios.T @ common_root(portfolios, returns, 1e-3)
    implied = exposures @ exposures.T + 1e-3 * portfolios.T @ portfolios
    np.testing.assert_allclose(implied, np.cov(returns, rowvar=False), atol=1e-12)


def test_an_asset_without_history_has_the_median_variance():
    returns = np.outer(np.resize([1, -1], 24), [0.1, -0.1, 0.2, -0.2, 0, np.nan])
    returns[:, 4] = np.nan
    assert own_variances(returns, 12)[4:] == pytest.approx((0.01 + 0.04) / 2)


def test_final_holdings_keep_the_limit_and_a_cost_cuts_the_turnover():
    strategies = {
        f"{cost} bp": Strategy(
            generator="managed", allocator=SparseTangency(cost_bps=cost, max_positions=20)
        )
        for cost in (0, 10, 50)
    }
    mix = {"mix": Ensemble(members=list(strategies))}
    result = backtest(stock_panel(stock_table(assets=120)), strategies | mix, start="2002")
    for name in result.returns:
        weights = result.weights(name)
        assert weights.ne(0).sum(axis=1).max() == 20
        assert weights.abs().sum(axis=1).to_numpy() == pytest.approx(2)
    assert (np.diff(result.summary()["turnover"].iloc[:3]) < 0).all()


def test_it_holds_a_single_asset():
    strategy = Strategy(generator={"use": "pca", "factors": 1})
    result = backtest(returns_panel(returns_table(assets=1)), {"s": strategy}, start="2003")
    assert result.weights("s").abs().to_numpy() == pytest.approx(2)
