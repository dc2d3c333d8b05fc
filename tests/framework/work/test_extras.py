"""What a forecaster may ask for: covariates, its record, and other forecasters' forecasts."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factorsieve import Factors, Forecast, Generator, PluginError, Strategy, backtest
from factorsieve.checks import audit
from factorsieve.checks.probes import trial
from factorsieve.checks.scenes import Scene
from factorsieve.work.shown import Histories, Parcel, Shown
from factorsieve_plugins import Pool
from known_factors import Normal, factor_table, led_by_covariate
from markets import assert_same, returns_panel

TABLE, COVARIATES, _ = led_by_covariate(40, 3)
CALLS = Counter()


class Counted(Normal):
    seeded = False

    def forecast(self, history, rng):
        CALLS["counted"] += 1
        return super().forecast(history, rng)


class Led(Normal):
    def forecast(self, history, rng, covariates):
        CALLS["led"] += 1
        assert covariates.index.equals(history.index)
        plain = super().forecast(history, rng)
        return Forecast(plain.center + covariates.iloc[-1, 0], plain.quantiles)


class Correcting(Normal):
    def forecast(self, history, rng, record):
        plain = super().forecast(history, rng)
        miss = record[-1].outcome - record[-1].center if record else 0.01
        return Forecast(plain.center + miss, plain.quantiles)


class Columns:
    def factors(self, panel):
        CALLS["factors"] += 1
        weights = pd.DataFrame(np.eye(3), panel.assets, panel.assets)
        return Factors(panel.returns, portfolios=weights)


class CountedColumns(Generator):
    def fit(self, panel, previous, rng):
        return Columns()


def test_the_kit_hands_over_what_is_asked_for():
    assert trial(Led(), Scene())["center"].notna().all()
    assert trial(Correcting(), Scene(), fast=True)["center"].tolist() == [0.01] * 5


def panel(covariates=COVARIATES):
    return returns_panel(TABLE, covariates={"path": covariates, "lag": 1})


def strategies(**forecasters):
    parts = {"generator": CountedColumns(), "selector": "all", "allocator": "tangency"}
    return {name: Strategy(**parts, forecaster=each) for name, each in forecasters.items()}


def run(chosen, covariates=COVARIATES, **options):
    CALLS.clear()
    return backtest(panel(covariates), chosen, start="2002-03", **options)


def centers(result, name):
    rows = result.forecasts.query("strategy == @name and level == 0.5")
    return rows.pivot(index="date", columns="factor", values="center")


def test_covariates_come_after_their_lag_and_only_their_readers_depend_on_them(tmp_path):
    chosen = strategies(led=Led(), plain=Counted())
    seen = centers(run(chosen, cache=tmp_path), "led")["f00"]
    np.testing.assert_allclose(seen, COVARIATES["lead"].shift(1)[seen.index])
    revised = COVARIATES.copy()
    revised.iloc[-4, 0] += 1
    run(chosen, revised, cache=tmp_path)
    assert (CALLS["led"], CALLS["counted"]) == (3, 0)
    assert audit(panel(), chosen, start="2002-03", cuts=1)


def test_a_forecaster_reads_its_own_last_miss():
    given = centers(run(strategies(s=Correcting())), "s")
    np.testing.assert_allclose(given[1:], (TABLE.loc[given.index] - given.shift())[1:])


def test_a_pool_shares_its_members_and_is_the_same_with_a_cache_or_workers(tmp_path):
    members = [
        Counted(slope=0.2),
        Led(),
        Correcting(),
        Pool(members=[Counted(slope=0.2), "scaled"]),
    ]
    chosen = strategies(pool=Pool(members=members), alone=Counted(slope=0.2))
    expected = run(chosen)
    assert CALLS["counted"] == len(expected.decisions)
    with ThreadPoolExecutor(2) as workers:
        assert_same(run(chosen, executor=workers), expected)
        assert CALLS["counted"] == len(expected.decisions)
        run(chosen, end="2002-09", cache=tmp_path)
        assert_same(run(chosen, cache=tmp_path, executor=workers), expected)
    assert_same(run(chosen, cache=tmp_path), expected)
    run(strategies(other=Pool(members=[Counted(slope=0.2)])), cache=tmp_path, seed=1, refit_every=5)
    assert CALLS["counted"] == 0


def test_factors_that_were_worked_out_for_workers_are_not_worked_out_again():
    run(chosen := strategies(s=Counted()))
    alone = CALLS["factors"]
    with ThreadPoolExecutor(1) as workers:
        run(chosen, executor=workers)
    assert CALLS["factors"] == alone


def test_a_later_start_does_not_take_a_longer_records_cached_forecasts(tmp_path):
    chosen = strategies(pool=Pool(members=[Normal(slope=0.2)]), own=Correcting())
    run(chosen, cache=tmp_path)
    later = backtest(panel(), chosen, start="2002-09", cache=tmp_path)
    assert_same(later, backtest(panel(), chosen, start="2002-09"))


@pytest.mark.parametrize("values", [[[1, 2], [2, 1]], [[1, 0], [0.5, 1]]])
def test_a_joint_covariance_must_be_one(values):
    class Wrong(Normal):
        def forecast(self, history, rng):
            plain, names = super().forecast(history, rng), history.columns
            return Forecast(plain.center, plain.quantiles, pd.DataFrame(values, names, names))

    with pytest.raises(PluginError, match=r"symmetric|semi-definite"):
        Wrong().once(TABLE.iloc[:, :2], np.random.default_rng(0))


LONG = factor_table(400, 2)


@given(st.lists(st.tuples(st.integers(1, 400), st.integers(0, 800)), min_size=1, max_size=6))
def test_keys_and_parcels_hold_a_history_whatever_came_before(steps):
    digests, keys, dates = Histories().digest, {}, []
    for count, changed in steps:
        history = LONG[:count].copy()
        history.iloc[changed : changed + 1] = 0.5
        dates.append(Shown(LONG.index[0], history, {}))
        keys[history.to_numpy().tobytes()] = key = digests(dates[-1])
        assert key == Histories().digest(dates[-1])
    assert len(set(keys.values())) == len(keys)
    for sent, received in zip(dates, Parcel(dates), strict=True):
        assert received.history.equals(sent.history)


@pytest.mark.parametrize("window", [270, 1000])
def test_a_long_historys_frequency_is_what_pandas_infers(window):
    days, histories = pd.bdate_range("2000-01-03", periods=560).delete(275), Histories()
    for end in range(265, 559):
        dates = pd.DatetimeIndex(days[:end][-window:], freq=None)
        index = histories.of(Factors(pd.DataFrame({"f": 0.0}, dates))).index
        assert index.equals(dates)
        assert index.freq == pd.DatetimeIndex(dates, freq="infer").freq
