"""A second file and covariates give what was known on each real day, and nothing later."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from factorsieve import InputError
from factorsieve_adapters import read_panel
from markets import month_ends, returns_panel, returns_table

MONTHS = month_ends(12, "2021-01-31")
FIRSTS = pd.date_range("2021-01", periods=12, freq="MS")
BOOKS = pd.DataFrame({"date": MONTHS, "id": "A", "month": np.arange(1.0, 13)})


def seen(panel, *dates, column="month", asset="A"):
    return [panel.until(date).column(column)[asset] for date in dates]


@pytest.mark.parametrize(
    ("dates", "settings", "month"),
    [
        (MONTHS, {}, 7),
        (pd.date_range("2021-01", periods=12, freq="BME"), {}, 7),
        (MONTHS.strftime("%Y%m"), {}, 7),
        (FIRSTS + pd.Timedelta(days=14), {}, 6),
        (FIRSTS + pd.Timedelta(days=27), {}, 6),
        (FIRSTS + pd.Timedelta(days=14), {"dated_by": "period"}, 7),
        (FIRSTS, {}, 6),
        (FIRSTS, {"dated_by": "period"}, 7),
        (FIRSTS, {"kind": "returns"}, 7),
        (FIRSTS + pd.Timedelta(days=14), {"kind": "forward_returns"}, 6),
    ],
)
def test_a_row_meets_what_was_known_on_its_own_day(dates, settings, month):
    settings = {"kind": "prices", "trust": ["units"]} | settings
    panel = read_panel(
        pd.DataFrame({"when": dates, "A": 0.01}),
        characteristics_file={"path": BOOKS, "asset": "id"},
        covariates=BOOKS,
        **settings,
    )
    assert (
        seen(panel, "2021-07") == [month] == [panel.until("2021-07").covariates["month"].iloc[-1]]
    )


def test_an_announcement_after_the_last_close_waits():
    news = pd.DataFrame({"date": ["2021-03-10", "2021-07-31"], "id": "A", "month": [3, 7]})
    days = pd.DataFrame({"A": 0.01}, pd.bdate_range("2021-01", "2021-12-31"))
    file = {"path": news, "asset": "id"}
    panel = returns_panel(days, frequency="monthly", characteristics_file=file)
    assert seen(panel, "2021-07", "2021-08") == [3, 7]


@pytest.mark.parametrize("rule", ["ME", "QE"])
def test_lagged_moves_only_the_table_that_says_it(rule):
    main = pd.DataFrame({"date": MONTHS, "id": "A", "r": 0.01, "own": np.arange(1.0, 13)})
    books = BOOKS[BOOKS["date"].isin(pd.date_range("2021", "2022", freq=rule))]
    for lagged, month in ((False, 5 if rule == "ME" else 3), (True, 6)):
        file = {"path": books, "lagged": lagged}
        panel = read_panel(
            main, kind="returns", asset="id", value="r", lagged=True, characteristics_file=file
        )
        assert seen(panel, "2021-05") == [month]
        assert seen(panel, "2021-05", column="own") == [6]
        assert seen(panel, "2021-04") < [6]


def accounts():
    ends = [20191231, 20200331, 20200630, 20200930, 20201231, 20210331]
    announced = [20200320, 20200425, 20200820, 20201026, 20210427, 20210427]
    return pd.DataFrame({"id": "A", "end_date": ends, "ann_date": announced, "roe": range(10, 16)})


def test_accounts_hold_until_the_next_announcement_or_their_age():
    table = pd.DataFrame({"A": 0.01}, month_ends(40, "2020-01-31"))
    unannounced = pd.DataFrame({"id": "A", "end_date": [20210630], "roe": 99})
    file = {"path": pd.concat([unannounced, accounts()[::-1]]), "asset": "id", "date": "ann_date"}
    panel = returns_panel(table, characteristics_file=file)
    assert list(panel.characteristic_names) == ["roe"]
    dates = "2020-02", "2020-07", "2021-03", "2021-04", "2022-10", "2022-11"
    assert_array_equal(seen(panel, *dates, column="roe"), [np.nan, 11, 13, 15, 15, np.nan])


@pytest.mark.parametrize(
    ("end", "later"), [("end_date", "ann_date"), ("datadate", "rdq"), ("d", "e")]
)
def test_a_fiscal_date_beside_a_later_one_is_refused(end, later):
    table = pd.DataFrame({"A": 0.01}, month_ends(20, "2020-01-31"))
    books = accounts().rename(columns={"end_date": end, "ann_date": later})
    file = {"path": books, "asset": "id", "date": end}
    with pytest.raises(InputError, match=f"date = '{later}'"):
        returns_panel(table, characteristics_file=file)
    with pytest.raises(InputError, match=f"date = '{later}'"):
        returns_panel(table, covariates={"path": books, "date": end})
    assert seen(
        returns_panel(table, characteristics_file=file, lag=4), "2020-07", column="roe"
    ) == [11]


def test_monthly_characteristics_are_stored_once_beside_daily_returns():
    rng, days = np.random.default_rng(0), pd.bdate_range("2021", "2021-12-31")
    daily = pd.DataFrame(rng.normal(0, 0.01, (len(days), 200)), days).add_prefix("S")
    index = pd.MultiIndex.from_product([MONTHS, daily.columns], names=["date", "id"])
    books = pd.DataFrame(rng.random((len(index), 200), np.float32), index).add_prefix("c")
    settings = {"characteristics_file": {"path": books, "asset": "id"}, "lag": {"c1": 1}}
    tracemalloc.start()
    panel = returns_panel(daily, **settings, derive=["reversal"], trust=["timing"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < daily.size * 200 * 4 / 2
    # 31 July is a Saturday, so its figures are there at Friday's close.
    past = panel.until("2021-07-30")
    found = past.section.characteristics
    assert_array_equal(found["c0"], books.loc["2021-07-31", "c0"][found.index])
    assert_array_equal(found["c1"], books.loc["2021-06-30", "c1"][found.index])
    assert books.loc["2021-08-31", "c0"].to_numpy()[:1].tobytes() not in pickle.dumps(past)


def test_covariates_of_any_frequency_are_lagged_in_the_panels_periods():
    series = {
        "daily": pd.Series(days := pd.date_range("1999-10", "2000-12-31"), days).dt.day_of_year,
        "monthly": pd.Series(range(1, 12), month_ends(11, "2000-02-29")),
        "quarterly": pd.Series([1, 2, 3], pd.date_range("2000", periods=3, freq="QS")),
    }
    table = pd.concat(series, axis=1, sort=True)
    panel = returns_panel(
        returns_table(2, 8), covariates={"path": table, "lag": {"daily": 1, "monthly": 2}}
    )
    expected = {
        "daily": [365, 31, 60, 91, 121, 152, 182, 213],
        "monthly": [np.nan, np.nan, np.nan, 1, 2, 3, 4, 5],
        "quarterly": [np.nan, np.nan, 1, 1, 1, 2, 2, 2],
    }
    assert_array_equal(panel.covariates, pd.DataFrame(expected))
    assert list(panel.until("2000-05", window=2).covariates.index.month) == [4, 5]
    assert returns_panel().covariates.shape == (60, 0)


def test_a_revised_covariate_changes_the_digests_from_its_date_on():
    figures = pd.DataFrame({"x": 1.0}, month_ends(60))
    revised = figures.mask(figures.index.to_frame()["date"] == "2002-06-30", 2.0)
    one, other = (
        returns_panel(covariates={"path": each, "lag": 1})._market.digests
        for each in (figures, revised)
    )
    assert [a == b for a, b in zip(one, other, strict=True)] == [True] * 30 + [False] * 30


def test_news_after_the_close_counts_from_the_next_day():
    times = ["2021-03-02 08:30", "2021-03-04 16:05", "2021-03-09 12:00"]
    news = pd.DataFrame({"date": times, "id": "A", "month": [1, 2, 3]})
    days = pd.DataFrame({"A": 0.01}, pd.bdate_range("2021-03-01", periods=9))
    panel = returns_panel(days, characteristics_file={"path": news, "asset": "id"})
    assert seen(panel, "2021-03-02", "2021-03-04", "2021-03-05", "2021-03-09") == [1, 1, 2, 3]
