import shutil
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch
from chronos import BaseChronosPipeline
from huggingface_hub import snapshot_download

from factorsieve import Forecast, InputError
from factorsieve_plugins import Bootstrap, Chronos, QuantileBoost, Random, Uncertainty, Volatility
from factorsieve_plugins.forecasters.features import Peers, features
from factorsieve_plugins.pytorch.int8 import has_int8
from known_factors import led_by_covariate
from markets import month_ends, returns_table

TINY = "amazon/chronos-bolt-tiny"
DECILES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]


def rng():
    return np.random.default_rng(0)


def test_the_bootstrap_matches_scipy():
    history = returns_table(assets=3, periods=100)
    history["twin"] = history["A000"]
    forecast = Bootstrap(resamples=20_000).forecast(history, rng())
    interval = scipy.stats.bootstrap(
        (history.to_numpy(),), np.mean, confidence_level=0.9, method="percentile", rng=1
    ).confidence_interval
    np.testing.assert_allclose(forecast.center, history.mean())
    np.testing.assert_allclose(forecast.quantiles, interval, atol=0.03 * np.ptp(interval, 0).min())
    np.testing.assert_allclose(forecast.quantiles["twin"], forecast.quantiles["A000"])


def pandas_features(history, name):
    r, columns = history[name], []
    columns += [r.shift(lag - 1) for lag in (1, 3, 5, 10)]
    for n in (3, 5, 10, 20):
        columns += [r.rolling(n).mean(), r.rolling(n).std(), r.rolling(n).min(), r.rolling(n).max()]
    columns += [r / r.shift(lag) - 1 for lag in (1, 3, 5, 10)]
    columns += [(r - r.rolling(n).mean()) / r.rolling(n).std() for n in (30, 60, 90)]
    columns += [r.rolling(5).mean() - r.rolling(20).mean()]
    correlation = history.corr()[name].drop(name)
    for peer in correlation.abs().nlargest(3).index:
        columns += [np.sign(correlation[peer]) * history[peer].shift(lag - 1) for lag in (1, 3, 5)]
    return pd.concat(columns, axis=1).replace([np.inf, -np.inf], np.nan).to_numpy()


def test_the_37_features_match_pandas():
    history = returns_table(assets=6, periods=120)
    history.iloc[50, 2] = 0.0
    table = features(history.to_numpy(), Peers.of(history.to_numpy()))
    assert table.shape == (120, 6, 37)
    for k, name in enumerate(history):
        np.testing.assert_allclose(table[:, k], pandas_features(history, name), atol=1e-10)


def test_the_papers_scheme_matches_lgbm_regressor():
    history = returns_table(assets=4, periods=130)
    forecast = QuantileBoost(pooled=False, bins=255).forecast(history, rng())
    table, target = pandas_features(history, "A001"), history["A001"].to_numpy()
    for level in (0.05, 0.5, 0.95):
        model = lightgbm.LGBMRegressor(
            objective="quantile", alpha=level, n_estimators=50, max_depth=3, learning_rate=0.05,
            verbose=-1, n_jobs=1,
        )  # fmt: skip
        expected = model.fit(table[:-1], target[1:]).booster_.predict(table[-1:])[0]
        assert forecast.quantiles.loc[level, "A001"] == pytest.approx(expected)


@pytest.mark.parametrize("pooled", [True, False])
def test_boosting_learns_from_a_short_history_with_a_constant_factor(pooled):
    swing = np.resize([0.05, -0.05], 30) + rng().normal(0, 0.002, 30)
    history = pd.DataFrame({"swing": swing, "flat": 0.01}, month_ends(30))
    forecast = QuantileBoost(pooled=pooled).forecast(history, rng())
    assert forecast.center["swing"] > 0.03
    assert forecast.quantiles["flat"].to_numpy() == pytest.approx(0.01)


def library_quantiles(name, history):
    pipeline = BaseChronosPipeline.from_pretrained(name, device_map="cpu", dtype=torch.float32)
    series = [torch.tensor(history[column].to_numpy(), dtype=torch.float32) for column in history]
    one_by_one = [pipeline.predict_quantiles([s], 1, DECILES)[0][0].flatten() for s in series]
    return torch.stack(one_by_one).T.numpy()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.02)])
@pytest.mark.parametrize("periods", [5, 96, 100, 2100])
def test_chronos_bolt_gives_what_the_library_gives(device, precision, tolerance, periods):
    history = returns_table(assets=5, periods=periods)
    expected = library_quantiles(TINY, history)
    chronos = Chronos(model=TINY, device=device, precision=precision, context=None)
    forecast = chronos.forecast(history, rng())
    assert list(forecast.quantiles.index) == DECILES
    assert (abs(forecast.quantiles - expected) <= tolerance * np.ptp(expected, 0)).all(axis=None)
    assert forecast.center.tolist() == forecast.quantiles.median().tolist()


