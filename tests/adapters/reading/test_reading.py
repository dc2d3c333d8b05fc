import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from factorsieve import InputError
from factorsieve_adapters import read_panel
from markets import month_ends, returns_table, stock_panel, stock_table

LONG = {"kind": "returns", "asset": "id", "value": "ret"}


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return read_panel(tmp_path / "data.csv", **options)

    return read_text


def test_files_and_frames_give_the_same_panel(tmp_path):
    table = stock_table().round({"next_return": 10})  # pandas 2 misreads a 17th digit
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_csv(tmp_path / "numbered.csv")
    table.to_parquet(tmp_path / "a.parquet")
    sources = [*tmp_path.iterdir(), table.set_index(["date", "asset"]), table[::-1]]
    prints = {stock_panel(source, date="date")._market.fingerprint() for source in sources}
    assert prints == {stock_panel(table)._market.fingerprint()}


def test_the_three_kinds_agree():
    table = returns_table(assets=3, periods=10)
    prices = pd.concat([table[:1].shift(-1, "ME") * 0, table]).add(1).cumprod()
    expected = read_panel(table, kind="returns").returns
    assert_frame_equal(read_panel(prices, kind="prices").returns, expected)
    assert_frame_equal(read_panel(table.shift(-1, "ME"), kind="forward_returns").returns, expected)
    assert_frame_equal(read_panel(table * 100, kind="returns", percent=True).returns, expected)


def test_a_wide_forward_return_does_not_list_its_asset_early():
    table = pd.DataFrame({"A": [0.1, 0.1, 0.1], "B": [np.nan, 0.2, 0.2]}, month_ends(3))
    assert list(read_panel(table, kind="forward_returns").until("2000-02").assets) == ["A"]


def test_identifiers_stay_as_typed(read):
    rows = [f"2021-0{m}-28,{name},0.1,7" for m in (1, 2) for name in ("NA", "NULL", "007")]
    panel = read(
        "\n".join(["date,id,ret,size", *rows]).replace("02-28,NA,0.1", "02-28,NA,"), **LONG
    )
    assert list(panel.until("2021-01").assets) == ["007", "NA", "NULL"]
    assert panel.returns_of(pd.Index(["NA"]))["NA"].isna().tolist() == [False, True]
    assert list(read("date,NA,NULL\n202101,0,0\n202102,0,0", kind="returns").assets) == [
        "NA",
        "NULL",
    ]


def test_an_accent_is_the_same_in_either_of_its_forms(read):
    panel = read("date,id,ret\n202101,Nestl\u00e9,0.1\n202102,Nestle\u0301,0.1", **LONG)
    assert panel.returns.to_dict("list") == {"Nestl\u00e9": [0.1, 0.1]}


def test_series_align_by_period(read):
    rate = pd.Series([0.001, 0.002], pd.to_datetime(["2021-01-01", "2021-02-01"]))
    panel = read("date,A\n2021-01-31,0.02\n2021-02-28,0.03", kind="returns", risk_free=rate)
    assert panel.returns["A"].tolist() == pytest.approx([0.019, 0.028])


@pytest.mark.parametrize(
    ("dates", "per_year"),
    [
        (pd.to_datetime(["2021-03-31", "2021-04-30", "2021-05-28", "2021-06-30"]), 12),
        (pd.bdate_range("2021-01-01", periods=30), 252),
        (pd.date_range("2021-01-01", periods=30, tz="Asia/Tokyo"), 365),
        (pd.date_range("2021-01-01", periods=9, freq="W-FRI"), 52),
        (pd.period_range("2021", periods=9, freq="Q"), 4),
    ],
)
def test_the_frequency_is_inferred(dates, per_year):
    panel = read_panel(pd.DataFrame({"A": 0.01}, dates), kind="returns")
    assert (panel.frequency.per_year, len(panel.dates)) == (per_year, len(dates))


def test_columns_that_are_not_characteristics_stay_as_attributes():
    table = stock_table().assign(sector="banks")
    assert list(stock_panel(table).characteristic_names) == ["c1", "c2", "c3", "c4"]
    past = stock_panel(table, characteristics=["c2"]).until("2001")
    assert list(past.section.columns) == ["c2", "constant"]
    assert set(past.column("sector")) == {"banks"}
    assert past.column("c1").tolist() == table.loc[table["date"] == past.date, "c1"].tolist()


HEAD = "date,id,ret\n2021-01-31,A,0.1\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEAD, {"value": "rets"}, "value: there is no column 'rets'. Did you mean 'ret'"),
        (HEAD, {"kind": "return"}, "kind"),
        (HEAD + "2021-02-28,A,0\n2021-02-26,A,0", {}, "'A' has more than one row.*2021-02-26"),
        (HEAD + "2021-02-28,A,-3", {}, "worse than a total loss.*percent"),
        (HEAD + "2021-02-28,A,oops", {}, "'ret' must hold numbers, but has 'oops'"),
        (HEAD + "2021-02-28,,0", {}, "'id' is blank"),
        (HEAD + "someday,A,0", {}, "holds 'someday'"),
        (HEAD + "2021-02-28,A,0\n2021-04-30,A,0", {}, "no rows between 2021-02-28 and 2021-04-30"),
        (HEAD + "2021-02-28,A,0", {"kind": "prices"}, "prices must be positive"),
        (HEAD, {"kind": "forward_returns", "characteristics": ["ret"]}, "is the next return"),
        (HEAD + "2021-01-31,B,0", {"asset": None, "value": None}, "name its 'asset'"),
        ("date,id,ret,ret\n2021-01-31,A,0,0", {}, "more than one column called 'ret'"),
        ("", {}, "cannot be read"),
    ],
)
def test_bad_data_names_its_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **LONG | options)


def test_a_spreadsheets_error_is_no_sector(read):
    rows = [
        f"2021-0{m}-28,{name},0.1,{sector}"
        for m in (1, 2)
        for name, sector in ("Ax", ("B", "#N/A"), ("C", "NA"))
    ]
    sectors = read("\n".join(["date,id,ret,sector", *rows]), **LONG).column("sector")
    assert sectors.dropna().to_dict() == {"A": "x", "C": "NA"}
