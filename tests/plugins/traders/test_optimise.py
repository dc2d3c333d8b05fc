import pickle

import cvxpy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorsieve import (
    Allocator,
    Ensemble,
    InputError,
    Mandate,
    PluginError,
    Strategy,
    Trader,
    backtest,
)
from factorsieve_adapters import read_panel
from factorsieve_plugins import Optimise
from factorsieve_plugins.traders.persistence import followed
from markets import month_ends

ASSETS = pd.Index([f"S{i:02d}" for i in range(40)])
SECTORS = pd.Series(np.resize(["Banks", "Energy", "Food", "Tech"], 40), ASSETS)
SIZES = pd.Series(np.geomspace(1e8, 1e10, 40), ASSETS)
BARRED = ASSETS[::5]


def market(dates=None, halts=0.0):
    """Returns follow a slow score and a fast one. Every fifth asset cannot be shorted."""
    dates, rng = month_ends(32) if dates is None else dates, np.random.default_rng(0)
    shape, scale = (len(dates), 40), np.sqrt((dates[-1] - dates[0]).days / len(dates) / 30)
    slow, fast = rng.normal(size=40) + 0.1 * rng.normal(size=shape), rng.normal(size=shape)
    noise = rng.normal(0, 0.04, (len(dates), 1)) + rng.normal(0, 0.07, shape)
    table = pd.DataFrame({"date": dates.repeat(40), "asset": np.tile(ASSETS, len(dates))})
    table = table.assign(
        ret=(0.005 * scale**2 * (slow + fast) + scale * noise).ravel(),
        slow=slow.ravel(),
        fast=fast.ravel(),
        sector=SECTORS[table["asset"]].to_numpy(),
        me=SIZES[table["asset"]].to_numpy(),
        open=(rng.random(len(table)) >= halts) * 1,
        borrow=1 - table["asset"].isin(BARRED),
    )
    columns = {"asset": "asset", "value": "ret", "tradable": "open", "shortable": "borrow"}
    panel = read_panel(table, kind="forward_returns", characteristics=["slow", "fast"], **columns)
    return panel, table.pivot(index="date", columns="asset", values="open") == 1


PLAIN, _ = market()
HALTED, OPEN = market(halts=0.06)


class Tilted(Allocator):
    """A third party's, which gives only weights."""

    @property
    def needs(self):
        return frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        sizes = np.exp(panel.column("fast").astype(float))
        return sizes / sizes.sum()


class Halfway(Tilted):
    def rebalance(self, target, holdings, inputs):
        return target.add(holdings, fill_value=0) / 2 if len(holdings) else target


METHODS = {
    "factors": {"generator": "managed", "selector": "all"},
    "score": {"allocator": {"use": "score", "column": "slow"}},
    "weights": {"allocator": Tilted()},
    "own trader": {"allocator": Halfway()},
    "dense": {"allocator": {"use": "min_variance", "covariance": "linear_shrinkage"}},
}


def run(strategies, panel=PLAIN, start="2002-05", **options):
    return backtest(panel, strategies, start=start, **options)


def weights_of(result, name="s"):
    return result.weights(name).reindex(columns=ASSETS, fill_value=0.0)


@st.composite
def mandates(draw):
    names, long_only = draw(st.sampled_from([None, 12, 25])), draw(st.booleans())
    benchmark = draw(st.sampled_from([None, "equal_weight", "me"]))
    net = 1.0 if long_only or benchmark else draw(st.sampled_from([0.0, 0.5]))
    middle = 0 if benchmark else net / 4
    sectors = [{"column": "sector", "min": middle - 0.1, "max": middle + 0.1}]
    aim = {"tracking_error" if benchmark else "volatility": draw(st.sampled_from([None, 0.1]))}
    return aim | {
        "long_only": long_only,
        "max_positions": names,
        "max_weight": draw(st.sampled_from([0.12, 0.3])),
        "max_turnover": draw(st.sampled_from([None, 0.35, 0.6])),
        "gross": 1.5,
        "net": net,
        "benchmark": benchmark,
        "exposures": draw(st.sampled_from([[], sectors])),
    }


