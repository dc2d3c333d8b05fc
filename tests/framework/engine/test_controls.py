from collections import Counter
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

from factorsieve import (
    Ensemble,
    Factors,
    InputError,
    PluginError,
    Result,
    Strategy,
    backtest,
    combine,
    hookimpl,
    record_repair,
)
from factorsieve.checks import audit
from factorsieve.engine.controls import Relabelling
from factorsieve_plugins import Bootstrap, Managed, Tangency
from markets import assert_same, returns_panel, stock_panel, stock_table
from premia import selection_study

SETTINGS = {"start": "2001-07", "cost_bps": 20, "seed": 3}
ADAPTIVE = {"selector": "adaptive"}
EVIDENCE = ("control_returns", "squares", "importances")


def strategy(**parts):
    return Strategy(**{"generator": "managed", "allocator": "tangency"} | ADAPTIVE | parts)


def returns_of(result, name="s"):
    rows = result.control_returns[result.control_returns["strategy"] == name]
    return rows.pivot(index="date", columns="control", values="return")


class Halfway(Tangency):
    """Trades half of the way, so that its holdings depend on all its earlier ones."""

    def rebalance(self, target, holdings, inputs):
        record_repair("it traded half of the way")
        return target.add(holdings, fill_value=0) / 2


class Spy(Tangency):
    orders: ClassVar[list] = []

    def allocate_nested(self, panel, factors, forecast, order, kappas):
        self.orders.append(list(order))
        return super().allocate_nested(panel, factors, forecast, order, kappas)


def orders_seen(panel, draws, **parts):
    """Dates × (the strategy, all, volatility, each draw) of orders."""
    Spy.orders.clear()
    backtest(panel, {"s": strategy(allocator=Spy(), **parts)}, controls=draws, **SETTINGS)
    return [Spy.orders[i : i + 3 + draws] for i in range(0, len(Spy.orders), 3 + draws)]


@pytest.fixture(scope="module")
def panel():
    return stock_panel(stock_table(characteristics=6), risk_free=0.03)


@pytest.fixture(scope="module")
def result(panel):
    strategies = {
        "s": strategy(allocator=Halfway()),
        "all": strategy(allocator=Halfway(), selector="all"),
        "calm": strategy(allocator=Halfway(), ranker="volatility"),
        "equal": Strategy(allocator="equal_weight"),
        "mix": Ensemble(members=["s", "all"]),
    }
    return backtest(panel, strategies, controls=9, **SETTINGS)


def test_the_fixed_controls_are_the_strategies_that_a_user_would_write(result):
    controls = returns_of(result)
    assert controls.index.equals(result.returns.index)
    np.testing.assert_allclose(controls["all"], result.returns["all"], atol=1e-12)
    np.testing.assert_allclose(controls["volatility"], result.returns["calm"], atol=1e-12)
    assert list(result.controls().index) == ["s", "calm"]


@pytest.mark.parametrize("period", [(None, None), ("2001-10", "2003-10")])
def test_the_comparison_by_hand(result, period):
    row, summary = result.controls(*period).loc["s"], result.summary(*period)
    excess = returns_of(result).sub(result.market["risk_free"], axis=0).loc[slice(*period)]
    draws = (excess.mean() / excess.std() * 12**0.5).filter(like="random")
    sharpe = summary["sharpe"]["s"]
    assert draws.nunique() == row["draws"] == 9
    assert row["p_value"] == (1 + (draws >= sharpe).sum()) / 10
    assert row[["sharpe", "random_low", "random_sharpe", "random_high"]].tolist() == pytest.approx(
        [sharpe, draws.min(), draws.median(), draws.max()]
    )
    assert row["all_difference"] == pytest.approx(sharpe - summary["sharpe"]["all"])
    assert row["volatility_difference"] == pytest.approx(sharpe - summary["sharpe"]["calm"])
    assert row["turnover"] == pytest.approx(summary["turnover"]["s"])


def test_the_differences_are_tested_as_compare_tests_them(result):
    row = result.controls().loc["s"]
    for control, rival in {"all": "all", "volatility": "calm"}.items():
        expected = result.compare(rival, strategies=["s"], block_size=3)["p_value"]["s"]
        assert row[f"{control}_p_value"] == pytest.approx(expected)


def test_a_ranking_that_cannot_matter_ties_with_every_draw(panel):
    everything = strategy(selector={"use": "fixed", "kappa": 7})
    row = backtest(panel, {"s": everything}, controls=9, **SETTINGS).controls().loc["s"]
    assert row[["p_value", "all_p_value", "volatility_p_value"]].tolist() == [1, 1, 1]


def test_the_switches_repeat_no_work_and_leave_no_other_trace(panel):
    calls = Counter()

    class Fits(Managed):
        def fit(self, panel, previous, rng):
            calls["fit"] += 1
            return super().fit(panel, previous, rng)

    class Forecasts(Bootstrap):
        def forecast(self, history, rng):
            calls["forecast"] += 1
            return super().forecast(history, rng)

    class Observer:
        @hookimpl
        def factorsieve_fit_done(self, strategies):
            calls[strategies] += 1

        @hookimpl
        def factorsieve_decision_made(self, strategy):
            calls[strategy] += 1

    def run(**switches):
        calls.clear()
        parts = {"generator": Fits(), "forecaster": Forecasts(), "allocator": Halfway()}
        strategies = {"s": strategy(**parts), "mix": Ensemble(members=["s"])}
        done = backtest(panel, strategies, observers=[Observer()], **SETTINGS, **switches)
        return done, dict(calls)

    (plain, plain_calls), (switched, switched_calls) = run(), run(controls=3, explain=True)
    assert switched_calls == plain_calls
    assert (plain_calls["fit"], plain_calls["forecast"]) == (3, len(plain.kappa))
    assert len(plain.repairs)
    assert_same(replace(switched, **{name: getattr(plain, name) for name in EVIDENCE}), plain)


