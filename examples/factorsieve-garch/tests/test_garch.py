import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from factorsieve_garch import Garch
from scipy import stats

from factorsieve import Strategy, backtest
from factorsieve.checks import conformance_test
from factorsieve_adapters import read_panel

RNG = np.random.default_rng(0)

test_conformance = conformance_test("garch")
test_conformance_when_short_series_are_fitted = conformance_test(Garch(min_history=10))


def clustered(periods=600, columns=2):
    """Monthly returns of about 3% volatility that follow a GARCH(1, 1)."""
    shocks = np.random.default_rng(1).standard_t(8, (periods, columns)) * np.sqrt(6 / 8)
    variance, rows = np.full(columns, 9e-4), []
    for shock in shocks:
        rows.append(np.sqrt(variance) * shock)
        variance = 9e-5 + 0.2 * rows[-1] ** 2 + 0.7 * variance
    dates = pd.date_range("1970-01-31", periods=periods, freq="ME")
    return 0.005 + pd.DataFrame(rows, dates).add_prefix("f")


@pytest.mark.parametrize(("distribution", "o"), [("normal", 0), ("t", 1)])
@pytest.mark.parametrize("trained_on", [600, 590])
def test_agrees_with_arch_at_a_refit_and_after_it(distribution, o, trained_on):
    history = clustered()
    trained = Garch(distribution=distribution, o=o).train(history[:trained_on], RNG)
    forecast = trained.forecast(history, RNG)
    levels = forecast.quantiles.index
    for name in history:
        model = arch_model(100 * history[name], o=o, dist=distribution)
        fit = model.fit(last_obs=trained_on, disp="off")
        ahead, nu = fit.forecast(horizon=1), fit.params.get("nu")
        shocks = stats.t.ppf(levels, nu) * np.sqrt(1 - 2 / nu) if nu else stats.norm.ppf(levels)
        mean, deviation = ahead.mean.iloc[-1, 0], np.sqrt(ahead.variance.iloc[-1, 0])
        assert 100 * forecast.center[name] == pytest.approx(mean, rel=1e-3)
        np.testing.assert_allclose(100 * forecast.quantiles[name], mean + deviation * shocks, 2e-3)


def test_a_shock_after_the_refit_widens_the_quantiles_and_leaves_the_mean():
    history = clustered()
    trained, shocked = Garch().train(history[:-1], RNG), history.copy()
    shocked.iloc[-1, 0] = -0.3
    calm, after = trained.forecast(history, RNG), trained.forecast(shocked, RNG)
    assert after.uncertainty["f0"] > 2 * calm.uncertainty["f0"]
    assert after.uncertainty["f1"] == calm.uncertainty["f1"]
    assert after.center.equals(calm.center)


@pytest.mark.parametrize("history", [clustered(5), clustered(60) * 0 + 0.01, clustered(60) * 0])
def test_short_and_constant_series_get_their_sample_quantiles(history):
    forecast = Garch().forecast(history, RNG)
    np.testing.assert_allclose(forecast.center, history.mean())
    np.testing.assert_allclose(forecast.quantiles, history.quantile(forecast.quantiles.index))


def test_runs_by_name_and_records_its_fallbacks():
    panel = read_panel(clustered(48, 6), kind="returns")
    strategy = Strategy(generator={"use": "pca", "factors": 2}, forecaster="garch")
    result = backtest(panel, {"garch": strategy}, start=panel.dates[30], refit_every=12)
    short = result.repairs[result.repairs["message"].str.contains("short history")]
    assert short[["date", "times"]].to_numpy().tolist() == [["1972-06-30", 2]]
    assert np.isfinite(result.returns["garch"]).all()
