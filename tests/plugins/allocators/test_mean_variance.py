from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from factorsieve import (
    Covariance,
    Factors,
    Forecast,
    InputError,
    Inputs,
    Strategy,
    TradingInputs,
    backtest,
)
from factorsieve_adapters import read_panel
from factorsieve_plugins import PCA, Exposure
from factorsieve_plugins.allocators.mean_variance import MeanVariance
from factorsieve_plugins.allocators.min_variance import MinVariance
from factorsieve_plugins.covariances.factor import FactorCovariance
from factorsieve_plugins.covariances.shrinkage import SampleCovariance
from markets import month_ends, returns_table

BETAS = np.linspace(0.5, 1.5, 12)
SECTORS = np.tile(["Banks", "Energy", "Food"], 4)


def long_table():
    table = returns_table(periods=40).rename_axis(columns="asset").stack().reset_index(name="ret")
    codes = np.tile([10.0, 20.0, 30.0], 160)
    return table.assign(beta=np.tile(BETAS, 40), sector=np.tile(SECTORS, 40), code=codes)


def panel_of(table):
    return read_panel(table, kind="returns", asset="asset", value="ret")


PANEL = panel_of(long_table())
FACTORS = PCA(factors=3).fit(PANEL, None, None).factors(PANEL)


def inputs_with(center=(0.01, -0.01, 0.005)):
    return Inputs(PANEL, FACTORS, Forecast(pd.Series(center, FACTORS.names), None), FACTORS.names)


def run(allocator, table=None, **options):
    strategy = Strategy(generator=PCA(factors=2), selector="all", allocator=allocator)
    panel = PANEL if table is None else panel_of(table)
    return backtest(panel, {"s": strategy}, start="2003-01", **options)


class TwoAssets(Covariance):
    def estimate(self, panel, factors, chosen):
        return pd.DataFrame(np.diag([0.01, 0.04]), ["B", "A"], ["B", "A"])


def two_assets(means):
    names = pd.Index(["f", "g"])
    history = pd.DataFrame(np.eye(2), month_ends(2), names)
    factors = Factors(history, loadings=pd.DataFrame(np.eye(2), ["A", "B"], names))
    return Inputs(None, factors, Forecast(pd.Series(means, names), None), names)


@pytest.mark.parametrize(
    ("options", "means", "expected"),
    [
        ({"net": None}, [0.08, 0.01], [0.2, 0.1]),
        ({"net": None, "long_only": True}, [0.04, -0.02], [0.1, 0]),
        ({"net": None, "long_only": True}, [-0.01, -0.02], [0, 0]),
        ({"net": 0}, [0.08, 0.01], [0.14, -0.14]),
        ({}, [0.08, 0.01], [0.34, 0.66]),
        ({"long_only": True}, [0.6, 0.01], [1, 0]),
        ({"long_only": True}, [-0.01, -0.01], [0.2, 0.8]),
        ({"max_weight": 0.6}, [0.08, 0.01], [0.4, 0.6]),
        ({"net": 0, "max_gross": 0.2}, [0.08, 0.01], [0.1, -0.1]),
    ],
)
def test_two_assets_by_hand(options, means, expected):
    weights = MeanVariance(covariance=TwoAssets(), **options).allocate(*two_assets(means))
    np.testing.assert_allclose(weights[["A", "B"]], expected, atol=1e-7)


def test_only_the_chosen_factors_are_forecast():
    inputs = replace(two_assets([0.08, 0.01]), chosen=pd.Index(["g"]))
    weights = MeanVariance(covariance=TwoAssets(), net=None).allocate(*inputs)
    assert weights.to_dict() == pytest.approx({"A": 0, "B": 0.1})


@given(
    center=st.tuples(*[st.floats(-0.05, 0.05)] * 3),
    long_only=st.booleans(),
    net=st.sampled_from([None, 0.5, 1.0]),
    covariance=st.sampled_from([FactorCovariance(), SampleCovariance()]),
)
def test_the_exact_paths_agree_with_the_solver(center, long_only, net, covariance):
    options = {"covariance": covariance, "long_only": long_only, "net": net}
    exact = MeanVariance(**options).allocate(*inputs_with(center))
    solved = MeanVariance(max_weight=100, **options).allocate(*inputs_with(center))
    np.testing.assert_allclose(solved, exact, atol=1e-5)


def test_bounds_and_exposures_agree_with_scipy():
    inputs = inputs_with()
    exposures = [{"column": "sector", "max": 0.35}, {"column": "beta", "min": 1.3}]
    weights = MeanVariance(min_weight=-0.05, max_weight=0.25, exposures=exposures).allocate(*inputs)
    covariance = FactorCovariance().estimate(PANEL, FACTORS, FACTORS.names).dense().to_numpy()
    means = (FACTORS.loadings @ inputs.forecast.center).to_numpy()
    expected = minimize(
        lambda w: 100 * (5 * w @ covariance @ w - means @ w),
        np.full(12, 1 / 12),
        bounds=[(-0.05, 0.25)] * 12,
        constraints=[
            {"type": "eq", "fun": lambda w: w.sum() - 1},
            {"type": "ineq", "fun": lambda w: 0.35 - w.reshape(4, 3).sum(axis=0)},
            {"type": "ineq", "fun": lambda w: w @ BETAS - 1.3},
        ],
        tol=1e-14,
    )
    np.testing.assert_allclose(weights, expected.x, atol=1e-5)
    assert weights @ BETAS == pytest.approx(1.3)