@pytest.mark.skipif(not has_int8(torch.device("cpu")), reason="needs an x86 processor")
def test_in_int8_bolt_stays_near_the_library_and_keeps_series_apart():
    history = returns_table(assets=5, periods=100)
    history.iloc[-2, 0], history.iloc[:, 1] = -0.9, 0.0
    expected = library_quantiles(TINY, history)
    chronos = Chronos(model=TINY, device="cpu", precision="int8")
    quantiles = chronos.forecast(history, rng()).quantiles
    assert 1e-4 < (abs(quantiles - expected) / np.ptp(expected, 0)).max(axis=None) < 0.03
    others = chronos.forecast(history.assign(A000=history["A004"] ** 3), rng()).quantiles
    pd.testing.assert_frame_equal(others.iloc[:, 1:], quantiles.iloc[:, 1:], check_exact=True)
    with pytest.raises(InputError, match="for Bolt"):
        Chronos(model="amazon/chronos-2", precision="int8").check(None)


def test_chronos_bolt_on_a_constant_factor():
    history = returns_table(assets=2, periods=20).assign(A000=0.0)
    forecast = Chronos(model=TINY, device="cpu", precision="float32").forecast(history, rng())
    np.testing.assert_allclose(forecast.quantiles, library_quantiles(TINY, history), atol=1e-6)


def test_chronos_bolt_does_without_transformers():
    script = (
        "import sys, pandas; from factorsieve_plugins import Chronos\n"
        f"Chronos(model={TINY!r}).forecast(pandas.DataFrame([0.1, 0.2]), None)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "torch" in loaded
    assert not {"transformers", "chronos"} & set(loaded)


def test_damaged_chronos_weights_are_bad_input(tmp_path):
    shutil.copy(Path(snapshot_download(TINY), "config.json"), tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be loaded"):
        Chronos(model=str(tmp_path)).forecast(returns_table(), rng())


def test_chronos_2_forecasts_each_factor_alone():
    history = returns_table(assets=3, periods=40)
    chronos = Chronos(model="amazon/chronos-2", device="cpu", precision="float32")
    expected = library_quantiles("amazon/chronos-2", history)
    np.testing.assert_allclose(chronos.forecast(history, rng()).quantiles, expected, atol=1e-5)


def test_chronos_2_follows_a_covariate_that_leads():
    history, covariates, expected = led_by_covariate(200, 2, slope=2)
    covariates = covariates.assign(unpublished=np.nan)
    chronos = Chronos(model="amazon/chronos-2")
    centers = [chronos.once(history[:t], rng(), covariates).center for t in range(195, 200)]
    assert np.corrcoef(np.ravel(centers), expected[194:199].ravel())[0, 1] > 0.8
    assert not Chronos(model=TINY).needs


def test_chronos_loads_from_a_folder_and_refuses_what_it_cannot_do(tmp_path):
    history = returns_table(assets=2)
    local = Chronos(model=snapshot_download(TINY), levels=[(1 - 0.8) / 2]).forecast(history, rng())
    named = Chronos(model=TINY).forecast(history, rng())
    pd.testing.assert_frame_equal(local.quantiles, named.quantiles.loc[[0.1]])
    with pytest.raises(InputError, match=r"not trained on the levels \[0.05\]"):
        Chronos(model=TINY, levels=[0.05, 0.5]).check(None)
    with pytest.raises(InputError, match="cannot be loaded"):
        Chronos(model=str(tmp_path)).check(None)


def test_rankers_break_ties_by_order_and_put_a_constant_last():
    history = pd.DataFrame({"flat": [0.1] * 3, "b": [3, 0, -3], "a": [1, 0, -1], "c": [2, 0, -2]})
    spread = pd.Series({"c": 1.0, "a": 2.0, "b": 2.0, "flat": 0.0})
    forecast = Forecast(spread * 0 + 5, pd.DataFrame({0.1: 5 - spread, 0.9: 5 + 2 * spread}).T)
    assert forecast.uncertainty["c"] == 1.5
    assert list(Uncertainty().rank(forecast, history, rng())) == ["c", "b", "a", "flat"]
    assert list(Volatility().rank(forecast, history, rng())) == ["a", "c", "b", "flat"]
    orders = {tuple(Random().rank(forecast, history, np.random.default_rng(s))) for s in range(60)}
    assert len(orders) == 6
    assert {order[-1] for order in orders} == {"flat"}
