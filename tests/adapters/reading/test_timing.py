"""Compounding, lags, second files and derived characteristics keep each value on its date."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from factorsieve import InputError
from factorsieve_adapters import read_panel
from factorsieve_adapters.cli import main
from markets import returns_panel, returns_table, stock_panel, stock_table

DAYS = pd.bdate_range("2021-01-01", "2021-06-30", name="date")
DAILY = pd.DataFrame(np.random.default_rng(0).normal(0, 0.01, (len(DAYS), 2)), DAYS, ["A", "B"])
MONTHLY = (1 + DAILY).resample("ME").prod() - 1


def long(table):
    return table.melt(var_name="id", value_name="r", ignore_index=False).reset_index()


@pytest.mark.parametrize(("frequency", "rule"), [("monthly", "ME"), ("quarterly", "QE")])
def test_daily_data_compounds(frequency, rule):
    expected = (1 + DAILY).resample(rule).prod() - 1
    panel = returns_panel(DAILY, frequency=frequency, benchmark=DAILY["A"])
    assert list(panel.dates) == list(expected.index)
    assert_allclose(panel.returns, expected)
    assert_allclose(panel._market.benchmark, expected["A"])
    assert_allclose(returns_panel(MONTHLY, frequency=frequency).returns, expected)
    prices = read_panel((1 + DAILY).cumprod(), kind="prices", frequency=frequency)
    assert_allclose(prices.returns, expected[1:])


def test_daily_data_compounds_to_weeks():
    panel = returns_panel(DAILY["2021-01-04":"2021-02-26"], frequency="weekly")
    assert panel.frequency.per_year == 52
    assert_allclose(panel.returns, (1 + DAILY["2021-01-04":"2021-02-26"]).resample("W").prod() - 1)


def test_compounded_forward_returns_keep_the_last_days_characteristics():
    table = long(DAILY.shift(-1)).assign(day=lambda rows: rows["date"].dt.day)
    panel = read_panel(table, kind="forward_returns", asset="id", value="r", frequency="monthly")
    assert_allclose(panel.returns, MONTHLY[1:])
    assert panel.until("2021-02").column("day").tolist() == [26, 26]


def test_a_period_covered_in_part_has_no_return():
    panel = returns_panel(DAILY["2021-01-15":"2021-06-15"], frequency="monthly")
    assert_allclose(panel.returns, MONTHLY[1:-1])
    assert panel.date == pd.Timestamp("2021-05-31")
    assert panel._market.repairs
    with pytest.raises(InputError, match="monthly periods do not add up to daily"):
        returns_panel(MONTHLY, frequency="daily")


def test_characteristics_that_were_lagged_already():
    table = stock_table()
    table = table.groupby("asset").filter(lambda rows: rows["date"].max() == table["date"].max())
    later = table.assign(date=table["date"] + pd.offsets.MonthEnd())
    later = later.rename(columns={"next_return": "ret"})
    panel = read_panel(later, kind="returns", asset="asset", value="ret", lagged=True)
    assert panel._market.fingerprint() == stock_panel(table)._market.fingerprint()
    with pytest.raises(InputError, match="needs kind = 'returns'"):
        stock_panel(lagged=True)


@pytest.mark.parametrize("days", [0, -1, 1])
def test_characteristics_in_a_file_of_their_own(days, tmp_path):
    table = stock_table()
    apart = table.drop(columns="next_return").sample(frac=1, random_state=0)
    apart["date"] += pd.Timedelta(days=days)  # the first of the next month is a lagged label
    apart.rename(columns={"asset": "code"}).to_parquet(path := tmp_path / "c.parquet")
    file = {"path": path, "asset": "code", "lagged": days > 0}
    panel = stock_panel(table[["date", "asset", "next_return"]], characteristics_file=file)
    assert panel._market.fingerprint() == stock_panel(table)._market.fingerprint()


def test_slower_characteristics_hold_until_the_next_or_their_age():
    dates = ["2000-03-31", "2000-06-30"]
    books = pd.DataFrame({"date": dates, "id": "A000", "book": [1.0, 2.0]})
    file = {"path": books, "asset": "id", "max_age": 3}
    panel = returns_panel(returns_table(2, 10), characteristics_file=file)
    seen = [panel.until(date).column("book")["A000"] for date in panel.dates]
    assert_array_equal(seen, [np.nan, np.nan, 1, 1, 1, 2, 2, 2, 2, np.nan])
    with pytest.raises(InputError, match="same identifiers"):
        returns_panel(characteristics_file={"path": books.assign(id="Z"), "asset": "id"})


def test_derived_characteristics_follow_their_definitions():
    table = returns_table(5, 40)
    found, year = returns_panel(table, derive=True).section.characteristics, table[-12:]
    market, wealth = table[-36:].mean(axis=1), (1 + year).cumprod()
    beta = table[-36:].apply(market.cov) / market.var()
    expected = {
        "reversal": table.iloc[-1],
        "momentum_6": (1 + table[-6:-1]).prod() - 1,
        "momentum": (1 + year[:-1]).prod() - 1,
        "long_reversal": (1 + table[-36:-12]).prod() - 1,
        "seasonality": year.iloc[0],
        "volatility": year.std(ddof=0),
        "skewness": ((year - year.mean()) ** 3).mean() / year.std(ddof=0) ** 3,
        "max_return": year.max(),
        "drawdown": 1 - wealth.iloc[-1] / wealth.max(),
        "beta": beta,
        "residual_volatility": (table[-36:] - np.outer(market, beta)).std(ddof=0),
    }
    assert list(found.columns) == list(expected)
    assert_allclose(found, pd.DataFrame(expected), atol=1e-6)
    with pytest.raises(InputError, match="Did you mean 'momentum'"):
        returns_panel(derive=["momentun"])


@settings(max_examples=15)
@given(seed=st.integers(0, 99), cut=st.integers(3, 45))
def test_later_data_never_changes_a_derived_value(seed, cut):
    table, rng = returns_table(8, 48, seed), np.random.default_rng(seed)
    table.iloc[:, 1:] = table.iloc[:, 1:].mask(rng.random((48, 7)) < 0.1)
    other = pd.concat([table[:cut], returns_table(11, 48, seed + 1)[cut:]])
    one, two, short = (returns_panel(t, derive=True)._market for t in (table, other, table[:cut]))
    assert one.digests[:cut] == two.digests[:cut] == short.digests


def test_prices_alone_run_the_conditional_autoencoder(tmp_path, capsys):
    (1 + returns_table(20, 48)).cumprod().to_csv(tmp_path / "prices.csv")
    (tmp_path / "run.toml").write_text(
        '[data]\npath = "prices.csv"\nkind = "prices"\n[backtest]\nstart = "2003-10"\n'
        '[strategies.a]\ngenerator = { use = "cae", factors = 2, experts = 1, max_epochs = 1 }'
    )
    command = ["run", str(tmp_path / "run.toml"), "--out", str(tmp_path / "out")]
    assert main(command) == 2
    assert "derive = true" in capsys.readouterr().err
    assert main([*command, "--set", "data.derive=true"]) == 0
    assert len(pd.read_csv(tmp_path / "out" / "returns.csv").dropna()) == 3
