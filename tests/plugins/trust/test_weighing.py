import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.optimize import brentq

from factorsieve import Factors
from factorsieve_plugins.trust.bets import Bets
from factorsieve_plugins.trust.factor_risk import FactorRisk
from factorsieve_plugins.trust.shrunk_means import shrunk_means
from factorsieve_plugins.trust.weighing import Standing, weighed
from planted import normal_forecast, planted_returns


def tradable(history):
    return Factors(
        history, portfolios=pd.DataFrame(np.eye(history.shape[1]), columns=history.columns)
    )


def test_under_a_fixed_trust_a_forecast_counts_by_its_own_uncertainty():
    mean, center, variance = np.full(2, 0.01), np.full(2, 0.05), 0.02**2
    means = shrunk_means(mean, center, variance * np.eye(2), variance * np.array([0.25, 4]), 0.25)
    assert means == pytest.approx([0.01 + 0.04 * 0.25 / 0.5, 0.01 + 0.04 * 0.25 / 4.25])


def test_skill_is_the_median_of_its_posterior():
    bets = Bets(np.array([30.0]), np.array([109.0]), 100)
    least = 0.35 / np.sqrt(12)

    def mass(upto):
        density = quad(lambda s: np.exp(30 * s - 50 * s**2) / s**2, least, upto)[0]
        return 2 + density / (1 / least - 1 / 5)

    exact = brentq(lambda ratio: mass(ratio) - mass(5) / 2, least, 5)
    assert bets.skill(12, np.ones(1)) == pytest.approx([exact], rel=0.05)


@given(st.floats(-1e3, 0), st.floats(1, 1e4))
def test_a_bet_that_has_lost_gets_no_stake(total, count):
    bets = Bets(np.full(3, total), np.full(3, total**2 / count + count), count)
    assert not bets.skill(12, np.ones(3) / 3).any()
    assert (bets.premium(12) > 0).all()


@pytest.mark.parametrize("trust", [None, 0.0, 0.5])
def test_constant_and_repeated_factors_and_no_spread_are_harmless(trust):
    history = planted_returns(0, factors=3, periods=30).assign(flat=0.01, twin=lambda t: t["f00"])
    forecast = normal_forecast(np.full(5, 0.01), np.zeros(5), history.columns)
    believed, _ = weighed(tradable(history), forecast, Standing(), trust, 12, 1e-4)
    assert believed.center["flat"] == 0
    assert believed.center["twin"] == pytest.approx(believed.center["f00"])
    assert np.isfinite(believed.covariance).all(axis=None)


def test_a_long_history_is_estimated_again_when_it_has_moved_on_or_been_refitted():
    history, live = planted_returns(0, factors=3, periods=1010), np.ones(3, bool)
    first = FactorRisk.of(tradable(history[:1000]), live, 12, 1e-4, None)
    assert FactorRisk.of(tradable(history[:1002]), live, 12, 1e-4, first) is first
    assert FactorRisk.of(tradable(history), live, 12, 1e-4, first) is not first
    assert FactorRisk.of(tradable(2 * history[:1002]), live, 12, 1e-4, first) is not first
