"""The promises of the loop: no look-ahead, repeatable, shared, and true to its weights."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from factorsieve import Ensemble, Result, Strategy, backtest, hookimpl, recommended
from factorsieve_plugins import CAE, PCA, Bootstrap, Chronos, QuantileBoost
from markets import returns_panel, returns_table, stock_panel, stock_table

CUT = pd.Timestamp("2002-09-30")
SETTINGS = {"start": "2001-06", "cost_bps": 10, "sell_on_exit": True}


def strategies():
    cae = CAE(factors=6, experts=2, max_epochs=3)
    return recommended(cae, Chronos(model="amazon/chronos-bolt-tiny")) | {
        "pca": Strategy(generator=PCA(factors=3), ranker="random", window=18, refit_every=4),
        "paper": Strategy(
            generator=cae,
            forecaster=QuantileBoost(pooled=False, trees=3),
            selector="adaptive",
            allocator="tangency",
        ),
        "large": Strategy(generator="managed", universe={"largest": 30, "by": "c1"}),
        "equal": Strategy(allocator="equal_weight"),
        "all": Ensemble(members=["pca", "ensemble", "equal"], max_positions=20),
    }


def run(table, **options):
    return backtest(stock_panel(table), strategies(), **SETTINGS | options)


@pytest.fixture(scope="module")
def result():
    return run(stock_table())


def decisions(result, until=CUT):
    positions = result.positions.drop(columns="return")
    return positions[positions["date"] <= until].reset_index(drop=True)


def test_changing_all_later_data_moves_no_earlier_weight(result):
    table, other = stock_table(), stock_table(assets=90, periods=55, seed=1)
    other["asset"] = other["asset"].str.replace("SIM0001", "AAA0001")
    table.loc[table["date"] == CUT, "next_return"] *= -0.5
    changed = run(pd.concat([table[table["date"] <= CUT], other[other["date"] > CUT]]))
    assert_frame_equal(decisions(changed), decisions(result), check_exact=True)
    assert_frame_equal(changed.returns[:CUT], result.returns[:CUT], check_exact=True)
    assert (changed.returns[CUT:].iloc[1] != result.returns[CUT:].iloc[1]).all()


def test_a_last_month_of_blank_returns_gives_weights_and_no_return(result):
    table = stock_table().query("date <= @CUT").copy()
    table.loc[table["date"] == CUT, "next_return"] = np.nan
    live = run(table)
    assert live.returns.index[-1] == live.weights("ensemble").index[-1] == CUT
    assert_frame_equal(decisions(live), decisions(result), check_exact=True)
    assert_frame_equal(live.returns, result.returns[:CUT], check_exact=True)
    assert live.positions.loc[live.positions["date"] == CUT, "return"].isna().all()
    assert live.record("bootstrap").index[-1] == CUT


def test_the_seed_alone_fixes_the_result(result):
    shuffled = run(stock_table().sample(frac=1, random_state=0), end=CUT)
    assert_frame_equal(decisions(shuffled), decisions(result), check_exact=True)
    other = run(stock_table(), end="2001-08", seed=1)
    assert (other.returns["bootstrap"] != result.returns["bootstrap"][:3]).all()


def test_a_strategy_is_the_same_alone_as_in_company(result):
    alone = {"renamed": strategies()["quantile_boost"]}
    returns = backtest(stock_panel(), alone, **SETTINGS).returns
    assert returns["renamed"].tolist() == result.returns["quantile_boost"].tolist()


def test_returns_follow_from_the_saved_weights(result, tmp_path):
    result.save(tmp_path)
    saved = pd.read_parquet(tmp_path / "weights.parquet")
    net = pd.read_csv(tmp_path / "returns.csv", index_col="date")
    earned = stock_table().pivot(index="date", columns="asset", values="next_return")
    for name, rows in saved.groupby("strategy"):
        weights = rows.pivot(index="date", columns="asset", values="weight").fillna(0)
        returns = earned.loc[weights.index, weights.columns].fillna(0)
        gross = (weights * returns).sum(axis=1)
        drifted = (weights * (1 + returns)).div(1 + gross, axis=0).shift(fill_value=0)
        turnover = (weights - drifted).abs().sum(axis=1)
        np.testing.assert_allclose(net[name], (1 - 0.001 * turnover) * (1 + gross) - 1, atol=1e-14)
        from_file = (rows["weight"] * rows["return"]).groupby(rows["date"]).sum()
        np.testing.assert_allclose(from_file, gross, atol=1e-14)


def test_the_record_of_the_chosen_kappa_is_what_the_strategy_earned(result):
    record, kappa = result.record("paper"), result.kappa["paper"]
    assert list(record.columns) == [1, 2, 3, 4, 5, 6]
    chosen = record.to_numpy()[np.arange(len(record)), kappa - 1]
    np.testing.assert_allclose(chosen, result.gross_returns["paper"], atol=1e-14)


def test_a_saved_result_loads_whole(result, tmp_path):
    result.save(tmp_path / "run")
    loaded = Result.load(tmp_path / "run")
    for name, value in vars(result).items():
        if isinstance(value, pd.DataFrame):
            assert_frame_equal(getattr(loaded, name), value, check_exact=True)
        else:
            assert getattr(loaded, name) == value
    assert {path.suffix for path in (tmp_path / "run").iterdir()} == {".csv", ".parquet", ".json"}


def test_the_control_is_ridge_tangency_on_the_managed_portfolios():
    table = stock_table(assets=400, periods=30)
    control = backtest(
        stock_panel(table), {"c": recommended()["control"]}, start="2002-06", sell_on_exit=True
    )
    managed = []
    for _, rows in table.groupby("date"):
        ranks = 2 * rows.filter(regex=r"c\d").rank() / (len(rows) + 1) - 1
        z = ranks.assign(constant=1.0).to_numpy(float)
        portfolios = z @ np.linalg.inv(z.T @ z / len(z) + 0.1 * np.eye(5)) / len(z)
        managed.append(rows["next_return"].to_numpy() @ portfolios)
    past = np.array(managed[:-1])
    sample = np.cov(past.T)
    tilt = np.linalg.solve(sample + np.median(np.diag(sample)) * np.eye(5), past.mean(axis=0))
    expected = pd.Series(portfolios @ tilt, rows["asset"])
    expected = expected[expected.abs().nlargest(300).index].sort_index()
    held = control.weights("c").iloc[-1]
    assert held[held != 0].to_dict() == pytest.approx(dict(2 * expected / expected.abs().sum()))


class Fits:
    def __init__(self):
        self.seen = []

    @hookimpl
    def factorsieve_fit_done(self, strategies, date):
        self.seen.append((strategies, f"{date:%Y-%m}"))


def test_equal_components_share_their_work():
    calls = []

    class Counting(Bootstrap):
        def forecast(self, history, rng):
            calls.append(history.shape)
            return super().forecast(history, rng)

    fits = Fits()
    three = {
        "a": Strategy(generator=PCA(factors=3), forecaster=Counting()),
        "b": Strategy(generator=PCA(factors=3), forecaster=Counting(), selector="all"),
        "c": Strategy(generator=PCA(factors=2), forecaster=Counting(), window=20, refit_every=9),
    }
    backtest(returns_panel(), three, start="2004-07", window=30, refit_every=4, observers=[fits])
    assert fits.seen == [(("a", "b"), "2004-06"), (("c",), "2004-06"), (("a", "b"), "2004-10")]
    assert calls == [(30, 3), (20, 2)] * 7


@pytest.mark.parametrize(
    ("promised", "allowed", "batches"),
    [(False, None, []), (False, True, [3, 3, 1]), (True, None, [3, 3, 1]), (True, False, [])],
)
def test_a_generator_sees_later_dates_only_by_its_promise_or_by_choice(promised, allowed, batches):
    sizes = []

    class Batched(PCA):
        independent_windows = promised

        @property
        def windows_per_batch(self):
            return 3

        def fit_many(self, panels, rngs):
            sizes.append(len(panels))
            return super().fit_many(panels, rngs)

    pair = {"one": Strategy(generator=PCA(), selector="all")}
    pair["many"] = Strategy(generator=Batched(), selector="all")
    result = backtest(returns_panel(), pair, start="2004-07", batch_fits=allowed)
    assert sizes == batches
    assert result.returns["many"].tolist() == result.returns["one"].tolist()


def test_the_number_of_factors_may_change():
    table = returns_table(assets=6)
    table.iloc[:20, 2:] = np.nan
    strategy = Strategy(generator=PCA(factors=4), selector="adaptive", window=12)
    result = backtest(returns_panel(table), {"s": strategy}, start="2001-02")
    assert result.kappa["s"].iloc[0] == 1
    assert list(result.record("s").columns) == [1, 2, 3, 4]
    assert result.repairs["message"].str.contains("too few dimensions").any()
