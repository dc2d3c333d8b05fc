"""Series on other calendars, and dates that are not what they seem."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from factorsieve import InputError
from factorsieve_adapters import read_panel
from factorsieve_adapters.reading import inspect_data
from markets import month_ends, returns_panel, returns_table

DAYS = pd.bdate_range("2019-01-01", "2020-12-31")
MARKET = pd.Series(np.random.default_rng(0).normal(5e-4, 0.01, len(DAYS)), DAYS)
LEVEL = 100 * (1 + MARKET).cumprod()
SAMPLES = {
    "our holidays": DAYS.delete(slice(7, None, 25)),
    "wednesdays": DAYS[DAYS.day_of_week == 2],
    "month ends": pd.date_range("2019", "2021", freq="BME"),
    "mid-months": DAYS[DAYS.day >= 15].to_series().resample("ME").first(),
}


@pytest.mark.parametrize("kind", ["prices", "returns"])
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_daily_series_is_compounded_between_the_datas_real_days(sample, kind):
    prices = LEVEL[pd.DatetimeIndex(SAMPLES[sample])].to_frame("A")
    series = {"path": LEVEL if kind == "prices" else MARKET, "kind": kind}
    market = read_panel(prices, kind="prices", benchmark=series, factors=series)._market
    assert_allclose(market.benchmark[1:], market.returns[1:, 0], atol=1e-12)
    assert_allclose(market.observed[1:, 0], market.returns[1:, 0], atol=1e-12)


def test_a_benchmarks_own_holiday_delays_its_move_and_its_end_is_not_passed():
    level = LEVEL.drop(DAYS[10])[:"2020-06"]
    found = returns_panel(MARKET.to_frame("A"), benchmark={"path": level, "kind": "prices"})
    expected = [0, LEVEL.iloc[11] / LEVEL.iloc[9] - 1]
    assert_allclose(found._market.benchmark[10:12], expected)
    assert np.isnan(found._market.benchmark[DAYS > "2020-06-30"]).all()


@pytest.mark.parametrize("role", ["risk_free", "benchmark", "factors"])
@pytest.mark.parametrize(("rule", "name"), [("ME", "monthly"), ("W-FRI", "weekly")])
def test_a_slower_series_is_refused(role, rule, name):
    slow = (1 + MARKET / 100).resample(rule).prod() - 1
    with pytest.raises(InputError, match=f"{role}: It is {name}"):
        returns_panel(MARKET.to_frame("A"), **{role: slow})


def test_month_end_factors_do_not_fit_mid_month_returns():
    table = returns_table(2, 12)
    early = table.set_axis(table.index - pd.Timedelta(days=15))
    with pytest.raises(InputError, match=r"not of the same days.*dated_by = 'period'"):
        returns_panel(early, factors=table)
    assert_allclose(returns_panel(early, factors=table, dated_by="period").observed, table)
    closes = table.set_axis(pd.date_range("2000", periods=12, freq="BME"))
    assert_allclose(returns_panel(closes, factors=table).observed, table)


@pytest.mark.parametrize("frequency", [None, "weekly", "monthly"])
@pytest.mark.parametrize("quoted", ["D", "B", "ME", "MS", None])
def test_a_yield_of_five_percent_earns_five_percent_a_year(quoted, frequency):
    quotes = pd.Series(0.05, pd.date_range("2018-12", "2021-01", freq=quoted or "D"))
    rate = {"path": quotes, "kind": "yields"} if quoted else 0.05
    table = MARKET.to_frame("A").drop(DAYS[7::25])
    market = returns_panel(table, risk_free=rate, frequency=frequency)._market
    assert np.prod(1 + market.risk_free[market.dates.year == 2020]) == pytest.approx(
        1.05, abs=1.1e-3
    )


def test_a_month_end_yield_is_earned_in_the_month_after():
    quotes = pd.Series([0.01, 0.02, 0.03, 0.04], month_ends(4, "1999-12-31"))
    market = returns_panel(
        returns_table(2, 3), risk_free={"path": quotes, "kind": "yields"}
    )._market
    assert_allclose((1 + market.risk_free) ** 12 - 1, [0.01, 0.02, 0.03])


@pytest.mark.parametrize("role", ["benchmark", "factors"])
def test_an_excess_market_return_brings_its_rate(role):
    french = pd.DataFrame({"Mkt-RF": returns_table(1)["A000"], "RF": 0.004})
    fund = french.sum(axis=1).to_frame("FUND")
    assert_allclose(returns_panel(fund, **{role: french}).returns["FUND"], french["Mkt-RF"])
    assert_allclose(returns_panel(fund, risk_free=0, **{role: french}).returns, fund)


@pytest.mark.parametrize(
    ("weekmask", "per_year"),
    [("1111100", 252), ("1111001", 252), ("1111110", 302), ("1111111", 365)],
)
def test_periods_a_year_follow_the_weekdays_however_long_the_data(weekmask, per_year):
    days = pd.bdate_range(
        "2018-12-24", "2020", freq="C", weekmask=weekmask, holidays=["2018-12-25", "2019-01-01"]
    )
    table = pd.DataFrame({"A": 0.001}, days)
    table.loc[pd.Timestamp("2019-01-12")] = 0.001
    coin = pd.DataFrame({"COIN": 0.001}, pd.date_range("2019-03", "2024"))
    for part in (table.sort_index()[:30], table, pd.concat([table, coin], axis=1, sort=True)):
        frequency = returns_panel(part).frequency
        assert (frequency.per_year, frequency.weekdays) == (per_year, weekmask)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Tokyo", "Asia/Kolkata", "Europe/London"])
@pytest.mark.parametrize("rule", ["MS", "B"])
@pytest.mark.parametrize("form", ["frame", "text", "milliseconds"])
def test_local_midnight_written_in_utc(zone, rule, form):
    local = pd.date_range("2021-03-01", periods=30, freq=rule, tz=zone)
    utc = local.tz_convert("UTC")
    dates = {"frame": utc, "text": utc.astype(str), "milliseconds": utc.as_unit("ms").asi8}[form]
    table = pd.DataFrame({"when": dates, "A": 0.01})
    with pytest.raises(InputError, match="timezone = "):
        returns_panel(table)
    expected = returns_panel(table.assign(when=local.tz_localize(None))).dates
    assert returns_panel(table, timezone=zone).dates.equals(expected)


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London"])
def test_a_close_written_in_utc_keeps_its_date(zone):
    closes = (DAYS[:90] + pd.Timedelta(hours=16)).tz_localize(zone).tz_convert("UTC")
    assert list(returns_panel(pd.DataFrame({"A": 0.01}, closes)).dates) == list(DAYS[:90])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_time_since_1970(unit, tmp_path):
    days = pd.date_range("2024-12-29", periods=4, unit=unit)
    table = pd.DataFrame({"open_time": days.asi8, "A": [100, 110, 99, 99]})
    table.to_csv(tmp_path / "a.csv", index=False)
    returns = read_panel(tmp_path / "a.csv", kind="prices").returns["A"]
    assert returns["2024-12-30"] == pytest.approx(0.1)


def test_weeks_named_by_their_mondays_meet_those_dated_on_fridays():
    fridays = MARKET.resample("W-FRI").sum().to_frame("A")
    mondays = fridays.shift(-4, "D")
    assert_allclose(returns_panel(mondays, factors=fridays.assign(B=np.nan)).observed, fridays)
    with pytest.raises(InputError, match="not of the same days"):
        returns_panel(fridays.shift(-2, "D"), factors=fridays)


def test_a_forward_return_across_a_holiday_is_not_shown_before_it_is_known():
    prices = pd.DataFrame({"open": LEVEL, "closed": LEVEL.drop(DAYS[100:103])}).rename_axis("date")
    table = prices.melt(ignore_index=False, var_name="id").dropna().reset_index()
    table["value"] = table.groupby("id")["value"].shift(-1) / table["value"] - 1
    panel = read_panel(table, kind="forward_returns", asset="id")
    assert np.isnan(panel.until(DAYS[100]).returns_of(pd.Index(["closed"])).iloc[-1, 0])
    earned = inspect_data(table, kind="forward_returns", asset="id").returns
    assert_allclose((1 + earned).prod(), LEVEL.iloc[-1] / LEVEL.iloc[0])
