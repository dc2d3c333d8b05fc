import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorsieve import Ensemble, InputError, Strategy, backtest, decide, hookimpl
from factorsieve_adapters import read_panel
from factorsieve_adapters.cli import main
from markets import stock_panel, stock_table

MANDATE = {"long_only": True, "max_positions": 15, "max_weight": 0.1, "max_turnover": 0.2}
FUND = Strategy(generator="managed", mandate=MANDATE)
PARTS = {
    "fund": FUND,
    "pooled": Strategy(
        generator="managed", forecaster="pool", selector="adaptive", mandate=MANDATE
    ),
    "mix": Ensemble(members=["fund", "pooled"], combiner="tangency"),
}
TABLE = stock_table(assets=50)
TABLE["close"] = 5.0 + TABLE["asset"].str[3:].astype(int) * 3
DATES = TABLE["date"].unique()
STUDY = """
data = { path = "m.csv", kind = "forward_returns", asset = "asset", value = "next_return", price = "close" }
backtest = { start = "2002-06" }
strategies.fund.generator = "managed"
strategies.fund.mandate = { long_only = true, max_positions = 15, max_weight = 0.1, max_turnover = 0.2 }
"""  # noqa: E501


def known_on(date, table=TABLE):
    rows = table[table["date"] <= date]
    return rows.assign(next_return=rows["next_return"].where(rows["date"] < date))


def panel_on(date=DATES[-1], table=TABLE):
    return stock_panel(known_on(date, table), price="close")


def held_before(result, name, date, table):
    """The backtest's drifted weights on a date, from its saved tables."""
    rows = result.holdings().query("strategy == @name and date < @date")
    rows = rows[rows["date"] == rows["date"].max()].set_index("asset")
    drifted = rows["weight"] * (1 + rows["return"]) / (1 + result.gross_returns[name][date])
    gone = table.groupby("asset")["date"].max()[drifted.index] <= date - pd.offsets.MonthEnd(3)
    return drifted[~gone]


class Count:
    def __init__(self):
        self.dates = set()

    @hookimpl
    def factorsieve_decision_made(self, date):
        self.dates.add(date)


@pytest.mark.parametrize("name", ["fund", "mix"])
def test_monthly_calls_give_what_one_backtest_gives_without_replaying_it(name, tmp_path):
    # Its codes come before all others, and so shift them.
    newcomer = TABLE.query("asset == 'SIM00004' and date >= '2003-06'").assign(asset="A")
    table = pd.concat([TABLE, newcomer.assign(c1=-newcomer["c1"])])
    costs = {"use": "proportional", "bps": 20}
    options = {"start": "2002-06", "costs": costs, "missing_return": -0.2}
    result = backtest(stock_panel(table, price="close"), PARTS, **options)
    for i, date in enumerate(DATES[-12:]):
        weights, seen = held_before(result, name, date, table), Count()
        decision = decide(
            panel_on(date, table), PARTS, strategy=name, weights=weights, wealth=1e9,
            cache=tmp_path / "cache", out=tmp_path / "out", observers=[seen], **options,
        )  # fmt: skip
        expected = result.weights(name).loc[date]
        assert decision.target.reindex(expected.index).fillna(0).to_numpy() == pytest.approx(
            expected, abs=1e-7
        )
        assert len(seen.dates) == (2 if i else 9)
        assert not any("revised" in note for note in decision.notes)
    assert len((tmp_path / "out/decisions.jsonl").read_text().splitlines()) == 12


def test_a_schedule_resumes_and_decides_on_the_last_date_all_the_same(tmp_path):
    days = pd.bdate_range("2015", "2018-06-30")
    returns = pd.DataFrame(np.random.default_rng(0).normal(4e-4, 0.01, (len(days), 12)), days)
    strategy = Strategy(generator={"use": "pca", "factors": 3}, allocator="tangency")
    options = {"start": "2018", "rebalance_every": "monthly"}
    whole = backtest(read_panel(returns, kind="returns"), {"s": strategy}, **options).weights("s")
    for end in ("2018-04-30", "2018-05-15", "2018-05-31", "2018-06-29"):
        decision = decide(
            read_panel(returns[:end], kind="returns"), strategy, cache=tmp_path, **options
        )
        assert decision.date == pd.Timestamp(end)
        assert any("schedule" in note for note in decision.notes) == (end == "2018-05-15")
        if end != "2018-05-15":
            np.testing.assert_allclose(decision.target, whole.loc[end], atol=1e-12)