@settings(max_examples=20, deadline=None, derandomize=True)
@given(mandate=mandates(), method=st.sampled_from([*METHODS, "ensemble"]))
def test_a_random_mandate_is_never_breached(mandate, method):
    strategies = {"s": Strategy(**METHODS.get(method, METHODS["score"]), mandate=mandate)}
    if method == "ensemble":
        other = Strategy(allocator=Tilted(), mandate=mandate)
        strategies = {"a": strategies["s"], "b": other, "s": Ensemble(members=["a", "b"])}
    result, tiny = run(strategies, HALTED), 1e-7
    weights = weights_of(result)
    quoted = OPEN.loc[weights.index]
    assert weights.ne(0).sum(axis=1).max() <= (mandate["max_positions"] or 40)
    assert weights[quoted].abs().max(axis=None) <= mandate["max_weight"] + tiny
    assert weights.abs().sum(axis=1).max() <= 1.5 + tiny
    np.testing.assert_allclose(weights.sum(axis=1), mandate["net"], atol=tiny)
    assert weights[ASSETS if mandate["long_only"] else BARRED].min(axis=None) >= 0
    assert result.turnover["s"][1:].max() <= (mandate["max_turnover"] or 4) + tiny
    if mandate["benchmark"]:
        index = quoted * (SIZES if mandate["benchmark"] == "me" else 1)
        weights -= index.div(index.sum(axis=1), axis=0)
    for exposure in mandate["exposures"]:
        sectors = weights.T.groupby(SECTORS).sum().to_numpy()
        assert exposure["min"] - tiny <= sectors.min() <= sectors.max() <= exposure["max"] + tiny


def test_limits_that_do_not_bind_leave_a_free_target_alone():
    slack = Strategy(allocator=Tilted(), mandate={"long_only": True, "max_weight": 0.9})
    result = run({"s": slack, "plain": Strategy(allocator=Tilted())}, cost_bps=0)
    pd.testing.assert_frame_equal(weights_of(result), weights_of(result, "plain"))


def test_a_trader_that_breaks_a_limit_is_named_with_it():
    class Greedy(Trader):
        def rebalance(self, target, holdings, inputs):
            return pd.Series({"S01": 1.0})

    strategy = Strategy(allocator=Tilted(), trader=Greedy(), mandate={"max_weight": 0.1})
    with pytest.raises(PluginError, match=r"trader.*2002-04-30.*max_weight = 0.1"):
        run({"s": strategy})


def test_a_mandate_that_cannot_be_met_names_only_the_limits_in_conflict():
    mandate = {"long_only": True, "max_weight": 0.02, "max_turnover": 0.5, "gross": 3}
    with pytest.raises(InputError, match=r"meets net = 1.0 and max_weight = 0.02\. "):
        run({"s": Strategy(allocator=Tilted(), mandate=mandate)})


def test_an_exposure_in_dollars_is_met_or_clearly_refused():
    def limited(most):
        exposures = [{"column": "me", "max": most}]
        allocator = METHODS["dense"]["allocator"] | {"long_only": True, "exposures": exposures}
        return run({"s": Strategy(allocator=allocator)})

    np.testing.assert_allclose(weights_of(limited(3e8)) @ SIZES, 3e8, rtol=1e-5)
    with pytest.raises(InputError, match=r"long_only and exposure \(column = 'me'"):
        limited(5e7)


def test_a_singular_covariance_still_gives_the_least_variance_within_the_limits():
    allocator = {"use": "min_variance", "covariance": "sample", "long_only": True}
    strategy = Strategy(allocator=allocator | {"max_weight": 0.1}, window=8)
    weights = weights_of(run({"s": strategy}, start="2002-08")).iloc[0]
    covariance = PLAIN.until("2002-07", 8).returns.cov().to_numpy()
    w = cvxpy.Variable(40)
    variance = cvxpy.quad_form(w, 1e4 * covariance, assume_PSD=True)
    least = cvxpy.Problem(cvxpy.Minimize(variance), [sum(w) == 1, w >= 0, w <= 0.1]).solve(
        "CLARABEL"
    )
    assert weights.sum() == pytest.approx(1, abs=1e-9)
    assert 1e4 * weights @ covariance @ weights == pytest.approx(least, rel=1e-3, abs=1e-4)


def test_a_breach_that_a_halt_forces_is_recorded():
    table = pd.DataFrame({"date": month_ends(6).repeat(4), "asset": list("ABCD") * 6, "open": 1})
    table = table.assign(ret=np.tile([0.5, 0.01, 0.0, -0.01], 6), sector=list("xxyy") * 6)
    table.loc[(table["asset"] == "A") & (table["date"] > "2000-03-01"), "open"] = 0
    panel = read_panel(table, kind="returns", asset="asset", value="ret", tradable="open")
    exposures = [{"column": "sector", "group": "x", "max": 0.5}]
    mandate = {"long_only": True, "max_weight": 0.3, "exposures": exposures}
    result = run({"s": Strategy(allocator="equal_weight", mandate=mandate)}, panel, "2000-03")
    last, messages = result.weights("s").iloc[-1], " ".join(result.repairs["message"])
    assert last["A"] > 0.5
    assert last[["B", "C", "D"]].tolist() == pytest.approx([0, *[(1 - last["A"]) / 2] * 2], abs=0.1)
    assert "breach of max_weight" in messages
    assert "breach of exposure" in messages


