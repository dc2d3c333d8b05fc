import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factorsieve import Combiner, Ensemble, InputError, StatefulCombiner, Strategy, backtest
from factorsieve_plugins import ExponentialWeights, Leader, Scheduled, Stack, TangencyMix
from markets import month_ends, returns_panel

ONLY = {name: Strategy(allocator={"use": "faulty:Only", "asset": name}) for name in "AB"}


def table(values):
    return pd.DataFrame(values, month_ends(len(values)), list("abcdefgh")[: values.shape[1]])


@pytest.mark.parametrize("before_costs", [False, True])
def test_a_combiner_sees_net_returns_unless_told_otherwise(before_costs):
    seen = []

    class Watches(Combiner):
        def combine(self, returns):
            seen.append(returns)
            return pd.Series(1.0, returns.columns)

    mix = Ensemble(members=["s"], combiner=Watches(), before_costs=before_costs)
    strategies = {"s": Strategy(allocator="equal_weight"), "mix": mix}
    result = backtest(returns_panel(), strategies, start=2004, cost_bps=100)
    expected = result.gross_returns if before_costs else result.returns
    np.testing.assert_array_equal(seen[-1]["s"], expected["s"])


def test_state_comes_back_at_the_next_decision():
    class Counts(StatefulCombiner):
        def update(self, returns, previous):
            count = (previous or 0) + 1
            return pd.Series(1 / count, returns.columns), count

    mix = Ensemble(members=["s"], combiner=Counts())
    result = backtest(
        returns_panel(), {"s": Strategy(allocator="equal_weight"), "m": mix}, start=2004
    )
    assert result.member_weights("m")["s"].tolist() == [1 / n for n in range(1, 14)]


@pytest.mark.parametrize("combiner", [Leader(), ExponentialWeights(half_life=6), Stack()])
@given(seed=st.integers(0, 999), members=st.integers(1, 8), scale=st.sampled_from([0.1, 3.0]))
def test_weights_are_shares_whatever_the_scale_and_order(combiner, seed, members, scale):
    returns = table(np.random.default_rng(seed).normal(0, 0.03, (14, members)))
    weights, state = combiner.update(returns, None)
    pickle.dumps(state)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    other = combiner.update(scale * returns.iloc[:, ::-1], None)[0]
    np.testing.assert_allclose(other[weights.index], weights, atol=1e-9)


def test_the_leader_is_kept_until_another_is_clearly_ahead():
    noise = np.random.default_rng(0).normal(0, 0.03, (60, 2))
    noise = 0.03 * (noise - noise.mean(axis=0)) / noise.std(axis=0)
    assert Leader().update(table(noise + np.array([0.01, 0.0101])), "a")[1] == "a"
    assert Leader(margin=0).update(table(noise + np.array([0.01, 0.0101])), "a")[1] == "b"
    assert Leader().update(table(noise + np.array([0.01, 0.02])), "a")[0].tolist() == [0, 1]


def test_exponential_weights_follow_their_formula_step_by_step():
    returns = table(np.random.default_rng(0).normal(0.01, 0.03, (30, 3)))
    weights = np.exp(np.sqrt(np.log(3) / returns.var(axis=1, ddof=0).sum()) * returns.sum())
    np.testing.assert_allclose(ExponentialWeights().combine(returns), weights / weights.sum())


def test_the_stack_treats_near_copies_as_one_and_beats_tangency_on_them():
    rng, mixes = np.random.default_rng(0), {Stack: [], TangencyMix: []}
    covariance = 0.03**2 * np.eye(4)
    covariance[:3, :3] = 0.03**2 * (0.98 + 0.02 * np.eye(3))
    for _ in range(200):
        returns = table(rng.multivariate_normal([0.008] * 4, covariance, 60))
        for cls, found in mixes.items():
            found.append(cls().combine(returns).to_numpy())
    np.testing.assert_allclose(np.mean(mixes[Stack], axis=0), [1 / 6] * 3 + [1 / 2], atol=0.03)
    risk = {cls: np.mean([w @ covariance @ w for w in found]) for cls, found in mixes.items()}
    assert risk[Stack] < 0.95 * risk[TangencyMix]


def test_the_stack_drops_a_member_that_is_clearly_worse():
    returns = table(np.random.default_rng(0).normal([0.02, 0.02, -0.01], 0.03, (120, 3)))
    assert Stack().combine(returns)["c"] == 0


def test_a_scheduled_switch_pays_for_its_trades():
    panel = returns_panel({"A": [0.01] * 8, "B": [0.02] * 8})
    mix = Ensemble(members=["A", "B"], combiner=Scheduled(first="A", switches={"2000-05-31": "B"}))
    returns = backtest(panel, ONLY | {"mix": mix}, start="2000-04", cost_bps=100).returns["mix"]
    assert returns.tolist() == pytest.approx([0.99 * 1.01 - 1, 0.01, 0.98 * 1.02 - 1, 0.02, 0.02])
    with pytest.raises(InputError, match="'C', no member"):
        Ensemble(members=["A", "B"], combiner=Scheduled(first="C", switches={}))