@given(st.integers(0, 1000), st.sampled_from([1, 100]), st.sampled_from([3e5, 1e8]), st.booleans())
@settings(max_examples=12)
def test_whole_lots_keep_the_cash_and_the_mandate(seed, lot, wealth, long_only):
    rng, panel = np.random.default_rng(seed), panel_on()
    prices = panel.prices
    names = rng.choice(prices.index, 14, replace=False)
    signs = 1 if long_only else np.resize([1, -1], 14)
    shares = np.round(signs * rng.uniform(0.05, 0.07, 14) * wealth / prices[names])
    cash = wealth - shares @ prices[names]
    other = {"long_only": long_only, "max_turnover": 0.4, "gross": 1}
    strategy = Strategy(generator="managed", mandate=MANDATE | other)
    decision = decide(panel, strategy, shares=shares, cash=cash, lot=lot, start="2003-11")
    orders = decision.orders.set_index("asset")
    after = shares.add(orders["shares"], fill_value=0)
    weights = after * prices[after.index] / wealth
    assert ((orders["shares"] % lot == 0) | (after[orders.index] == 0)).all()
    assert (orders["shares"] != 0).all()
    paid = orders["shares"] @ prices[orders.index]
    assert orders["cost"].sum() == pytest.approx(1e-3 * orders["value"].abs().sum())
    assert cash - paid - orders["cost"].sum() == pytest.approx(decision.cash, abs=1e-3)
    assert decision.cash >= -1e-6
    assert weights.abs().max() <= 0.1 + 1e-7
    assert weights.abs().sum() <= 1 + 1e-7
    assert weights.min() >= (0 if long_only else -0.1 - 1e-7)
    assert np.count_nonzero(weights) <= 15
    assert orders["value"].abs().sum() / wealth <= 0.4 + 1e-7
    assert (orders["final"] - orders["target"]).abs().max() < 3 * lot * prices.max() / wealth + 1e-3
    assert not any("still outside" in note for note in decision.notes)


def test_each_order_says_why():
    orders = decide(panel_on(), FUND, cash=1e6, start="2003").orders
    assert orders["value"].sum() == pytest.approx(1e6, rel=2e-3)
    assert orders[["expected_return", "volatility"]].notna().all(axis=None)
    assert orders["drivers"].str.match(r"c\d [+-]\d").all()
    assert set(orders["limit"][orders["target"] > 0.1 - 1e-9]) == {"max_weight"}


def test_revised_data_is_named_and_decided_afresh(tmp_path):
    options = {"cash": 1e6, "start": "2003", "cache": tmp_path / "cache"}
    decide(panel_on(DATES[-2]), FUND, out=tmp_path, **options)
    revised = TABLE.assign(c1=TABLE["c1"].where(TABLE["date"] != "2002-03-31", -TABLE["c1"]))
    with (tmp_path / "decisions.jsonl").open("a") as log:
        log.write('{"torn": ')
    decision = decide(panel_on(table=revised), FUND, out=tmp_path, **options)
    assert any("revised" in note and "2002-03-31" in note for note in decision.notes)
    fresh = decide(panel_on(table=revised), FUND, cash=1e6, start="2003")
    pd.testing.assert_frame_equal(decision.orders, fresh.orders)
    entry = json.loads((tmp_path / "decisions.jsonl").read_text().splitlines()[2])
    assert entry["settings"]["strategies"]["strategy"]["mandate"]
    assert panel_on(table=revised).fingerprint().startswith(entry["fingerprint"])


