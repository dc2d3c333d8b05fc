import numpy as np
import pandas as pd
import pytest

from factorsieve import Allocator, InputError, Strategy, backtest, capacity
from factorsieve_adapters import read_panel
from factorsieve_adapters.cli import main
from markets import month_ends, stock_panel, stock_table

IMPACT = {"use": "impact", "volume": "dolvol", "volatility": "rvol", "borrow_bps": "fee"}


class Pair(Allocator):
    @property
    def needs(self):
        return frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        return pd.Series({"A": 0.64, "B": -0.25})


def first_period(costs, capital=1e8, **columns):
    table = pd.DataFrame({"date": month_ends(4).repeat(2), "asset": list("AB") * 4})
    given = {"ret": [0.1, -0.2], "dolvol": [1e8, 4e8], "rvol": [0.02, 0.04], "fee": [0.0, 120.0]}
    table = table.assign(**{name: pair * 4 for name, pair in (given | columns).items()})
    table.loc[:3, "ret"] = [0.1, -0.2, 0.0, 0.1]
    panel = read_panel(table, kind="returns", asset="asset", value="ret", characteristics=[])
    strategies = {"s": Strategy(allocator=Pair())}
    result = backtest(panel, strategies, start="2000-03", costs=costs, capital=capital)
    return result.ledger.iloc[0], result


def test_the_square_root_law_by_hand():
    paid, result = first_period(IMPACT)
    grown = 1 + 0.064 + 0.05
    spread, impact = 0.89 * 5e-4, 0.64 * 0.02 * 0.8 + 0.25 * 0.04 * 0.25
    assert paid[["spread", "impact"]].tolist() == pytest.approx([spread * grown, impact * grown])
    assert paid["borrow"] == pytest.approx(0.25 * 0.001)
    net = (1 - spread - impact) * grown - 1 - 0.00025
    assert result.returns["s"].iloc[0] == pytest.approx(net)


def test_volatility_comes_from_past_returns_where_no_column_is_named():
    paid, _ = first_period({"use": "impact", "volume": "dolvol"})
    daily = np.std([[0.1, 0.0], [-0.2, 0.1]], axis=1, ddof=1) / np.sqrt(21)
    assert paid["impact"] == pytest.approx(daily @ [0.64 * 0.8, 0.25 * 0.25] * 1.114)


def test_buying_and_selling_may_differ_and_depend_on_the_asset():
    paid, _ = first_period({"use": "proportional", "buy_bps": 5, "sell_bps": "fee"})
    assert paid["spread"] == pytest.approx((0.64 * 5e-4 + 0.25 * 0.012) * 1.114)


def test_a_missing_volume_is_not_free_and_is_recorded():
    paid, result = first_period(IMPACT, dolvol=[1e8, 0.0])
    assert paid["impact"] == pytest.approx((0.64 * 0.02 * 0.8 + 0.25 * 0.04 * 0.5) * 1.114)
    assert result.repairs["message"].str.contains("a gap in 'dolvol'").any()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"capital": None}, "Set capital"),
        ({"dolvol": [-1.0, 1.0]}, "not a traded value"),
        ({"rvol": [0.3, 0.4]}, "not a daily volatility"),
        ({"fee": [-1.0, 1.0]}, "negative cost"),
    ],
)
def test_columns_in_the_wrong_units_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        first_period(IMPACT, **changes)


def test_a_larger_fund_trades_less_and_capacity_repeats_a_backtest():
    panel, strategies = (
        stock_panel(stock_table().assign(dolvol=1e7)),
        {"s": Strategy(generator="pca")},
    )
    options = {"start": "2003", "costs": {"use": "impact", "volume": "dolvol"}}
    table = capacity(panel, strategies, sizes=[1e9, 1e5], **options).loc["s"]
    assert table["turnover"][1e9] < table["turnover"][1e5]
    assert table["impact"][1e9] > table["impact"][1e5]
    alone = backtest(panel, strategies, capital=1e9, **options).summary()
    assert table["sharpe"][1e9] == alone["sharpe"]["s"]
    with pytest.raises(InputError, match="same at every size"):
        capacity(panel, strategies)


def test_the_command_writes_a_table_and_a_chart_but_spares_other_files(tmp_path):
    table = pd.DataFrame({"date": month_ends(9).repeat(2), "id": list("AB") * 9, "dolvol": 1e7})
    table["ret"] = np.random.default_rng(0).normal(0, 0.05, 18)
    table.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "study.toml").write_text("""
        data = { path = "data.csv", kind = "returns", asset = "id", value = "ret" }
        backtest = { start = "2000-06", costs = { use = "impact", volume = "dolvol" } }
        strategies.equal.allocator = "equal_weight"
    """)
    out = tmp_path / "out"
    command = ["capacity", str(tmp_path / "study.toml"), "--out", str(out), "--cache", "none"]
    assert main([*command, "--sizes", "1e6", "4e6"]) == 0
    impact = pd.read_csv(out / "capacity.csv")["impact"]
    assert impact[1] == pytest.approx(2 * impact[0])
    assert "Net Sharpe by size" in (out / "capacity.html").read_text(encoding="utf-8")
    (out / "capacity.csv").write_text("mine")
    assert main(command) == 2
