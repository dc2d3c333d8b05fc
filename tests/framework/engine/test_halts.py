import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorsieve import Allocator, Ensemble, Result, Strategy, Trader, backtest, combine
from factorsieve_adapters import read_panel
from markets import month_ends

EQUAL = Strategy(allocator="equal_weight")
NAN = np.nan


class Keep(Trader):
    """Buys once, and leaves the positions alone."""

    def rebalance(self, target, holdings, inputs):
        return holdings if inputs.panel.date > pd.Timestamp("2000-01-31") else target


class Wants(Allocator):
    """Asks for the same weights, whether or not they can be traded."""

    weights: dict[str, float]
    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        return pd.Series(self.weights)


class Restless(Allocator):
    """Asks for new weights on every date, on every asset that it knows of."""

    names: tuple[str, ...]
    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        rng = np.random.default_rng(panel.date.toordinal())
        return pd.Series(rng.uniform(-0.1, 0.2, len(self.names)), self.names)


def priced(**prices):
    table = pd.DataFrame(prices, dtype=float)
    return read_panel(table.set_axis(month_ends(len(table))), kind="prices", trust=["units"])


def long(rows, kind, columns=(), **options):
    table = pd.DataFrame(rows, columns=["date", "id", "value", *columns])
    table["date"] = month_ends(24)[table["date"]]
    return read_panel(table, kind=kind, asset="id", value="value", trust=["units"], **options)


def run(panel, strategy=EQUAL, **options):
    return backtest(panel, {"s": strategy}, **{"start": "2000-02", "cost_bps": 0} | options)


def test_the_move_across_a_halt_is_booked_when_prices_resume():
    result = run(priced(A=[100, 100, NAN, 10, 10], B=[50] * 5))
    assert result.returns["s"].tolist() == pytest.approx([0, 0, -0.45, 0])
    assert result.ledger["frozen"].tolist() == pytest.approx([0, 0, 0.5, 0])
    assert result.turnover["s"].iloc[:3].tolist() == [1, 0, 0]
    assert result.summary().loc["s", "frozen"] == pytest.approx(0.125)


def test_the_rest_share_the_budget_that_a_frozen_position_leaves():
    weights = run(priced(A=[1, 3, NAN, 3], B=[1, 1, 2, 2], C=[1, 1, 1, 1])).weights("s")
    assert weights.iloc[2].tolist() == pytest.approx([0.25, 0.375, 0.375])


def test_each_side_of_a_long_short_book_keeps_its_size():
    panel = priced(A=[1, NAN, 1], B=[1, 1, 1], C=[1, 1, 1], D=[1, 1, 1])
    plain = Wants(weights={"A": 0.4, "B": 0.6, "C": -0.5, "D": -0.5})
    weights = run(panel, Strategy(allocator=plain)).weights("s")
    assert weights.iloc[1].tolist() == pytest.approx([0.4, 0.6, -0.5, -0.5])


def test_an_order_without_a_quote_is_not_filled():
    panel = priced(A=[1, NAN, NAN, 2], B=[1] * 4)
    result = run(panel, Strategy(allocator=Wants(weights={"A": 0.5, "B": 0.5})), start="2000-03")
    assert result.returns["s"].tolist() == [0, 0]
    assert result.repairs["message"].str.contains("no quote").any()


def test_a_vanished_asset_is_written_off_after_three_months_at_no_cost():
    result = run(priced(A=[1, 1, *[NAN] * 5], B=[1] * 7), missing_return=-0.3)
    assert result.returns["s"].tolist() == pytest.approx([0, 0, 0, -0.15, 0, 0])
    assert result.ledger["assumed"].tolist() == pytest.approx([0, 0, 0, 0.5, 0, 0])
    assert result.weights("s")["A"].tolist() == pytest.approx([0.5] * 4 + [0] * 3)
    assert result.turnover["s"].iloc[4] == pytest.approx(0.35 / 0.85)  # only B is bought
    assert "assumed" in result.cautions()[0]


def test_a_later_price_undoes_a_write_off():
    panel = priced(A=[1, *[NAN] * 5, 0.2, 0.2], B=[1] * 8)
    result = run(panel, missing_return=-0.3)
    assert result.summary().loc["s", "total_return"] == pytest.approx(-0.4)
    assert result.ledger["recovered"].sum() == pytest.approx(-0.25 / 0.85)