def test_holdings_that_are_frozen_or_break_the_mandate_are_pointed_out():
    table = TABLE.query("asset != 'SIM00002' or date < @DATES[-1]")
    earned = table.query("asset == 'SIM00002'")["next_return"].iloc[-1]
    shares = {"SIM00004": 3e5 / 17, "SIM00002": 5e4 / 11 / (1 + earned)}
    loose = Strategy(generator="managed", mandate=MANDATE | {"max_turnover": None})
    decision = decide(panel_on(table=table), loose, shares=shares, cash=6.5e5, start="2003")
    assert decision.wealth == pytest.approx(1e6)
    assert decision.weights["SIM00002"] == pytest.approx(0.05)
    assert decision.weights.max() <= 0.1 + 1e-7
    text = repr(decision)
    assert all(words in text for words in ("no quote today", "max_weight = 0.1", "stale"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": {"SIM0001": 5}, "cash": 1e3}, "'SIM0001', which the data does not"),
        ({"shares": {"SIM00003": 5}}, "no price for 'SIM00003'"),
        ({"shares": {"SIM00004": -5}}, "nothing to invest"),
        ({"strategy": "fond"}, "Did you mean 'fund'"),
        ({"cash": 1e3, "lot": 0}, "lot must be"),
    ],
)
def test_what_cannot_be_traded_is_refused_and_nothing_is_written(options, message, tmp_path):
    table = TABLE.assign(close=TABLE["close"].where(TABLE["asset"] != "SIM00003"))
    with pytest.raises(InputError, match=message):
        decide(panel_on(table=table), {"fund": FUND}, start="2003", out=tmp_path / "o", **options)
    assert not (tmp_path / "o").exists()


def test_the_commands_trade_from_a_users_holdings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    known_on(DATES[-1]).to_csv("m.csv", index=False)
    (tmp_path / "s.toml").write_text(STUDY)
    prices = panel_on().prices.iloc[:12]
    (1e6 / 12 // prices).rename("shares").rename_axis("asset").to_csv("shares.csv")
    pd.Series(1 / 12, prices.index, name="weight").rename_axis("asset").to_csv("weights.csv")
    command = ["decide", "s.toml", "--strategy", "fund", "--cash", "1000", "--out", "o"]
    assert main([*command, "--holdings", "shares.csv"]) == 0
    orders = pd.read_csv("o/orders.csv")
    assert orders["shares"].dtype == int
    assert 0.19e6 < orders["value"].abs().sum() < 0.2002e6
    assert main([*command, "--holdings", "o/orders.csv"]) == 2

    assert main(["run", "s.toml", "--out", "r", "--holdings", "weights.csv"]) == 0
    assert pd.read_csv("r/trades.csv")["trade"].abs().sum() == pytest.approx(0.2, abs=1e-5)
    assert main(["report", "r"]) == 0
    assert pd.read_csv("r/trades.csv")["trade"].abs().sum() == pytest.approx(0.2, abs=1e-5)
    (tmp_path / "other.csv").write_text("asset,weight\nSIM00020,1\n")
    assert main(["report", "r", "--holdings", "other.csv"]) == 2
    assert "factorsieve decide" in capsys.readouterr().err


@pytest.mark.parametrize("cash", [1e6, 1e9])
def test_cash_for_the_costs_comes_from_sectors_that_can_spare_it(cash):
    table = TABLE.assign(sector=np.array(list("ABCDE"))[TABLE["asset"].str[3:].astype(int) % 5])
    limits = {"exposures": [{"column": "sector", "min": -0.02, "max": 0.02}]}
    mandate = {"long_only": True, "max_weight": 0.1, "benchmark": "equal_weight"} | limits
    fund = Strategy(allocator={"use": "score", "column": "c1"}, mandate=mandate)
    decision = decide(panel_on(table=table), fund, cash=cash, start="2003-10", cost_bps=50)
    sectors = decision.limits.filter(like="sector", axis=0)
    assert np.isclose(sectors["value"], sectors["low"], rtol=0, atol=2e-4).any()
    assert (sectors["value"] >= sectors["low"] - 1e-7).all()
    assert decision.cash >= 0
