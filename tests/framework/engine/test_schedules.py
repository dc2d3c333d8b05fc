import numpy as np
import pandas as pd
import pytest

from factorsieve import Allocator, Ensemble, InputError, Result, Strategy, backtest, combine
from factorsieve.checks import audit
from factorsieve_adapters import read_panel
from markets import assert_same, returns_panel, stock_panel

DAYS = pd.bdate_range("2015-01-01", "2018-12-31", name="date")
EQUAL = Strategy(allocator="equal_weight")
PCA = Strategy(generator={"use": "pca", "factors": 2}, allocator="tangency")


def daily(seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(4e-4, 0.01, (len(DAYS), 1)) + rng.normal(0, 0.01, (len(DAYS), 8))
    return pd.DataFrame(values, DAYS).add_prefix("S")


class Spy(Allocator):
    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        SEEN.append(panel)
        return pd.Series(1 / len(panel.assets), panel.assets)


SEEN = []


class OnSignal(Allocator):
    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        signal = panel.column("signal")
        return (signal - signal.mean()) / len(signal)


def test_monthly_decisions_on_days_earn_what_they_earn_on_months():
    options = {"start": "2017-01", "cost_bps": 20}
    parts = {
        "equal": EQUAL,
        "pca": PCA,
        "mix": Ensemble(members=["equal", "pca"], combiner="equal_weight", max_positions=None),
    }
    days = backtest(
        read_panel(daily(), kind="returns"), parts, rebalance_every="monthly", **options
    )
    months = (1 + daily()).resample("ME").prod().iloc[1:] - 1
    monthly = backtest(read_panel(months, kind="returns"), parts, **options)
    assert len(days.returns) == len(DAYS[DAYS >= "2017"])
    np.testing.assert_allclose(days.weights("pca"), monthly.weights("pca"), atol=1e-8)
    np.testing.assert_allclose(
        (1 + days.returns).resample("ME").prod() - 1, monthly.returns, atol=1e-9
    )
    np.testing.assert_allclose(days.turnover.resample("ME").sum(), monthly.turnover, atol=1e-8)
    np.testing.assert_allclose(days.record("pca"), monthly.record("pca"), atol=1e-9)
    np.testing.assert_allclose(days.positions["return"], monthly.positions["return"], atol=1e-12)
    held = days.holdings().query("strategy == 'pca'").dropna()
    earned = (held["weight"] * held["return"]).groupby(held["date"]).sum()
    np.testing.assert_allclose(earned, days.gross_returns["pca"], atol=1e-14)


def test_plugins_are_called_only_at_decisions_and_a_window_keeps_its_length_in_time():
    SEEN.clear()
    strategy = Strategy(allocator=Spy(), rebalance_every="quarterly", window=252)
    result = backtest(read_panel(daily(), kind="returns"), {"s": strategy}, start="2018")
    assert [f"{panel.date:%F}" for panel in SEEN] == [
        "2017-12-29", "2018-03-30", "2018-06-29", "2018-09-28", "2018-12-31",
    ]  # fmt: skip
    last = SEEN[-1]
    assert (last.frequency.per_year, len(last.returns)) == (4, 4)
    np.testing.assert_allclose(last.fine.returns, daily().loc["2018"])
    assert SEEN[0].fine.date == SEEN[0].date
    assert result.settings["strategies"]["s"]["window"] == 252


def test_a_number_of_periods_counts_from_the_first_decision(tmp_path):
    parts = {"slow": Strategy(allocator="equal_weight", rebalance_every=5), "fast": EQUAL}
    mix = {"mix": Ensemble(members=["slow", "fast"], combiner="equal_weight")}
    result = backtest(returns_panel(), parts | mix, start="2003-02")
    assert np.flatnonzero(result.turnover["slow"]).tolist() == [0, 5, 10, 15, 20]
    assert (result.turnover[["fast", "mix"]] > 0).all(axis=None)
    result.save(tmp_path / "out")
    assert_same(Result.load(tmp_path / "out"), result)
    again = combine({"a": backtest(returns_panel(), parts, start="2003-02")}, mix)
    pd.testing.assert_frame_equal(again.returns, result.returns, atol=1e-14)


def test_a_coin_does_not_move_the_decisions_to_a_weekend():
    prices = (1 + daily()).cumprod().reindex(pd.date_range(DAYS[0], DAYS[-1])).assign(COIN=50.0)
    panel = read_panel(prices, kind="prices", trust=["units"])
    result = backtest(panel, {"s": EQUAL}, start="2018-01-03", rebalance_every="weekly")
    assert set(result.decisions[1:].day_name()) == {"Friday"}


def test_a_delay_loses_a_one_day_signal():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [DAYS[:400], [f"S{i}" for i in range(30)]], names=["date", "id"]
    )
    table = pd.DataFrame({"signal": rng.normal(size=len(index))}, index)
    table["next"] = 0.01 * (0.1 * table["signal"] + rng.normal(size=len(index)))
    panel = read_panel(table, kind="forward_returns", asset="id", value="next")
    parts = {"s": Strategy(allocator=OnSignal()), "mix": Ensemble(members=["s"])}
    now, late = (backtest(panel, parts, start="2015-02", cost_bps=0, delay=d) for d in (0, 1))
    t_values = [r.returns["s"].mean() / r.returns["s"].sem() for r in (now, late)]
    assert t_values[0] > 7
    assert abs(t_values[1]) < 2
    assert late.returns["s"].iloc[0] == 0
    np.testing.assert_allclose(late.weights("s"), now.weights("s").iloc[:-1])
    np.testing.assert_allclose(late.returns["mix"], late.returns["s"], atol=1e-14)


