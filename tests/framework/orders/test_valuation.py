import numpy as np
import pandas as pd
import pytest

from factorsieve import Ensemble, InputError, Strategy, decide
from factorsieve_adapters import read_panel

EQUAL = Strategy(allocator="equal_weight")
MONTHS = pd.date_range("2020-01-31", periods=12, freq="ME")
TABLE = pd.DataFrame(
    {"date": MONTHS.repeat(3), "asset": [*"ABC"] * 12, "close": 10.0, "open": 1, "last": np.nan}
)
IS_A, IS_LATE = TABLE["asset"] == "A", TABLE["date"] > "2020-06-30"
GONE = TABLE[~(IS_A & IS_LATE)]


def decided(table=TABLE, start="2020-03", **options):
    marks = {"tradable": "open", "delisting": "last"}
    panel = read_panel(table, kind="prices", asset="asset", value="close", **marks)
    return decide(panel, EQUAL, start=start, **options)


@pytest.mark.parametrize(
    ("table", "options", "price"),
    [
        (TABLE.assign(open=~(IS_A & IS_LATE), close=10 - 6 * (IS_A & IS_LATE)), {}, 4),
        (GONE.assign(last=TABLE["last"].mask(IS_A & (TABLE["date"] == "2020-06-30"), -0.9)), {}, 1),
        (GONE, {"missing_return": -0.3}, 7),
        (GONE, {"missing_return": -0.3, "write_off_months": 12}, 10),
    ],
)
def test_a_holding_without_a_quote_is_worth_what_it_has_earned_since(table, options, price):
    decision = decided(table, shares={"A": 100}, cash=1000, **options)
    assert decision.wealth == pytest.approx(1000 + 100 * price)
    assert "A" not in set(decision.orders["asset"])
    assert decision.orders["value"].sum() <= 1000


def test_what_left_the_universe_has_a_sale_that_pays_for_the_purchases():
    decision = decided(GONE, shares={"A": 1000}, sell_on_exit=True)
    orders = decision.orders.set_index("asset")
    assert orders["shares"].to_dict() == {"A": -1000, "B": 499, "C": 499}
    assert decision.cash == pytest.approx(20 - 0.001 * 19_980)


def test_rounded_weights_do_not_turn_the_cash_into_a_fortune():
    decision = decided(weights=dict.fromkeys("ABC", 0.333), cash=25_000)
    assert np.isnan(decision.wealth)
    assert any("cash of 25,000.00 was not used" in note for note in decision.notes)
    assert decided(weights=dict.fromkeys("ABC", 0.3), cash=25_000).wealth == pytest.approx(250_000)
    with pytest.raises(InputError, match="looks like percent"):
        decided(weights=dict.fromkeys("ABC", 33.3), wealth=1e6)


def test_an_account_too_small_for_its_lots_is_told():
    assert any("100% of wealth away" in note for note in decided(cash=500, lot=100).notes)


def test_the_first_decision_of_a_run_can_be_todays():
    orders = decided(start="2021", cash=3000, cost_bps=0).orders
    assert orders["shares"].tolist() == [100, 100, 100]


def test_impact_is_estimated_for_the_portfolio_and_not_for_capital():
    costs = {"use": "impact", "spread_bps": 0, "volume": "traded", "volatility": "risk"}
    decision = decided(TABLE.assign(traded=1e6, risk=0.02), cash=3e4, capital=1e9, costs=costs)
    values = decision.orders["value"]
    np.testing.assert_allclose(decision.orders["cost"], values * 0.02 * np.sqrt(values / 1e6), 1e-6)
    assert any("capital of 1,000,000,000" in note for note in decision.notes)


def test_a_member_that_is_not_due_keeps_its_positions_as_in_the_backtest():
    table = TABLE.assign(close=10 + IS_A * TABLE["date"].dt.month)[TABLE["date"] < "2020-12"]
    panel = read_panel(table[["date", "asset", "close"]], kind="prices", asset="asset")
    parts = {"often": EQUAL, "seldom": Strategy(allocator="equal_weight", rebalance_every="yearly")}
    parts["mix"] = Ensemble(members=list(parts), combiner="equal_weight")
    decision = decide(panel, parts, strategy="mix", start="2020-03")
    drifted = (21 / 12) / (21 / 12 + 2)
    assert decision.target["A"] == pytest.approx((1 / 3 + drifted) / 2)
    assert not any("schedule" in note for note in decision.notes)


def test_a_long_only_ensemble_of_free_members_is_fully_invested():
    panel = read_panel(TABLE[["date", "asset", "close"]], kind="prices", asset="asset")
    parts = {"one": EQUAL, "two": EQUAL}
    parts["mix"] = Ensemble(members=list(parts), mandate={"long_only": True, "max_positions": 2})
    assert decide(panel, parts, strategy="mix", start="2021").target.sum() == pytest.approx(1)
