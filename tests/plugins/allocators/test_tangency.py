import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

from factorsieve import Factors, Forecast
from factorsieve.work.calls import recording
from factorsieve_plugins import Tangency, TangencyMix
from markets import month_ends, returns_table


def inputs(means, covariance, history=None):
    """Factors that are the assets themselves."""
    names = covariance.index
    history = returns_table(len(names)).set_axis(names, axis=1) if history is None else history
    portfolios = pd.DataFrame(np.eye(len(names)), names, names)
    factors = Factors(history, portfolios=portfolios, covariance=covariance)
    return None, factors, Forecast(pd.Series(means), pd.DataFrame([means], [0.5]))


def tangency(means, variances, history=None, **options):
    names = list(variances)
    covariance = pd.DataFrame(np.diag(list(variances.values())), names, names)
    allocator = Tangency(**{"gross": 1} | options)
    return allocator.allocate(*inputs(means, covariance, history), pd.Index(means)).to_dict()


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ({"A": 0.08, "B": 0.01}, {"A": 2 / 3, "B": 1 / 3}),
        ({"A": 0.04, "B": -0.02}, {"A": 1 / 3, "B": -2 / 3}),
        ({"A": 0.01, "B": 0.005}, {"A": 1 / 3, "B": 2 / 3}),
        ({"A": 0.0, "B": 0.0}, {"A": 0, "B": 0}),
    ],
)
def test_weights_follow_labels_and_are_never_divided_by_their_sum(means, expected):
    assert tangency(means, {"B": 0.01, "A": 0.04}) == pytest.approx(expected)


def test_the_limit_equal_legs_and_a_constant_factor():
    means, variances = {"C": 0.02, "B": 0.02, "A": 0.03, "D": -0.025}, dict.fromkeys("DCBA", 1.0)
    limited = tangency(means, variances, max_positions=3, gross=2, equal_legs=True)
    assert limited == pytest.approx({"A": 0.6, "B": 0.4, "C": 0, "D": -1})
    history = pd.DataFrame({"A": [0.1, 0.1], "B": [0.0, 0.1]}, month_ends(2))
    assert tangency({"A": 0.1, "B": 0.05}, {"A": 0, "B": 1}, history) == {"A": 0, "B": 1}


@given(st.integers(0, 1000), st.integers(1, 8))
def test_one_cholesky_gives_every_kappas_solve(seed, count):
    history = returns_table(count, seed=seed)
    means, covariance = history.mean(), history.cov()
    order = pd.Index(np.random.default_rng(seed).permutation(history.columns))
    kappas = range(1, count + 1)
    nested = Tangency(gross=1).allocate_nested(*inputs(means, covariance), order, kappas)
    for kappa in kappas:
        chosen = order[:kappa]
        solved = np.linalg.solve(covariance.loc[chosen, chosen], means[chosen])
        np.testing.assert_allclose(nested.loc[chosen, kappa], solved / abs(solved).sum(), atol=1e-9)
        assert not nested.loc[order[kappa:], kappa].any()


def members(means):
    """Twelve periods with these means, and a covariance in proportion to diag(.04, .01)."""
    shocks = np.column_stack([np.resize([0.2, -0.2], 12), np.resize([0.1, 0.1, -0.1, -0.1], 12)])
    return pd.DataFrame(shocks + means, month_ends(12), ["A", "B"])


def test_the_mix_is_equal_at_first_and_then_tangency():
    assert TangencyMix().combine(members([0.08, 0.01])[:11]).tolist() == [0.5, 0.5]
    assert TangencyMix().combine(members([0.08, 0.01])).tolist() == pytest.approx([2 / 3, 1 / 3])
    assert TangencyMix().combine(members([0.04, -0.02])).tolist() == [1, 0]
    free = TangencyMix(long_only=False).combine(members([0.04, -0.02]))
    assert free.tolist() == pytest.approx([1 / 3, -2 / 3])


def test_with_no_positive_mean_the_mix_falls_back_to_minimum_variance():
    repairs = []
    with recording(repairs, "combiner", ["mix"], pd.Timestamp("2001-01-31")):
        weights = TangencyMix().combine(members([-0.01, -0.02]))
    assert weights.tolist() == pytest.approx([0.2, 0.8])
    assert "minimum variance" in repairs[0].message


def test_the_long_only_mix_has_the_highest_sharpe_ratio():
    returns = returns_table(assets=6, seed=3)

    def loss(weights):
        return -(returns @ weights).mean() / (returns @ weights).std()

    best = scipy.optimize.minimize(loss, np.full(6, 1 / 6), bounds=[(0, 1)] * 6, tol=1e-14)
    np.testing.assert_allclose(TangencyMix().combine(returns), best.x / best.x.sum(), atol=1e-4)