def test_a_delayed_trade_meets_the_halts_of_its_own_date():
    prices = pd.DataFrame({"A": [1, np.nan, 2, 2], "B": 1.0}, DAYS[:4])
    panel = read_panel(prices, kind="prices", trust=["units"])
    result = backtest(panel, {"s": EQUAL}, start="2015-01-02", delay=1, cost_bps=0)
    assert result.weights("s").iloc[0].to_dict() == {"A": 0, "B": 0.5}
    assert not result.returns["s"].any()


@pytest.mark.parametrize("delay", [0, 2])
def test_the_audit_and_the_controls_work_on_a_schedule(delay):
    panel = read_panel(daily().loc[:"2017-06"], kind="returns")
    parts = {
        "pca": PCA,
        "default": Strategy(generator="pca"),
        "mix": Ensemble(members=["pca", "default"]),
    }
    options = {"start": "2017-01", "rebalance_every": "monthly", "delay": delay}
    assert audit(panel, parts, cuts=2, **options)
    every = {"pca": PCA, "all": Strategy(**dict(PCA) | {"selector": "all"})}
    result = backtest(panel, every, controls=2, explain=True, **options)
    control = result.control_returns.query("control == 'all'")["return"]
    np.testing.assert_allclose(control, result.returns["all"], atol=1e-12)
    assert len(result.squares) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rebalance_every": "weekly"}, "more often than the monthly data"),
        ({"rebalance_every": "fortnightly"}, "rebalance_every"),
        ({"delay": -1}, "delay"),
        ({"delay": 500}, "leaves nothing to test"),
        ({"refit_every": 3}, "set rebalance_every"),
    ],
)
def test_a_schedule_that_cannot_work_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        backtest(stock_panel(), {"s": EQUAL}, start="2002", **options)


def test_a_panel_keeps_the_universe_and_an_old_decision_is_not_live():
    small = stock_panel().until("2003-06", universe={"largest": 10, "by": "c1"})
    result = backtest(small, {"s": EQUAL}, start="2003", end="2003-03")
    assert np.count_nonzero(result.weights("s").iloc[0]) == 10
    assert not result.data["live"]
    with pytest.raises(InputError, match="set rebalance_every"):
        Strategy(allocator="equal_weight", refit_every=3)


def test_an_exit_between_decisions_is_sold_at_once_and_loses_once():
    returns = (daily() * 0).assign(S0=np.where(DAYS < "2018-02-06", 0, np.nan))
    rules = {"sell_on_exit": True, "missing_return": -0.4, "cost_bps": 0}
    panel = read_panel(returns, kind="returns")
    result = backtest(panel, {"e": EQUAL}, start="2018", rebalance_every="monthly", **rules)
    assert (1 + result.returns["e"]).prod() == pytest.approx(1 - 0.4 / 8)
    assert result.turnover["e"]["2018-02-07"] == pytest.approx(0.6 / 7.6)


def test_a_delayed_member_that_is_joined_between_its_trades_keeps_its_returns():
    panel = read_panel(daily(), kind="returns")
    options = {"rebalance_every": "quarterly", "delay": 2, "cost_bps": 0}
    early = backtest(panel, {"early": EQUAL}, start="2018", **options)
    late = backtest(panel, {"late": EQUAL}, start="2018-05", **options)
    both = combine({"a": early, "b": late}, {"mix": Ensemble(members=["early", "late"])})
    np.testing.assert_allclose(both.returns["early"], early.returns["early"]["2018-05":], 0, 1e-12)


