import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factorsieve import Covariance, InputError, PluginError, Strategy, backtest
from factorsieve_adapters import read_panel
from factorsieve_plugins import PCA
from factorsieve_plugins.allocators.min_variance import MinVariance
from factorsieve_plugins.allocators.plain import ValueWeight
from factorsieve_plugins.combiners.mixes import MinVarianceMix
from factorsieve_plugins.covariances.blend import Blend
from factorsieve_plugins.covariances.shrinkage import SampleCovariance
from factorsieve_plugins.solvers.minimum_variance import (
    dense_minimum_variance,
    low_rank_minimum_variance,
)
from markets import month_ends, returns_panel, returns_table

both = pytest.mark.parametrize("long_only", [False, True])


def factor_model(assets, rank, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(0.02, 0.03, (assets, rank))
    specific = 10 ** rng.uniform(-5, -2, assets)
    return root, specific, root @ root.T + np.diag(specific)


def allocate_with(answer):
    class Given(Covariance):
        def estimate(self, panel, factors, chosen):
            return answer

    return MinVariance(covariance=Given()).allocate(None, None, None, None)


@both
def test_weights_are_those_of_cvxpy(long_only):
    root, specific, covariance = factor_model(40, 4, 0)
    w = cp.Variable(40)
    constraints = [cp.sum(w) == 1, *[w >= 0] * long_only]
    problem = cp.Problem(cp.Minimize(cp.quad_form(w, 1e6 * covariance)), constraints)
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    np.testing.assert_allclose(dense_minimum_variance(covariance, long_only), w.value, atol=1e-7)
    found = low_rank_minimum_variance(root, specific, long_only)
    np.testing.assert_allclose(found, w.value, atol=1e-7)


@given(assets=st.integers(1, 80), rank=st.integers(0, 12), seed=st.integers(0, 9999))
def test_long_only_weights_meet_the_conditions_for_an_optimum(assets, rank, seed):
    root, specific, covariance = factor_model(assets, rank, seed)
    weights = low_rank_minimum_variance(root, specific, True)
    marginal = covariance @ weights / (weights @ covariance @ weights)
    assert weights.min() >= 0
    assert marginal.min() > 1 - 1e-8
    np.testing.assert_allclose(marginal[weights > 0], 1, 1e-8)
    np.testing.assert_allclose(dense_minimum_variance(covariance, True), weights, atol=1e-8)


@both
def test_a_duplicated_asset_shares_its_weight(long_only):
    root = np.array([[0.2, 0], [0.2, 0], [0, 0.1]])
    covariance = root @ root.T
    for weights in (
        dense_minimum_variance(covariance, long_only),
        low_rank_minimum_variance(root, np.zeros(3), long_only),
    ):
        np.testing.assert_allclose(weights, [0.1, 0.1, 0.8], atol=1e-6)
        assert weights @ covariance @ weights == pytest.approx(0.008)


def test_a_singular_covariance_is_recorded():
    table = returns_table(4, 30).assign(twin=lambda x: x["A000"])
    strategy = Strategy(allocator=MinVariance(covariance=SampleCovariance()))
    result = backtest(returns_panel(table), {"s": strategy}, start=table.index[-1])
    weights = result.weights("s")
    np.testing.assert_allclose(weights["twin"], weights["A000"], 1e-6)
    assert result.repairs.message.str.contains("singular").any()


def test_a_walk_forward_uses_each_window_alone():
    table = returns_table(5, 40)
    strategy = Strategy(allocator=MinVariance(covariance=SampleCovariance()))
    result = backtest(returns_panel(table), {"s": strategy}, start=table.index[30], window=24)
    for date, weights in result.weights("s").iterrows():
        expected = np.linalg.solve(table.loc[:date].tail(24).cov(), np.ones(5))
        np.testing.assert_allclose(weights, expected / expected.sum())


def test_the_default_runs_under_adaptive_selection():
    strategy = Strategy(generator=PCA(factors=3), allocator=MinVariance(long_only=True))
    weights = backtest(returns_panel(), {"s": strategy}, start="2004-01").weights("s")
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert not (weights < 0).any(axis=None)


def test_only_a_covariance_with_factors_needs_a_generator():
    assert Strategy(allocator=MinVariance(covariance=Blend(factor_share=0))).generator is None
    with pytest.raises(InputError, match="needs factors"):
        Strategy(allocator=MinVariance(), generator=None)


def test_a_plugin_covariance_is_matched_by_label():
    answer = pd.DataFrame([[0, 0.04], [0.01, 0]], ["A", "B"], ["B", "A"])
    assert allocate_with(answer).to_dict() == pytest.approx({"A": 0.2, "B": 0.8})


@pytest.mark.parametrize("answer", [np.eye(2), pd.DataFrame([[np.nan]]), pd.DataFrame()])
def test_a_broken_plugin_covariance_is_named(answer):
    with pytest.raises(PluginError, match=r"the covariance (must|is empty)"):
        allocate_with(answer)


def test_the_exact_paths_do_not_load_cvxpy():
    script = """
import sys, numpy, pandas
from factorsieve_adapters import read_panel
from factorsieve_plugins.allocators.min_variance import Blend, MinVariance
dates = pandas.date_range("2000-01", periods=30, freq="ME")
table = pandas.DataFrame(numpy.random.default_rng(0).normal(0, 0.05, (30, 3)), dates, list("ABC"))
allocator = MinVariance(covariance=Blend(factor_share=0), long_only=True)
allocator.allocate(read_panel(table, kind="returns"), None, None, None)
assert "cvxpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("long_only", "expected"), [(True, [1, 0]), (False, [1.4, -0.4])])
def test_the_mix_has_least_variance_after_its_warm_up(long_only, expected):
    common, own = np.tile([0.01, -0.01], 6), np.tile([0.01, 0.01, -0.01, -0.01], 3)
    returns = pd.DataFrame({"calm": common, "wild": 3 * common + own})
    mix = MinVarianceMix(long_only=long_only)
    np.testing.assert_allclose(mix.combine(returns), expected)
    np.testing.assert_allclose(mix.combine(returns.head(11)), 0.5)


def run_value_weight(allocator):
    table = pd.DataFrame(
        {
            "date": month_ends(3).repeat(3),
            "asset": list("ABC") * 3,
            "ret": 0.01,
            "me": [1, 1, 1, 30, 10, np.nan, 1, 2, 1],
            "sector": "Energy",
            "debt": -1.0,
        }
    )
    panel = read_panel(table, kind="returns", asset="asset", value="ret")
    return backtest(panel, {"s": Strategy(allocator=allocator)}, start="2000-03")


def test_value_weights_follow_the_size_on_each_date():
    result = run_value_weight(ValueWeight())
    np.testing.assert_allclose(result.weights("s").fillna(0), [[0.75, 0.25, 0], [0.25, 0.5, 0.25]])
    assert result.repairs.message.str.contains("no positive size").sum() == 1


@pytest.mark.parametrize(
    ("by", "cause"), [("cap", "no column"), ("sector", "holds text"), ("debt", "positive")]
)
def test_value_weights_need_a_column_of_sizes(by, cause):
    with pytest.raises(InputError, match=f"{cause}.*Set 'by'"):
        run_value_weight(ValueWeight(by=by))
