import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from factorsieve import Forecast, score
from factorsieve_plugins import Bootstrap, Momentum, Pool, QuantileBoost, Scaled
from factorsieve_plugins.forecasters.covariates import Leads
from factorsieve_plugins.forecasters.moving import moving_mean, seasonal_mean
from known_factors import DECILES, NOISE, Normal, factor_table, led_by_covariate


def rng():
    return np.random.default_rng(0)


@given(st.integers(1, 80), st.sampled_from([0.0, 0.3, 0.88, 1.0]), st.sampled_from([4, 12]))
def test_moving_means_match_pandas_on_every_date_and_on_the_latest(periods, decay, season):
    table = factor_table(periods, 3)
    values = table.to_numpy()
    expected = (table.expanding() if decay == 1 else table.ewm(alpha=1 - decay)).mean().to_numpy()
    np.testing.assert_allclose(moving_mean(values, decay), expected, atol=1e-14)
    np.testing.assert_allclose(moving_mean(values, decay, True), expected[-1:], atol=1e-14)
    same = table.groupby(np.arange(periods) % season).transform(lambda x: x.expanding().mean())
    expected = same.shift(season - 1).fillna(0).to_numpy()
    np.testing.assert_allclose(seasonal_mean(values, season)[0], expected, atol=1e-14)
    np.testing.assert_allclose(seasonal_mean(values, season, True)[0], expected[-1:], atol=1e-14)


def test_scaled_is_the_pooled_shape_at_the_moving_volatility():
    history = factor_table(400, 20) * np.arange(1, 21)
    history.iloc[-6:, 0] *= 5
    forecast = Scaled().forecast(history, rng())
    volatility = ((history - history.mean()) ** 2).ewm(alpha=0.12).mean() ** 0.5
    errors = (history.shift(-1) - history.expanding().mean()) / volatility
    shape = np.quantile(errors.iloc[12:-1], DECILES)
    np.testing.assert_allclose(forecast.center, history.mean())
    standardised = (forecast.quantiles - history.mean()) / volatility.iloc[-1]
    np.testing.assert_allclose(standardised, np.tile(shape[:, None], 20), atol=0.005)


@pytest.mark.parametrize("persistence", [0.3, -0.3])
def test_momentum_finds_a_planted_slope_of_either_sign(persistence):
    history = factor_table(400, 30, persistence)
    center = Momentum().forecast(history, rng()).center
    assert np.polyfit(history.iloc[-1], center, 1)[0] == pytest.approx(persistence, abs=0.08)


@pytest.mark.parametrize("forecaster", [Momentum, QuantileBoost])
def test_a_covariate_is_used_though_factors_answer_it_in_opposite_ways(forecaster):
    history, covariates, expected = led_by_covariate(260)
    covariates.iloc[:20] = np.nan

    def correlation(component):
        trained = component.train(history[:200], rng(), covariates[:200])
        centers = [trained.forecast(history[:t], rng(), covariates[:t]).center for t in dates]
        return np.corrcoef(np.ravel(centers), expected[dates - 1].ravel())[0, 1]

    dates = np.arange(200, 260, 2)
    assert correlation(forecaster()) > 0.75
    assert abs(correlation(forecaster(covariates=False))) < 0.3


def test_a_rows_covariate_signal_uses_no_later_return():
    history, covariates, _ = led_by_covariate(80)
    surprises = history.to_numpy()[1:] / NOISE
    changed = np.where(np.arange(79)[:, None] >= 50, surprises[::-1], surprises)
    changed[50:] *= np.sqrt((surprises[50:] ** 2).sum(0) / (changed[50:] ** 2).sum(0))
    first, second = (Leads.learn(covariates.to_numpy(), y)[1] for y in (surprises, changed))
    np.testing.assert_allclose(first[:51, :, 0], second[:51, :, 0], atol=1e-12)
    assert not np.allclose(first[51:], second[51:])


@pytest.fixture(scope="module")
def league():
    wild, skilled = Normal(noise=3, width=8), Normal(slope=0.4, levels=(0.05, 0.5, 0.95))
    entrants = {
        "skilled": Normal(slope=0.4),
        "mixed": Pool(members=[wild, skilled, Bootstrap(resamples=10)]),
        "narrow": Pool(members=[Normal(slope=0.4, width=0.2)]),
        "point": Pool(members=[Normal(slope=0.4, width=0)]),
        "bold": Pool(members=[Normal(slope=1.2)]),
    }
    return score(factor_table(200, 20, 0.4), entrants, start="2002-01")


@pytest.mark.parametrize("name", ["mixed", "narrow", "point", "bold"])
def test_a_pool_of_flawed_members_comes_near_the_truth(league, name):
    assert league.table.loc[name, "coverage"] == pytest.approx(0.8, abs=0.02)
    rows = league.forecasts[league.forecasts["date"] > "2007"]
    pooled, true = (rows[rows["strategy"] == each] for each in (name, "skilled"))
    assert np.std(pooled["quantile"].to_numpy() - true["quantile"].to_numpy()) < 0.15 * NOISE


def test_by_hand_a_pool_carries_a_members_quantiles_to_its_own_levels():
    history = factor_table(60, 3)
    forecast = Pool(members=[Normal(levels=(0.25, 0.75))], levels=(0.01, 0.6)).forecast(
        history, rng()
    )
    widths = forecast.quantiles - forecast.center
    np.testing.assert_allclose(widths["f01"], NOISE * norm.ppf([0.01, 0.6]))
    assert list(Pool().forecast(history, rng()).quantiles.index) == DECILES


class Joint(Normal):
    def forecast(self, history, rng):
        forecast = super().forecast(history, rng)
        return Forecast(forecast.center, forecast.quantiles, 7 * history.cov())


def test_a_pool_keeps_a_members_correlations_at_its_own_spread():
    history = factor_table(60, 3, common=0.5)
    forecast = Pool(members=[Joint(), Normal()]).forecast(history, rng())
    pd.testing.assert_frame_equal(forecast.covariance, history.corr() * NOISE**2)


def test_the_long_bootstraps_formula_matches_resampling():
    history = np.exp(60 * factor_table(1001, 2))
    draws = history.to_numpy()[rng().integers(1001, size=(8000, 1001)), 0].mean(axis=1)
    quantiles = Bootstrap().forecast(history, rng()).quantiles["f00"]
    np.testing.assert_allclose(quantiles, np.quantile(draws, [0.05, 0.95]), atol=0.05 * draws.std())