def test_a_halted_asset_earns_the_return_that_the_data_gives_and_is_not_written_off():
    rows = [(t, "A", 0.1, t in (0, 6)) for t in range(7)] + [(t, "B", 0, True) for t in range(7)]
    result = run(long(rows, "forward_returns", ["open"], tradable="open"), missing_return=-1)
    assert (1 + result.returns["s"].iloc[:6]).prod() == pytest.approx(0.5 + 0.5 * 1.1**6)
    assert result.turnover["s"].iloc[1:6].tolist() == pytest.approx([0] * 5)


@pytest.mark.parametrize("kind", ["returns", "prices"])
def test_a_delisting_return_is_compounded_and_closes_the_position(kind):
    a, b = ([0, 0.1], [0, 0, 0]) if kind == "returns" else ([10, 11], [5, 5, 5])
    rows = [(0, "A", a[0], NAN), (1, "A", a[1], -0.5), *((t, "B", v, NAN) for t, v in enumerate(b))]
    result = run(long(rows, kind, ["last"], delisting="last"))
    assert result.returns["s"].iloc[0] == pytest.approx(0.5 * (1.1 * 0.5 - 1))
    assert result.weights("s").iloc[1].tolist() == [0, 1]
    assert not result.ledger[["frozen", "assumed"]].to_numpy().any()


def test_an_asset_that_left_the_file_can_be_sold_if_the_user_says_so():
    rows = [(0, "A", 0.0), *((t, "B", 0.0) for t in range(3))]
    sold = run(long(rows, "forward_returns"), sell_on_exit=True, cost_bps=10)
    assert sold.turnover["s"].tolist() == [1, 1, 0]
    assert sold.returns["s"].tolist() == pytest.approx([-0.001, -0.001, 0])


def test_a_short_sale_needs_a_lender_but_an_open_short_may_stay():
    rows = [(t, a, 0.0, a == "A" and t == 0) for t in range(2) for a in "AB"]
    panel = long(rows, "forward_returns", ["lend"], shortable="lend")
    result = run(panel, Strategy(allocator=Wants(weights={"A": -0.2, "B": -0.2})))
    assert result.weights("s").to_dict("list") == {"A": [-0.2, -0.2]}


def test_wild_and_wonderful_results_are_called_out():
    wild = run(priced(A=[1, 1, 50, 50], B=[1, 1.01, 1, 1.01]))
    assert any("wild" in line and "'A'" in line for line in wild.cautions())
    steady = run(priced(A=np.cumprod(1.02 + 0.001 * np.sin(np.arange(40)))))
    assert "too good to be true" in repr(steady)
    assert not run(priced(A=1 + 0.1 * np.sin(np.arange(40)))).cautions()