def test_a_draw_relabels_the_strategys_order_in_one_way_on_every_date(panel):
    dates = orders_seen(panel, 4, ranker="random")
    assert len({tuple(orders[0]) for orders in dates}) > 20
    maps = [
        frozenset(pair for orders in dates for pair in zip(orders[0], orders[draw], strict=True))
        for draw in range(3, 7)
    ]
    assert [len(pairs) for pairs in maps] == [7] * 4
    assert len(set(maps)) == 4


def test_draws_depend_on_the_seed_and_on_no_later_data_or_other_draw(panel):
    def draws(seed=None, **settings):
        done = backtest(panel, {"s": strategy(seed=seed)}, **SETTINGS | settings)
        return returns_of(done)[["random 1", "random 2"]]

    early = draws(controls=2, end="2002-06")
    pd.testing.assert_frame_equal(draws(controls=3).loc[:"2002-06"], early, check_exact=True)
    assert not draws(4, controls=2, end="2002-06").equals(early)


def test_relabelling_is_uniform_also_over_some_of_the_factors():
    for factors in ([0, 1, 2], [5, 1, 3]):
        counts = Counter(tuple(Relabelling(0, draw)(factors)) for draw in range(3000))
        assert {frozenset(order) for order in counts} == {frozenset(factors)}
        assert list(counts.values()) == pytest.approx([500] * 6, abs=70)


def test_a_new_factor_moves_one_other_at_most():
    for draw in range(20):
        relabel = Relabelling(0, draw)
        before, after = relabel(list(range(10))), relabel(list(range(11)))
        assert sorted(after) == list(range(11))
        assert sum(a != b for a, b in zip(before, after, strict=False)) <= 1
        assert relabel(list(range(10))) == before


def test_constant_factors_stay_last_while_the_number_of_factors_changes(panel):
    class Model:
        def __init__(self, inner):
            self.inner = inner

        def factors(self, panel):
            whole = self.inner.factors(panel)
            kept = whole.names[: 4 + panel.date.month % 3]
            parts = (part[kept].assign(flat=0.0) for part in (whole.returns, whole.portfolios))
            return Factors(next(parts), portfolios=next(parts))

    class Changing(Managed):
        def fit(self, panel, previous, rng):
            return Model(super().fit(panel, previous, rng))

    dates = orders_seen(panel, 5, generator=Changing())
    assert {len(orders[0]) for orders in dates} == {5, 6, 7}
    for orders in dates:
        assert {order[-1] for order in orders} == {"flat"}
        assert all(sorted(order) == sorted(orders[0]) for order in orders)


def test_a_failure_names_the_control(panel):
    class Few(Tangency):
        def allocate_nested(self, panel, factors, forecast, order, kappas):
            assert max(kappas) <= 2
            return super().allocate_nested(panel, factors, forecast, order, kappas)

    few = strategy(allocator=Few(), selector={"use": "fixed", "kappa": 2})
    with pytest.raises(PluginError, match=r"of 's \(all control\)' on 2001-06-30"):
        backtest(panel, {"s": few}, controls=1, **SETTINGS)


@pytest.mark.parametrize("controls", [-1, 10**9, 2.5, "many", None])
def test_an_absurd_number_of_draws_is_refused(panel, controls):
    with pytest.raises(InputError, match=r"controls: .* up to 1,000"):
        backtest(panel, {"s": strategy()}, controls=controls)


def test_true_is_39_draws_and_one_is_one(panel):
    for controls, draws in [(True, 39), (1, 1), (np.int64(2), 2)]:
        done = backtest(panel, {"s": strategy()}, start="2003-12", controls=controls)
        assert done.controls()["draws"].tolist() == [draws]


def test_without_the_switch_the_error_names_it_and_without_selection_there_is_no_row(panel):
    keeping = {"s": strategy(selector="all")}
    with pytest.raises(InputError, match="controls=True"):
        backtest(panel, keeping, start="2003-12").controls()
    assert backtest(panel, keeping, start="2003-12", controls=True).controls().empty


def test_a_returns_only_model_with_an_optimiser_has_controls():
    parts = {"generator": {"use": "pca", "factors": 3}, "allocator": "min_variance"}
    strategies = {"s": Strategy(**parts), "all": Strategy(**parts, selector="all")}
    done = backtest(returns_panel(), strategies, start="2004-01", controls=2)
    np.testing.assert_allclose(returns_of(done)["all"], done.returns["all"], atol=1e-10)


def test_controls_are_saved_and_do_not_hinder_combining_or_the_audit(panel, result, tmp_path):
    result.save(tmp_path / "out")
    loaded = Result.load(tmp_path / "out")
    assert_same(loaded, result)
    pd.testing.assert_frame_equal(loaded.controls(), result.controls())
    mixed = combine({"saved": loaded}, {"both": Ensemble(members=["s", "all"])})
    np.testing.assert_allclose(mixed.returns["both"], result.returns["mix"], atol=1e-12)
    assert audit(panel, {"s": strategy()}, cuts=1, start="2003-10", controls=True, explain=True)


def studies(market):
    return pd.DataFrame(
        selection_study(market, s, 0.8, 19, allocator="tangency", **ADAPTIVE) for s in range(3)
    )


def test_where_only_calm_factors_are_priced_selection_finds_them():
    median = studies("calm").median()
    assert median["p_value"] <= 0.05
    assert median["priced_kept"] > 0.9
    assert median["kept_priced"] > 0.5
    assert median["all_difference"] > 0


def test_where_uncertainty_tells_nothing_the_p_value_is_not_small():
    assert studies("alike")["p_value"].median() > 0.1
