import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from factorsieve import Strategy, backtest
from factorsieve_plugins import Adaptive, Cautious, Fixed
from markets import stock_panel


def brute_force(sortino, previous, sharpness=1.0, inertia=2.0):
    logs = np.log(np.arange(1, len(sortino) + 1))
    thetas = np.linspace(0, logs[-1], 20_001)
    smooth = logsumexp(sharpness * (sortino - (thetas[:, None] - logs) ** 2), axis=1) / sharpness
    return thetas[np.argmin(inertia / 2 * (thetas - previous) ** 2 - smooth)]


def test_the_global_of_two_minima_is_found():
    theta = Adaptive().step(np.array([11.0] + [0.0] * 49), math.log(40))
    assert theta == pytest.approx(1.8530, abs=1e-4)
    assert round(math.exp(theta)) == 6


@given(st.lists(st.floats(-15, 15), min_size=1, max_size=30), st.floats(0, 1), st.floats(0.3, 4))
def test_a_step_matches_a_brute_force_search(sortino, share, sharpness):
    previous = share * math.log(len(sortino))
    theta = Adaptive(sharpness=sharpness).step(np.array(sortino), previous)
    assert theta == pytest.approx(brute_force(np.array(sortino), previous, sharpness), abs=2e-4)


def test_a_whole_record_with_a_year_without_a_loss():
    rng = np.random.default_rng(0)
    record = pd.DataFrame(rng.normal(0.005, 0.01, (40, 15)), columns=range(1, 16))
    record.loc[20:33, 3] = 0.01
    expected, state = math.log(7.5), None
    for count in range(41):
        kappa, state = Adaptive().select(record[:count], state)
        if count < 12:
            assert kappa == 8
            continue
        year = record[count - 12 : count]
        sortino = year.mean() / (np.sqrt((year.clip(upper=0) ** 2).mean()) + 1e-6)
        expected = brute_force(sortino.to_numpy(), expected)
        assert state == pytest.approx(expected, abs=5e-4)
        assert kappa == math.floor(math.exp(expected) + 0.5)


def test_fixed_and_all_keep_one_record():
    selectors = {"two": Fixed(kappa=2), "many": Fixed(kappa=9), "all": "all"}
    strategies = {n: Strategy(generator="managed", selector=s) for n, s in selectors.items()}
    result = backtest(stock_panel(), strategies, start="2003")
    assert result.kappa.drop_duplicates().values.tolist() == [[2, 5, 5]]
    assert list(result.record("two").columns) == [2]
    assert set(result.repairs.query("source.str.contains('fixed')")["strategy"]) == {"many"}


def record_with_lead(lead, periods=48):
    """κ = 1 and κ = 3 are uncorrelated with unit variance, and κ = 3 has no premium."""
    first, last = np.resize([1, -1], periods), np.resize([1, 1, -1, -1], periods)
    return pd.DataFrame({1: first + lead, 2: np.zeros(periods), 3: last})


def test_cautious_drops_factors_only_for_a_lead_beyond_its_standard_error():
    # The lead equals its standard error √((2 + lead²/2)/48) at 0.2052.
    assert Cautious(margin=1).select(record_with_lead(0.20), None)[0] == 3
    assert Cautious(margin=1).select(record_with_lead(0.21), None)[0] == 1
    assert Cautious(margin=2).select(record_with_lead(0.21), None)[0] == 3


def test_cautious_keeps_all_on_a_short_record_and_among_equals():
    assert Cautious(margin=1).select(record_with_lead(5, periods=11), None)[0] == 3
    same = pd.DataFrame(dict.fromkeys([1, 2, 3], record_with_lead(1)[1]))
    assert Cautious(margin=0).select(same, None)[0] == 3


def test_cautious_ignores_a_lead_that_is_steady_but_slight():
    whole = np.resize([2.0, 0.0], 48)
    record = pd.DataFrame({1: whole + 0.05, 2: whole})
    assert Cautious(margin=0, hurdle=0).select(record, None)[0] == 1
    assert Cautious(margin=0).select(record, None)[0] == 2