@pytest.mark.parametrize(
    ("exposure", "energy"),
    [
        ({"column": "sector", "group": "Energy", "max": 0}, 0),
        ({"column": "code", "group": 20, "min": 0.9}, 0.9),
        ({"column": "code", "categorical": True, "max": 1 / 3}, 1 / 3),
    ],
)
def test_groups_by_name_or_by_code(exposure, energy):
    weights = MinVariance(long_only=True, exposures=[exposure]).allocate(*inputs_with())
    assert weights[SECTORS == "Energy"].sum() == pytest.approx(energy, abs=1e-7)


def test_missing_exposures_are_recorded_once_a_date():
    table = long_table()
    table.loc[table.asset == "A000", ["beta", "sector"]] = np.nan
    exposures = [{"column": "sector", "max": 0.5}, {"column": "beta", "max": 1}]
    result = run(MinVariance(exposures=exposures, cost_bps=10), table)
    counts = result.repairs.groupby("message").times.sum().filter(like="exposure limit")
    assert counts.tolist() == [len(result.weights("s"))] * 2


def rebalanced(allocator, holdings):
    names = ["A", "B", "left the universe"]
    table = pd.DataFrame(0.01, month_ends(3), names)
    inputs = replace(two_assets([0.08, 0.01]), panel=read_panel(table, kind="returns"))
    terms = TradingInputs.of(inputs, holdings, allocator.limits(None), allocator.outlook(inputs))
    return allocator.rebalance(allocator.allocate(*inputs), holdings, terms)


@pytest.mark.parametrize(("cost_bps", "bought"), [(100, 0.1), (400, 0)])
def test_costs_stop_a_trade_where_its_gain_runs_out(cost_bps, bought):
    allocator = MeanVariance(covariance=TwoAssets(), cost_bps=cost_bps)
    weights = rebalanced(allocator, pd.Series({"A": 0.2, "B": 0.8}))
    assert weights["A"] - 0.2 == pytest.approx(bought, abs=1e-7 * bought)


@pytest.mark.parametrize(
    ("holdings", "expected"),
    [
        ({}, [0.34, 0.66]),
        ({"A": 0.1, "B": 0.9}, [0.15, 0.85]),
        ({"A": 0.1, "B": 0.87, "left the universe": 0.03}, [0.15, 0.85]),
        ({"A": 0.1, "B": 0.7, "left the universe": 0.2}, [0.15, 0.7, 0.15]),
    ],
)
def test_the_turnover_limit_gives_way_only_to_cash(holdings, expected):
    allocator = MeanVariance(covariance=TwoAssets(), max_turnover=0.1)
    weights = rebalanced(allocator, pd.Series(holdings, dtype=float))
    assert weights.tolist() == pytest.approx(expected, abs=1e-6)


def test_a_backtest_keeps_to_the_turnover_limit():
    result = run(MeanVariance(max_turnover=0.02), window=12)
    turnover = result.turnover["s"].to_numpy()
    assert turnover[0] >= 1
    np.testing.assert_allclose(turnover[1:], 0.02, atol=1e-6)
    assert result.repairs.message.str.contains("from cash").sum() == 1


def test_a_delisting_forces_trades_and_is_recorded():
    table = long_table().query("asset != 'A003' or date < '2003-02'")
    result = run(MinVariance(long_only=True, min_weight=0.05, max_turnover=0.01), table)
    np.testing.assert_allclose(result.weights("s").sum(axis=1), 1, atol=1e-6)
    assert result.repairs.message.str.contains("forced trades").any()


@pytest.mark.parametrize("allocator", [MeanVariance, MinVariance])
def test_an_infeasible_problem_names_the_date_and_only_the_constraints_in_conflict(allocator):
    with pytest.raises(InputError, match=r"2002-12-31.*meets net = 1.0 and max_weight = 0.05\. "):
        run(allocator(long_only=True, max_weight=0.05, max_gross=3))
    with pytest.raises(InputError, match=r"long_only and exposure \(column = 'beta', max = 0.1\)"):
        run(allocator(long_only=True, exposures=[{"column": "beta", "max": 0.1}]))


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Exposure(column="beta"), "needs a 'min'"),
        (lambda: Exposure(column="beta", min=1, max=0), "above"),
        (lambda: MeanVariance(long_only=True, net=0), "positive 'net'"),
        (lambda: MinVariance(net=0), "greater than 0"),
        (lambda: run(MeanVariance(exposures=[{"column": "sectr", "max": 1}])), "'sector'"),
    ],
)
def test_settings_that_cannot_work_are_refused(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
