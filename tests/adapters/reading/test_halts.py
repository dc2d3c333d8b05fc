"""Who can be traded, shorted and chosen, as the files say."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from factorsieve import InputError, Strategy, backtest
from factorsieve_adapters import read_panel
from markets import month_ends, returns_panel, returns_table

MONTHS = month_ends(4, "2021-01-31")
LONG = {"kind": "returns", "asset": "id", "value": "r"}


def long(table, **columns):
    rows = table.rename_axis("date").melt(var_name="id", value_name="r", ignore_index=False)
    return rows.reset_index().assign(**columns)


def earned(panel, start):
    strategies = {"s": Strategy(allocator="equal_weight")}
    return backtest(panel, strategies, start=start, cost_bps=0).returns["s"].to_numpy()


@pytest.mark.parametrize(
    ("yes", "no"), [(1, 0), (True, False), (np.nan, 0.0), ("Y", "N"), (None, "false")]
)
def test_flags_and_prices_are_not_characteristics(yes, no):
    table = long(pd.DataFrame(0.01, MONTHS, ["A", "B"]), size=1.0, close=np.arange(10.0, 18))
    table["open"], table["borrow"] = [yes, no, *[yes] * 6], [*[yes] * 7, no]
    marks = {"tradable": "open", "shortable": "borrow", "price": "close"}
    panel = read_panel(table, **LONG, **marks)
    assert list(panel.characteristic_names) == ["size"]
    assert panel.until("2021-02").prices.to_dict() == {"B": 15}
    assert panel._market.shortable.tolist() == [True] * 6 + [False]
    listed = read_panel(table, **LONG, **marks, characteristics=["close"])
    assert list(listed.characteristic_names) == ["close"]
    assert read_panel(table, **LONG).prices is None


def test_the_price_may_be_another_field_of_a_wide_table():
    adjusted = pd.DataFrame({"A": [9.0, 10, 11, 12]}, MONTHS)
    quotes = pd.concat({"Adj Close": adjusted, "Close": 2 * adjusted}, axis=1)
    assert read_panel(quotes, kind="prices").prices["A"] == 12
    panel = read_panel(quotes, kind="prices", price="close")
    assert (panel.prices["A"], panel.returns["A"].iloc[0]) == (24, pytest.approx(1 / 9))


@pytest.mark.parametrize(("last", "expected"), [("", -0.4), ("-0.5", -0.45)])
@pytest.mark.parametrize("lagged", [False, True])
def test_crsps_delisting_return_is_found(tmp_path, last, expected, lagged):
    (tmp_path / "msf.csv").write_text(
        "PERMNO,date,DLRET,RET,SIZE\n1,20210129,,0.01,1\n2,20210129,,0.02,1\n1,20210226,,-0.01,1\n"
        f"2,20210226,S,-0.02,1\n1,20210331,,0,1\n2,20210331,-0.8,{last},1\n1,20210430,,0.1,1\n"
    )
    settings = {"kind": "returns", "asset": "PERMNO", "value": "RET", "lagged": lagged}
    panel = read_panel(tmp_path / "msf.csv", **settings)
    assert list(panel.characteristic_names) == ["SIZE"]
    assert_allclose(earned(panel, "2021-03"), [expected, 0.1])
    assert not read_panel(tmp_path / "msf.csv", **settings, ignore=["dlret"])._market.delisted.any()


@pytest.mark.parametrize("kind", ["prices", "returns", "forward_returns"])
@pytest.mark.parametrize("resumes", ["2020-04-15", "2020-05-15"])
@pytest.mark.parametrize("flagged", [False, True])
def test_an_asset_halted_at_a_periods_end_is_neither_bought_nor_lost(kind, resumes, flagged):
    days = pd.bdate_range("2020-01-01", "2020-06-30")
    prices = pd.DataFrame({"A": np.where(days < resumes, 100.0, 200), "B": 50.0}, days)
    table = long(prices)
    table["open"] = (table["id"] == "B") | ~table["date"].between("2020-03-05", resumes, "left")
    table = table if flagged else table[table.pop("open")]
    if kind != "prices":
        table["r"] = table.groupby("id")["r"].pct_change().fillna(0)
    if kind == "forward_returns":
        table["r"] = table.groupby("id")["r"].shift(-1)
    settings = LONG | {"kind": kind, "tradable": "open" if flagged else None, "trust": ["units"]}
    panel = read_panel(table, **settings, frequency="monthly")
    assert list(panel.until("2020-03").listed) == ["B"]
    assert np.prod(1 + earned(panel, "2020-04")) == pytest.approx(1)
    assert np.prod(1 + earned(panel, "2020-03")) == pytest.approx(1.5)


def test_a_holiday_on_a_periods_last_day_is_no_halt():
    prices = pd.DataFrame({"A": 100.0, "B": 50.0}, pd.bdate_range("2020-01-01", "2020-04-30"))
    prices.loc["2020-03-31", "A"] = np.nan
    panel = read_panel(prices, kind="prices", frequency="monthly")
    assert list(panel.until("2020-03").listed) == ["A", "B"]
    days = pd.date_range("2021-04-01", "2021-06-30")
    beside = pd.DataFrame({"A": np.where(days.day_of_week < 5, 9, np.nan), "COIN": 5.0}, days)
    beside.loc["2021-05-31", "A"] = np.nan
    assert "A" in read_panel(beside, kind="prices", frequency="monthly").until("2021-05").listed


def test_lagged_rows_do_not_tell_who_will_be_halted():
    table = long(pd.DataFrame(0.01, MONTHS, ["A", "B"]), size=np.arange(8.0)).drop(index=2)
    panel = read_panel(table, **LONG, lagged=True)
    assert panel.until("2021-02").column("size").to_dict() == {"A": 1, "B": 6}
    assert list(panel.until("2021-03").listed) == ["B"]


@pytest.mark.parametrize(
    "text",
    [
        "asset,start,end\nA000,,2000-02-29\nA000,2000-05-01,\nA001,2000-03-15,9999-12-31\nZ,,\n",
        "Members\nticker;start_date;end_date\nA000;19990101;20000315\nA000;20000531;\n"
        "A001;20000301;\n",
    ],
)
def test_members_come_and_go(tmp_path, text):
    (tmp_path / "members.csv").write_text(text)
    panel = returns_panel(returns_table(3, 5), members=tmp_path / "members.csv")
    seen = ["".join(name[-1] for name in panel.until(date).assets) for date in panel.dates]
    assert seen == ["0", "0", "1", "1", "01"]
    assert len(panel.listed) == 3


@pytest.mark.parametrize(
    ("start", "end", "date_format"),
    [("25262", "", None), ("28021969", "29991231", "%d%m%Y")],
)
def test_a_first_day_that_begins_like_a_distant_year_is_no_blank(start, end, date_format):
    members = pd.DataFrame({"asset": ["A000", "A001"], "start": ["", start], "end": end})
    table = returns_table(2, 3).set_axis(month_ends(3, "1969-01-31"))
    panel = returns_panel(table, members={"path": members, "date_format": date_format})
    assert [len(panel.until(date).assets) for date in table.index] == [1, 2, 2]


@pytest.mark.parametrize(
    ("row", "message"),
    [(("Z", "2000", None), "same identifiers"), (("A000", "2001-05", "2000-05"), "before it")],
)
def test_faulty_members_are_refused(row, message):
    with pytest.raises(InputError, match=f"members: .*{message}"):
        returns_panel(members=pd.DataFrame([row], columns=["asset", "start", "end"]))


def test_exits_without_a_blank_forward_return_are_recorded():
    table = long(pd.DataFrame(0.01, MONTHS, ["A", "B"]))[:-2]
    settings = LONG | {"kind": "forward_returns"}
    (repair,) = read_panel(table, **settings)._market.repairs
    assert ("last return is unknown" in repair.message, repair.times) == (True, 1)
    table.loc[5, "r"] = np.nan
    assert not read_panel(table, **settings)._market.repairs


@pytest.mark.parametrize(
    "prices",
    [
        [400, 404, 400, 40_000, 400, 400],
        [400, 404, 400, 4, 4.1, 400],
        [400, 404, 400, 4_000, np.nan, 400],
        [4, 4.04, 4, 400, 404, 400],
    ],
)
def test_a_price_in_another_unit_is_refused(prices):
    table = pd.DataFrame({"A": prices, "B": 200.0}, month_ends(6, "2020-01-31"))
    with pytest.raises(InputError, match=r"'A' is multiplied by .* on 2020-04-30"):
        read_panel(table, kind="prices")
    with pytest.raises(InputError, match=r"benchmark: .*2020-04-30"):
        read_panel(table[["B"]], kind="prices", benchmark={"path": table["A"], "kind": "prices"})
    assert len(read_panel(table, kind="prices", trust=["units"]).dates) == 5


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_a_delisting_within_a_compounded_period(kind):
    days = pd.bdate_range("2020-01-01", "2020-04-30")
    prices = pd.DataFrame({"A": np.where(days < "2020-03-05", 100.0, 50), "B": 50.0}, days)
    table = long(prices if kind == "prices" else prices.pct_change().fillna(0))
    table = table[(table["id"] == "B") | (table["date"] <= "2020-03-10")]
    table["last"] = np.where((table["id"] == "A") & (table["date"] == "2020-03-10"), -0.6, np.nan)
    settings = LONG | {"kind": kind, "delisting": "last", "trust": ["units"]}
    assert_allclose(
        earned(read_panel(table, **settings, frequency="monthly"), "2020-03"), [-0.4, 0]
    )


@settings(max_examples=12)
@given(
    seed=st.integers(0, 999),
    kind=st.sampled_from(["prices", "returns", "forward_returns"]),
    frequency=st.sampled_from(["weekly", "monthly"]),
)
def test_compounding_loses_no_move_across_random_halts(seed, kind, frequency):
    rng, days = np.random.default_rng(seed), pd.bdate_range("2020-01-01", "2020-07-31")
    prices = pd.DataFrame(np.exp(rng.normal(0, 0.02, (len(days), 4)).cumsum(axis=0)) * 50, days)
    prices.iloc[:25], inner = 50.0, prices.iloc[25:-1].index
    for name in prices.columns[1:]:
        start, length = rng.integers(len(inner)), rng.integers(1, 50)
        prices.loc[inner[start : start + length], name] = np.nan
        prices.loc[inner[rng.random(len(inner)) < 0.1], name] = np.nan
    table = long(prices).dropna()
    if kind != "prices":
        moves = table.groupby("id")["r"].pct_change().fillna(0)
        table["r"] = moves if kind == "returns" else moves.groupby(table["id"]).shift(-1)
    panel = read_panel(table, **LONG | {"kind": kind}, frequency=frequency)
    assert_allclose(np.nanprod(1 + panel._market.payoffs, axis=0), prices.iloc[-1] / 50)