def test_a_numbered_schedule_keeps_a_windows_length_in_time():
    SEEN.clear()
    panel = read_panel(daily(), kind="returns")
    backtest(panel, {"spy": Strategy(allocator=Spy())}, start=2018, rebalance_every=100, window=500)
    assert len(SEEN[-1].fine.dates) == 500


def test_a_holiday_on_the_day_of_a_delayed_decision_sells_nothing():
    returns = daily() * 0
    returns.loc["2018-01-31", ["S0", "S1", "S2"]] = np.nan
    panel = read_panel(returns, kind="returns")
    mandate = {"long_only": True, "max_weight": 0.2}
    parts = {"e": EQUAL, "fund": Strategy(allocator="equal_weight", mandate=mandate)}
    parts["mix"] = Ensemble(members=list(parts), mandate=mandate)
    options = {"start": "2018", "end": "2018-02", "rebalance_every": "monthly", "delay": 1}
    result = backtest(panel, parts, **options)
    for name in parts:
        np.testing.assert_allclose(result.weights(name).loc["2018-02-01"], 1 / 8, 1e-3)


@pytest.mark.parametrize(("every", "count"), [("weekly", 52), ("monthly", 12)])
def test_a_warm_up_lasts_a_year_under_any_schedule(every, count):
    parts = {"equal": EQUAL, "pca": PCA}
    parts["mix"] = Ensemble(members=list(parts), combiner="min_variance")
    panel = read_panel(daily(), kind="returns")
    result = backtest(panel, parts, start="2017", end="2018-02", rebalance_every=every)
    assert (result.member_weights("mix")["pca"] == 0.5).sum() == count


def test_saved_members_combine_as_live_ones_do_where_shorts_are_barred():
    table = daily().iloc[:90].melt(ignore_index=False, var_name="id").reset_index()
    rng = np.random.default_rng(0)
    table = table.assign(signal=rng.normal(size=len(table)), lent=rng.random(len(table)) > 0.3)
    panel = read_panel(table, kind="returns", asset="id", value="value", shortable="lent")
    mix = {"mix": Ensemble(members=["equal", "signal"], combiner="equal_weight")}
    parts = {"equal": EQUAL, "signal": Strategy(allocator=OnSignal())}
    live = backtest(panel, parts | mix, start="2015-03")
    again = combine({"saved": backtest(panel, parts, start="2015-03")}, mix)
    np.testing.assert_allclose(again.returns["mix"], live.returns["mix"], 0, 1e-12)


@pytest.mark.parametrize("every", [8, 24])
def test_risk_is_forecast_for_the_time_between_decisions(every):
    rng = np.random.default_rng(0)
    dates = pd.date_range("1980-01-31", periods=240, freq="ME")
    table = pd.DataFrame(rng.normal(0, 0.02, (240, 3)), dates).add_prefix("S")
    parts = {"allocator": {"use": "min_variance", "covariance": "sample"}}
    strategies = {"s": Strategy(**parts, mandate={"long_only": True})}
    result = backtest(returns_panel(table), strategies, start="1992-01", rebalance_every=every)
    weights, past = result.weights("s").iloc[0], table[:"1991-12"]
    expected = np.sqrt(12 * weights @ past.cov() @ weights)
    assert result.forecast_risk["volatility"].iloc[0] == pytest.approx(expected)
    SEEN.clear()
    backtest(returns_panel(table), {"s": Strategy(allocator=Spy())}, rebalance_every=every)
    assert SEEN[0].frequency.exact_per_year == pytest.approx(12 / every)


def test_a_forward_return_across_a_holiday_is_not_compounded_into_an_earlier_month():
    prices = (1 + daily()).cumprod()
    prices.loc["2017-02-01":, "S0"] *= 2
    prices.loc["2017-01-31", "S0"] = np.nan
    table = prices.melt(ignore_index=False, var_name="id").dropna().reset_index()
    table["value"] = table.groupby("id")["value"].shift(-1) / table["value"] - 1
    panel, spy = read_panel(table, kind="forward_returns", asset="id"), Strategy(allocator=Spy())
    SEEN.clear()
    backtest(panel, {"s": spy}, start="2017-02", end="2017-02", rebalance_every="monthly")
    seen = SEEN[0].returns_of(pd.Index(["S0"])).loc["2017-01-31", "S0"]
    assert seen == pytest.approx(prices["S0"]["2017-01-30"] / prices["S0"]["2016-12-30"] - 1)