def test_an_ensemble_is_not_levered_up_unless_it_asks_for_the_papers_rule():
    members = {
        name: Strategy(allocator={"use": "score", "column": name, "max_positions": 20})
        for name in ("slow", "fast")
    }
    mix = {"members": list(members), "combiner": "equal_weight"}
    result = run(members | {"s": Ensemble(**mix), "paper": Ensemble(**mix, trader="rescaled")})
    netted = (weights_of(result, "slow") + weights_of(result, "fast")).abs().sum(axis=1) / 2
    assert netted.max() < 1.9
    np.testing.assert_allclose(weights_of(result).abs().sum(axis=1), netted)
    assert weights_of(result).ne(0).sum(axis=1).max() == 20
    assert (weights_of(result, "paper").abs().sum(axis=1) > netted + 0.05).all()


def test_the_forecast_and_the_realised_risk_are_near_the_aim():
    panel, _ = market(month_ends(130))
    strategy = Strategy(**METHODS["score"], mandate={"net": 0, "volatility": 0.08})
    result = run({"s": strategy}, panel, "2002")
    np.testing.assert_allclose(result.forecast_risk["volatility"], 0.08, rtol=0.011)
    assert result.summary()["volatility"]["s"] == pytest.approx(0.08, rel=0.15)


def test_active_figures_are_against_the_mandates_own_benchmark():
    fund = Strategy(**METHODS["score"], mandate={"long_only": True, "benchmark": "me"})
    result = run({"s": fund, "index": Strategy(allocator="value_weight")}, HALTED, "2002")
    active = result.returns["s"] - result.gross_returns["index"]
    figures = result.summary().loc["s"]
    assert figures["tracking_error"] == pytest.approx(active.std() * 12**0.5)
    assert figures["information_ratio"] == pytest.approx(active.mean() / active.std() * 12**0.5)
    assert set(result.expected_returns["asset"]) == set(ASSETS)


def test_daily_data_does_not_freeze_it_and_what_it_carries_pickles():
    class Pickling(Optimise):
        def rebalance(self, target, holdings, inputs):
            inputs.notes.state = pickle.loads(pickle.dumps(inputs.notes.state))
            return super().rebalance(target, holdings, inputs)

    dates, rng = pd.bdate_range("2000-01-03", periods=90), np.random.default_rng(0)
    table = pd.DataFrame({"date": dates.repeat(40), "asset": np.tile(ASSETS, 90)})
    table["ret"] = rng.normal(0, 0.015, len(table))
    # The score turns around for good after a month.
    table["slow"] = np.outer(np.where(dates < "2000-02", -1, 1), np.arange(40)).ravel()
    panel = read_panel(table, kind="returns", asset="asset", value="ret")
    traders = {"ahead": Pickling(), "one period": Optimise(look_ahead=False)}
    strategies = {name: Strategy(**METHODS["score"], trader=t) for name, t in traders.items()}
    result = run(strategies, panel, "2000-01-24", cost_bps=10)
    ahead, stuck = (np.corrcoef(weights_of(result, n).iloc[-1], range(40))[0, 1] for n in traders)
    assert ahead > 0.5
    assert stuck < 0


def test_a_fast_part_of_a_signal_fades_and_a_slow_one_stays():
    rng, assets, state = np.random.default_rng(0), pd.RangeIndex(4000), None
    slow = rng.normal(size=4000)
    for _ in range(6):
        traits = np.column_stack([slow, rng.normal(size=4000)])
        state = followed(state, assets, traits.sum(axis=1) / 2**0.5, traits, 12)
    change = np.linalg.lstsq(traits, state.fading(np.full(4000, 0.25)) * 2**0.5)[0]
    assert change == pytest.approx([0, -0.75], abs=0.06)


@pytest.mark.parametrize(
    ("mandate", "cause"),
    [
        ({"tracking_error": 0.03}, "needs a 'benchmark'"),
        ({"volatility": 10}, "less than or equal to 1"),
        ({"long_only": True, "max_positions": 20, "max_weight": 0.03}, "cannot add up"),
        ({"gross": 0.5, "net": 1}, "less than net"),
        ({"max_names": 3}, "max_names"),
    ],
)
def test_a_mandate_that_makes_no_sense_is_refused(mandate, cause):
    with pytest.raises(InputError, match=cause):
        Strategy(mandate=mandate)


def test_a_mandate_overrules_the_allocators_short_forms():
    strategy = Strategy(allocator={"use": "min_variance", "max_weight": 0.1, "max_turnover": 0.2})
    limits = strategy.allocator.limits(Mandate(max_weight=0.3))
    assert (limits.bounds, limits.max_turnover, limits.budget) == ((-0.3, 0.3), 0.2, (1, 1))
