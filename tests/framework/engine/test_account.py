import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factorsieve import BENCHMARK_ASSET, Ensemble, Strategy, backtest, keep_largest
from factorsieve_plugins import EqualWeight
from fixed_weights import hold
from markets import month_ends, returns_panel, stock_panel


def run(panel, strategy, **options):
    return backtest(panel, {"s": strategy}, start="2000-02", **{"cost_bps": 0} | options)


def test_weights_drift_and_going_back_costs():
    panel = returns_panel({"A": [0, 0.2, 0.0], "B": [0, -0.2, 0.0]})
    result = run(panel, hold(A=0.5, B=0.5), cost_bps=10)
    assert result.turnover["s"].tolist() == pytest.approx([1.0, 0.2])
    assert result.returns["s"].tolist() == pytest.approx([-0.001, -0.0002])


def test_what_is_not_invested_earns_the_risk_free_rate():
    rate = pd.Series(0.01, month_ends(2))
    total = returns_panel({"A": [0, 0.05]}, risk_free=rate)
    excess = returns_panel({"A": [0, 0.04]}, risk_free=rate, excess=True)
    for panel in (total, excess):
        assert run(panel, hold(A=0.25)).returns["s"].item() == pytest.approx(0.02)


def test_a_vanished_asset_earns_the_stated_value_and_is_counted():
    panel = returns_panel({"A": [0, np.nan, np.nan], "B": [0, 0.1, 0.0]})
    result = run(panel, hold(A=0.5, B=0.5), missing_return=-0.3, sell_on_exit=True)
    assert result.returns["s"].iloc[0] == pytest.approx(-0.1)
    assert result.repairs[["date", "strategy", "times"]].values.tolist() == [["2000-01-31", "s", 1]]


def test_ruin_ends_a_strategy_but_not_its_ensemble():
    panel = returns_panel({"A": [0, 0.9, 0.1, 0.1], "B": [0, 0.02, 0.02, 0.02]})
    strategies = {
        "short": hold(A=-2),
        "safe": hold(B=1),
        "mix": Ensemble(members=["short", "safe"]),
    }
    result = backtest(panel, strategies, start="2000-02", cost_bps=0)
    assert result.returns["short"].tolist() == [-1, 0, 0]
    assert not result.weights("short").iloc[1:].to_numpy().any()
    assert result.returns["mix"].tolist() == pytest.approx([-0.89, 0.02, 0.02])
    assert result.repairs["message"].str.contains("ruin").any()


def test_no_exposure_is_cash_and_is_recorded():
    result = run(returns_panel({"A": [0, 0.1]}), hold())
    assert result.returns["s"].item() == 0
    assert result.weights("s").shape == (2, 0)
    assert result.repairs["message"].str.contains("cash").all()


def test_an_ensemble_pays_only_for_its_netted_trades():
    panel = returns_panel({"A": [0, 0.1], "B": [0, 0.2]})
    strategies = {"x": hold(A=1), "y": hold(A=-1, B=1), "mix": Ensemble(members=["x", "y"])}
    result = backtest(panel, strategies, start="2000-02", cost_bps=100)
    assert result.weights("mix").iloc[0].to_dict() == {"B": 0.5}
    assert result.returns["mix"].item() == pytest.approx(0.995 * 1.1 - 1)


def test_an_ensemble_inherits_its_members_limit_and_can_hold_the_benchmark():
    index = pd.Series(np.linspace(0.0, 0.02, 49), month_ends(49))
    common = {"generator": "managed", "allocator": {"use": "tangency", "max_positions": 10}}
    strategies = {
        "a": Ensemble(members=["x", "y", "benchmark"], combiner="equal_weight"),
        "b": Ensemble(members=["x", "y"]),
        "x": Strategy(**common),
        "y": Strategy(**common, ranker="random"),
    }
    result = backtest(stock_panel(benchmark=index), strategies, start="2002-01", sell_on_exit=True)
    a, b = result.weights("a"), result.weights("b")
    assert ((a != 0).sum(axis=1) == 10).all()
    assert ((b != 0).sum(axis=1) == 10).all()
    assert a[BENCHMARK_ASSET].to_numpy() == pytest.approx(1 / 3)
    assert a.abs().sum(axis=1).to_numpy() == pytest.approx(5 / 3)
    assert b.abs().sum(axis=1).to_numpy() == pytest.approx(2)
    earned = result.positions.query("asset == @BENCHMARK_ASSET")["return"]
    assert earned.tolist() == pytest.approx(index["2002":].tolist())
    assert result.member_weights("b").iloc[:12].eq(0.5).all(axis=None)


def test_partial_trading_sees_drifted_holdings_and_the_limit_binds_after_it():
    class Halfway(EqualWeight):
        def rebalance(self, target, holdings, inputs):
            return target.add(holdings, fill_value=0) / 2

    class Limited(Halfway):
        @property
        def position_limit(self):
            return 1

    panel = returns_panel({"A": [0, 0.2], "B": [0, -0.2]})
    weights = run(panel, Strategy(allocator=Halfway())).weights("s")
    assert weights.to_numpy() == pytest.approx(np.array([[0.25, 0.25], [0.4, 0.35]]))
    assert list(run(panel, Strategy(allocator=Limited())).weights("s")) == ["A"]


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=12), st.integers(1, 12))
def test_keep_largest_is_a_stable_sort(values, limit):
    kept = sorted(range(len(values)), key=lambda i: -abs(values[i]))[:limit]
    expected = [value if i in kept else 0 for i, value in enumerate(values)]
    assert keep_largest(np.array(values, dtype=float), limit).tolist() == expected
