import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from factorsieve import InputError, Universe
from factorsieve.data.cross_section import scaled_ranks
from factorsieve.data.frequency import FREQUENCIES
from factorsieve_adapters import read_panel
from markets import month_ends, returns_panel, stock_panel, stock_table


def test_a_forward_return_is_unknown_until_it_is_earned():
    table = stock_table()
    past = stock_panel(table).until("2001-06")
    assert past.date == past.dates[-1] == pd.Timestamp("2001-06-30")
    may = table[table["date"] == "2001-05-31"].set_index("asset")["next_return"]
    assert past.returns.iloc[-1].dropna().to_dict() == may[may.index.isin(past.assets)].to_dict()
    assert past.periods[-1].section.date == pd.Timestamp("2001-05-31")
    assert past.until("2030").date == past.date


def test_a_cut_knows_nothing_of_later_assets_or_dates():
    panel = returns_panel({"A": [0.1, 0.2, 0.3], "NEW": [np.nan, np.nan, 0.4]})
    past = pickle.loads(pickle.dumps(panel.until("2000-02")))
    assert list(past.assets) == list(past.listed) == ["A"]
    assert past.returns_of(pd.Index(["NEW", "NEVER"])).isna().all(axis=None)
    assert past.returns["A"].tolist() == [0.1, 0.2]


def test_a_window_rolls():
    past = stock_panel().until("2002-12", window=6)
    assert list(past.dates) == list(month_ends(6, "2002-07-31"))
    assert list(past.managed_returns(0.1).index) == list(past.dates)


def test_editing_what_a_panel_gives_leaves_it_unchanged():
    past = stock_panel().until("2002-12")
    before = past.returns.copy()
    with pytest.raises(ValueError, match="read-only"):
        past.returns.to_numpy()[0, 0] = 9
    with pytest.raises(ValueError, match="read-only"):
        past.section.ranked[0, 0] = 9
    table = past.returns
    table[table.columns[0]] = 9.0
    pd.testing.assert_frame_equal(past.returns, before)


def long_panel(**options):
    table = pd.DataFrame(
        {
            "date": month_ends(3).repeat(3),
            "id": list("ABC") * 3,
            "ret": [0.1, 0.1, np.nan, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1],
            "size": [3, 2, 1, 1, 2, 2, np.nan, 1, 5],
            "price": [9, 9, 9, 9, 9, 9, 9, 9, 4],
        }
    )
    return read_panel(table, kind="returns", asset="id", value="ret", **options)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"largest": 1, "by": "size"}, ["A", "B", "C"]),
        ({"largest": 3, "by": "size"}, ["ABC", "ABC", "BC"]),
        ({"largest": 1, "by": "size", "at_least": {"price": 5}}, ["A", "B", "B"]),
        ({"history": 2}, ["", "AB", "ABC"]),
    ],
)
def test_the_universe_uses_each_dates_own_data(rules, expected):
    panel = long_panel(characteristics=[])
    members = [panel.until(date, universe=Universe(**rules)).assets for date in month_ends(3)]
    assert ["".join(assets) for assets in members] == expected


def test_a_lag_delays_characteristics():
    assert long_panel(lag=1).column("size").tolist() == [1, 2, 2]
    assert len(long_panel(lag=1).periods) == 1
    by_column = long_panel(lag={"size": 2})
    assert by_column.section.characteristics.values.tolist() == [[3, 9], [2, 9], [1, 4]]
    with pytest.raises(InputError, match="future"):
        long_panel(lag=-1)


@given(arrays(float, (7, 3), elements=st.sampled_from([np.nan, -1.5, 0.0, 0.5, 2.0, 3.0])))
def test_scaled_ranks_match_pandas(values):
    table = pd.DataFrame(values)
    expected = (2 * table.rank() / (table.count() + 1) - 1).fillna(0)
    np.testing.assert_allclose(scaled_ranks(values), expected, atol=1e-15)


@pytest.mark.parametrize("copies", [1, 2])
def test_managed_returns_are_a_regression_even_when_collinear(copies):
    table = pd.DataFrame({"date": month_ends(2).repeat(3), "id": list("ABC") * 2})
    table = table.assign(
        r=[0.01, 0.02, 0.06] * 2, **{f"c{i}": [1, 2, 3] * 2 for i in range(copies)}
    )
    panel = read_panel(table, kind="forward_returns", asset="id", value="r").until("2000-02")
    managed = panel.managed_returns(0).iloc[0]
    assert panel.section.ranked @ managed.to_numpy() == pytest.approx([0.005, 0.03, 0.055])
    assert managed["constant"] == pytest.approx(0.03)


def test_a_week_across_new_year_is_in_one_year():
    fridays = pd.date_range("2020-12-18", periods=5, freq="W-FRI")  # the third is 1 January
    for end, start in [(2020, 2021), ("2020-12", "2021-01"), ("2020-12-31", "2021-01-01")]:
        assert FREQUENCIES["weekly"].between(fridays, None, end) == slice(0, 2)
        assert FREQUENCIES["weekly"].between(fridays, start, None) == slice(2, 5)
