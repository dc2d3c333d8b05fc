"""Data that would give a wrong result is refused, and data that only looks odd is not."""

import gzip
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose

from factorsieve import InputError
from factorsieve_adapters import read_panel
from factorsieve_adapters.reading import sizes
from markets import returns_panel, returns_table, stock_panel, stock_table

RETURNS = returns_table()
PRICES = 50 * (1 + RETURNS).cumprod()
MARKET = RETURNS.mean(axis=1)
RATE = pd.Series(0.003, RETURNS.index)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (100 * RETURNS, {}, "percent = true"),
        (100 * RETURNS.abs()[:3], {}, "percent = true"),
        (RETURNS, {"percent": True}, "decimals already"),
        (PRICES, {}, "kind = 'prices'"),
        (PRICES / 3, {"percent": True}, "kind = 'prices'"),
        (1 + RETURNS, {}, "subtract 1"),
        (RETURNS.assign(A003=PRICES["A003"]), {}, "'A003' more than doubles"),
        (RETURNS, {"kind": "prices"}, "must be positive"),
        (RETURNS.abs(), {"kind": "prices"}, "as returns do"),
        (1 + RETURNS, {"kind": "prices"}, "as returns do"),
        (RETURNS, {"risk_free": 100 * RATE}, "risk_free.*percent = true"),
        (RETURNS, {"risk_free": 12 * RATE}, "kind = 'yields'"),
        (RETURNS, {"benchmark": 100 * MARKET}, "benchmark.*percent = true"),
        (RETURNS, {"benchmark": PRICES["A000"]}, "benchmark.*kind = 'prices'"),
        (RETURNS, {"factors": 100 * RETURNS}, "factors.*percent = true"),
        (RETURNS, {"benchmark": MARKET.shift(1)}, "period off.*'forward_returns'"),
        (RETURNS, {"kind": "forward_returns", "benchmark": MARKET}, "period off.*'returns'"),
        (RETURNS.drop(RETURNS.index[9]), {}, "no rows between"),
        (RETURNS.rename(columns={"A000": "Mkt-RF"}), {"risk_free": RATE}, "excess = true"),
    ],
)
def test_a_wrong_declaration_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        read_panel(table, **{"kind": "returns"} | options)


def test_odd_but_true_data_loads():
    wild = 2 * RETURNS
    wild.iloc[5, 2] = 59.0
    assert returns_panel(wild).returns.iloc[5, 2] == 59
    assert_allclose(read_panel(PRICES / 50, kind="prices").returns, RETURNS[1:])
    assert_allclose(read_panel(PRICES / 5000, kind="prices").returns, RETURNS[1:])
    assert_allclose(returns_panel(1 + RETURNS, trust=["units"]).returns, 1 + RETURNS)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda table: table["next_return"],
        lambda table: 100 * table["next_return"] - 0.3,
        lambda table: -table.groupby("date")["next_return"].rank(),
    ],
)
def test_a_column_that_is_the_next_return_is_refused(disguise):
    table = stock_table().assign(signal=disguise)
    for options in ({}, {"attributes": ["signal"]}):
        with pytest.raises(InputError, match=r"'signal' is the next return.*ignore = \['signal'\]"):
            stock_panel(table, **options)
    for options in ({"ignore": ["signal"]}, {"lag": {"signal": 1}}, {"trust": ["timing"]}):
        assert "c1" in stock_panel(table, **options).characteristic_names
    market = stock_panel(table, characteristics=["c1"])._market
    assert "signal" not in market.attributes
    assert "'signal' is the next return" in market.repairs[-1].message


def test_a_price_column_shows_that_returns_are_not_forward_ones():
    table = pd.DataFrame({"ret": RETURNS.stack(), "prc": PRICES.stack()}).rename_axis(["d", "id"])
    assert len(read_panel(table, kind="returns", asset="id", value="ret").dates) == 60
    with pytest.raises(InputError, match=r"change in 'prc'.*Check 'kind'"):
        read_panel(table, kind="forward_returns", asset="id", value="ret")


def test_a_name_that_says_next_return_is_believed():
    table = stock_table()
    with pytest.raises(InputError, match="kind = 'forward_returns'"):
        read_panel(table, kind="returns", asset="asset", value="next_return")
    with pytest.raises(InputError, match="'ret_lead12m' is the next return"):
        stock_panel(table.rename(columns={"c2": "ret_lead12m"}))
    fair = {"c1": "forward_pe", "c2": "expected_next_return", "c3": "fwd_return_on_equity"}
    assert len(stock_panel(table.rename(columns=fair)).characteristic_names) == 4


def test_the_risk_free_rate_comes_off_once():
    long = RETURNS.melt(var_name="id", value_name="ret_exc", ignore_index=False)
    by_name = read_panel(long, kind="returns", asset="id", risk_free=RATE)
    assert_allclose(by_name.returns, RETURNS)
    assert_allclose(returns_panel(excess=True, risk_free=RATE).returns, RETURNS)
    denied = read_panel(long, kind="returns", asset="id", risk_free=RATE, excess=False)
    assert_allclose(denied.returns, RETURNS - 0.003)
    french = pd.DataFrame({"Mkt-RF": MARKET, "SMB": 0.01, "RF": RATE})
    market = returns_panel(risk_free=french, benchmark=french, factors=french)._market
    assert_allclose(market.benchmark, MARKET + RATE)
    assert list(market.observed_names) == ["Mkt-RF", "SMB"]
    assert_allclose(returns_panel(risk_free=RATE, benchmark=MARKET)._market.benchmark, MARKET)


def test_series_may_be_prices_or_yields():
    market = returns_panel(
        risk_free={"path": 0 * RATE + 6, "kind": "yields", "percent": True},
        benchmark={"path": (1 + MARKET).cumprod(), "kind": "prices"},
    )._market
    assert_allclose(market.risk_free, 0.004868, atol=1e-6)
    assert_allclose(market.benchmark, [np.nan, *MARKET[1:]])


@pytest.mark.parametrize("what", sizes.LIMITS)
def test_data_past_a_limit_is_refused(what, monkeypatch):
    monkeypatch.setitem(sizes.LIMITS, what, 3)
    with pytest.raises(InputError, match=f"{what}, and the limit is 3"):
        stock_panel()


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_a_file_too_large_for_memory_is_refused_unread(name, tmp_path, monkeypatch):
    getattr(stock_table(), f"to_{name[2:]}")(tmp_path / name)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10_000))
    monkeypatch.delattr(pd, f"read_{name[2:]}")
    with pytest.raises(InputError, match="GB of memory"):
        stock_panel(tmp_path / name)


@pytest.mark.parametrize("row", [b"20210131,1\n", b"0"])
def test_a_packed_file_is_refused_as_it_unpacks(tmp_path, monkeypatch, row):
    member = gzip.compress(row * (2**22 // len(row)))
    (tmp_path / "a.csv.gz").write_bytes(member * 40 + b"never reached")
    monkeypatch.setattr(sizes, "usable_memory", lambda: 10**8)
    with pytest.raises(InputError, match=r"0.1 GB is available|a line of over"):
        read_panel(tmp_path / "a.csv.gz", kind="returns")


@pytest.mark.parametrize("lag", [9 * 10**18, {"c1": 10**30}, 5000, -1])
def test_an_absurd_lag_is_refused(lag):
    with pytest.raises(InputError, match="lag"):
        stock_panel(lag=lag)
    with pytest.raises(InputError, match="lag"):
        stock_panel(covariates={"path": RATE.rename("c1"), "lag": lag})