def punched(seed, freq):
    """Long rows of random prices with holidays, gaps and halts. All are quoted at both ends."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2000-01-31", periods=24, freq=freq)
    names = [f"S{i}" for i in range(5)]
    prices = pd.DataFrame(np.exp(rng.normal(0, 0.05, (24, 5)).cumsum(axis=0)), dates, names)
    halted = pd.DataFrame(rng.random((24, 5)) < 0.15, dates, names)
    for name in names[1:]:
        first = rng.integers(1, 23)
        prices.loc[dates[first : min(first + rng.integers(1, 9), 23)], name] = NAN
        prices.loc[dates[1:23][rng.random(22) < 0.1], name] = NAN
    halted.iloc[[0, -1]] = False
    rows = pd.DataFrame({"price": prices.stack(), "open": ~halted.stack()}).dropna()
    return rows.rename_axis(["date", "id"]).reset_index(), prices, prices.notna() & ~halted


def read(rows):
    options = {"asset": "id", "value": "price", "tradable": "open", "trust": ["units", "timing"]}
    return read_panel(rows, kind="prices", **options)


HISTORIES = given(st.integers(0, 10_000), st.sampled_from(["ME", "B"]), st.sampled_from([0, -0.4]))


@HISTORIES
@settings(max_examples=20)
def test_a_position_left_alone_earns_last_price_over_first(seed, freq, missing):
    rows, prices, _ = punched(seed, freq)
    kept = Strategy(allocator="equal_weight", trader=Keep())
    result = run(read(rows), kept, start="2000-02", missing_return=missing)
    assert (1 + result.returns["s"]).prod() == pytest.approx(
        (prices.iloc[-1] / prices.iloc[0]).mean()
    )
    assert result.turnover["s"].iloc[1:].sum() < 1e-12


@HISTORIES
@settings(max_examples=20)
def test_nothing_trades_without_a_quote_and_later_data_moves_no_decision(seed, freq, missing):
    rows, prices, quoted = punched(seed, freq)
    strategy = Strategy(allocator=Restless(names=tuple(prices)))
    options = {"missing_return": missing, "cost_bps": 10, "write_off_months": 3}
    result = run(read(rows), strategy, **options)
    weights = result.weights("s")
    returns = result.positions.pivot(index="date", columns="asset", values="return")
    growth = (1 + result.gross_returns["s"]).to_numpy()[:, None]
    before = (weights * (1 + returns.fillna(0))).iloc[:-1].to_numpy() / growth
    moved = np.abs(weights.iloc[1:].to_numpy() - before) > 1e-12
    # Without a quote a weight changes only where it is written off, or where that is undone.
    explained = (weights.iloc[1:] == 0) & prices.isna().rolling(3).min().eq(1).iloc[1:]
    explained |= prices.notna() & prices.shift().isna().rolling(3).min().eq(1)
    assert not (moved & ~quoted.iloc[1:] & ~explained.iloc[1:]).any(axis=None)
    cut = prices.index[5 + seed % 15]
    short = run(read(rows[rows["date"] <= cut]), strategy, **options)
    pd.testing.assert_frame_equal(short.weights("s"), weights.loc[:cut], check_exact=True)
    pd.testing.assert_frame_equal(short.returns, result.returns.loc[:cut], check_exact=True)


@pytest.mark.parametrize("seed", range(3))
def test_saved_results_are_booked_again_as_they_were(seed, tmp_path):
    rows, prices, _ = punched(seed, "ME")
    parts = {"a": EQUAL, "b": Strategy(allocator=Restless(names=tuple(prices)))}
    mix = {"mix": Ensemble(members=["a", "b"], combiner="equal_weight")}
    options = {"start": "2000-02", "missing_return": -0.4}
    backtest(read(rows), parts, **options).save(tmp_path / "out")
    again = combine({"out": Result.load(tmp_path / "out")}, mix)
    together = backtest(read(rows), parts | mix, **options)
    pd.testing.assert_frame_equal(again.returns, together.returns, atol=1e-12)


def test_results_on_two_calendars_combine_without_losing_a_day():
    days = pd.bdate_range("2020-01-01", periods=30)

    def market(name, holiday, crash):
        returns = pd.DataFrame({name: np.where(np.arange(30) == 21, crash, 0.0)}, days)
        panel = read_panel(returns.drop(days[holiday]), kind="returns")
        return run(panel, start="2020-01-08")

    results = {"x": market("X", 25, -0.4), "y": market("Y", 20, 0.0)}
    mix = combine(results, {"mix": Ensemble(members=["x/s", "y/s"], combiner="equal_weight")})
    assert mix.summary()["total_return"].to_dict() == pytest.approx(
        {"x/s": -0.4, "y/s": 0, "mix": -0.2}
    )


@pytest.mark.parametrize(
    ("mask", "holidays"), [("Mon Tue Wed Thu Fri Sat", 0), ("Mon Tue Wed Thu Fri", 13)]
)
def test_a_year_has_as_many_periods_as_the_calendar(mask, holidays):
    days = pd.bdate_range("2018", "2021-12-31", freq="C", weekmask=mask)
    days = days.drop(days[5::holidays]) if holidays else days
    result = run(read_panel(pd.DataFrame({"A": 1e-3}, days), kind="returns"), start="2019")
    row = result.summary().loc["s"]
    assert row["cagr"] == pytest.approx((1 + row["total_return"]) ** (1 / 3) - 1, abs=2e-3)
