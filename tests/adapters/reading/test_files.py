"""Files as vendors and spreadsheets write them."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from factorsieve import InputError
from factorsieve_adapters import read_panel
from factorsieve_adapters.cli import main
from factorsieve_adapters.reading import inspect_data
from markets import month_ends, returns_table, stock_panel, stock_table

EXPECTED = pd.DataFrame({"X": [0.25, -0.2, 0.1], "Y": [0.04, np.nan, np.nan]})
MONTHS = ["2019-08-31", "2019-09-30", "2019-10-31"]
VENDORS = {
    "codes and trading days": (
        "PERMNO,date,TICKER,PRC,RET\n17,20190830,NA,10,0.25\n17,20190930,NA,-8,-0.2\n"
        "17,20191031,NA,8.8,0.1\n5,20190830,Y,26,0.04\n5,20190930,Y,,C\n5,20191031,Y,3,-66.0\n",
        'kind = "returns"\nasset = "permno"\nvalue = "ret"',
        ["17", "5"],
    ),
    "forward returns": (
        "id,eom,me,ret_exc_lead1m\n1,2019-07-31,NA,0.25\n1,2019-08-31,5,-0.2\n1,2019-09-30,6,0.1\n"
        "2,2019-07-31,7,0.04\n2,2019-08-31,8,NA\n",
        'kind = "forward_returns"\ndate = "eom"\nasset = "id"\nvalue = "ret_exc_lead1m"',
        ["1", "2"],
    ),
    "fields by ticker": (
        "Price,Volume,Volume,Close,Close\nTicker,NA,7203,NA,7203\nDate,,,,\n2019-07-01,5,6,8,25\n"
        "2019-08-01,5,6,10,26\n2019-09-01,5,,8,\n2019-10-01,5,6,8.8,30\n",
        'kind = "prices"',
        ["NA", "7203"],
    ),
    "a terminal's export": (
        "\ufeffIndex levels\nAs of,10/31/19\n\nDay,Z LN,=1+1\n10/31/19,8.8,30\n"
        "9/30/19,8,#N/A N/A\n8/30/19,10,26\n7/31/19,8,25\n,,\nSource: a vendor\n",
        'kind = "prices"',
        ["Z LN", "'=1+1"],
    ),
    "a European spreadsheet": (
        "Tag;Käse AG;Øl A/S\r\n31.08.2019;25,0 %;4,0 %\r\n30.09.2019;-20,0 %;\r\n"
        "31.10.2019;10,0 %;\r\n",
        'kind = "returns"',
        ["Käse AG", "Øl A/S"],
    ),
    "the French library": (
        "This file was created using the 201910 CRSP database.\nIt has made-up, small tables.\n\n"
        "  Equal Weighted -- Monthly\n,Aa ,Bb\n201908, 1.00, 2.00\n201909, 1.00, 2.00\n\n\n"
        "  Value Weighted -- Monthly\n,Aa,Bb\n201908, 25.00, 4.00\n201909, -20.00, -99.99\n"
        "201910, 10.00, -999\n\n Annual\n,Aa,Bb\n  2018, 3.00, 4.00\n\nCopyright 2019\n",
        'kind = "returns"\ntable = "value weighted"',
        ["Aa", "Bb"],
    ),
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_vendors_files_through_the_command_line(vendor, tmp_path, capsys):
    text, settings, names = VENDORS[vendor]
    (tmp_path / "data.csv").write_bytes(text.encode())
    (tmp_path / "run.toml").write_text(f'[data]\npath = "data.csv"\n{settings}')
    assert main(["inspect", str(tmp_path / "run.toml"), "--returns", str(tmp_path / "r.csv")]) == 0
    assert (tmp_path / "r.csv").read_text("utf-8").splitlines()[0] == ",".join(["date", *names])
    written = pd.read_csv(tmp_path / "r.csv", index_col=0)
    assert list(written.index) == MONTHS
    assert_allclose(written, EXPECTED)
    assert "monthly, 12 periods a year" in capsys.readouterr().out


def test_each_repair_is_recorded(tmp_path):
    (tmp_path / "a.csv").write_text(VENDORS["codes and trading days"][0])
    panel = read_panel(tmp_path / "a.csv", kind="returns", asset="PERMNO", value="RET")
    letters, numbers = panel._market.repairs
    assert ("such as C" in letters.message, letters.times) == (True, 1)
    assert ("such as -66" in numbers.message, numbers.times) == (True, 1)
    assert panel.column("TICKER")["17"] == "NA"


def test_a_french_zip_gives_its_first_table_and_lists_the_others(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a_CSV.zip", "w") as archive:
        archive.writestr("a.csv", VENDORS["the French library"][0])
    for percent in (None, True):
        assert_allclose(
            read_panel(path, kind="returns", percent=percent).returns, [[0.01, 0.02]] * 2
        )
    with pytest.raises(InputError, match=r"fits 2 .*2: 'Value Weighted -- Monthly'; 3: 'Annual'"):
        read_panel(path, kind="returns", table="Monthly")


SPELLINGS = [
    *("%Y-%m-%d", "%Y%m%d", "%Y%m", "%Y-%m", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d"),
    *("%d-%b-%y", "%B %d, %Y", "%b %Y", "%d%b%Y", "%Ym%m", "%Y-%m-%dT23:00:00-05:00", "%y-%m-%d"),
]


@given(
    seed=st.integers(0, 99),
    spelling=st.sampled_from(SPELLINGS),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    names=st.lists(
        st.sampled_from(["NA", "007", "null", "a,b", "É;x", "1e3", 'say "x"', "1999"]),
        min_size=1,
        max_size=4,
        unique=True,
    ),
    flags=st.sets(st.sampled_from(["long", "percent", "title", "blank", "upper", "gz", "shuffle"])),
)
def test_a_panel_written_in_any_form_reads_back(
    tmp_path_factory, seed, spelling, separator, decimal, names, flags
):
    truth = returns_table(len(names), 14, seed).round(4).set_axis(names, axis=1)
    truth.iloc[3, 1:] = np.nan
    form = "{:.2%}" if "percent" in flags else "{:.4f}"
    table = truth.map(lambda r: form.format(r).replace(".", decimal), na_action="ignore")
    table = table.set_axis(truth.index.strftime(spelling)).rename_axis("date").reset_index()
    settings = {}
    if "long" in flags:
        table = table.melt("date", var_name="id", value_name="ret")[["id", "date", "ret"]]
        table = table.rename(columns=str.upper) if "upper" in flags else table
        settings = {"asset": "id", "value": "ret"}
    table = table.sample(frac=1, random_state=seed) if "shuffle" in flags else table
    lines = table.to_csv(index=False, sep=separator).splitlines()
    if "blank" in flags:
        lines[4:4] = ["", separator * (table.shape[1] - 1)]
    if "title" in flags:
        lines[:0] = ["Monthly returns, final", ""]
    content = "\r\n".join(lines).encode()
    path = tmp_path_factory.mktemp("form") / ("a.csv.gz" if "gz" in flags else "a.csv")
    path.write_bytes(gzip.compress(content) if "gz" in flags else content)
    found = inspect_data(path, kind="returns", **settings).returns
    assert list(found.index) == list(truth.index)
    assert sorted(found.columns) == sorted(names)
    assert_allclose(found[names], truth, atol=1e-12)


def test_every_container_gives_the_same_panel(tmp_path):
    table = stock_table(8, 6, 2).round({"next_return": 6})
    table.set_index(["date", "asset"]).to_parquet(tmp_path / "indexed.parquet")
    table.to_feather(tmp_path / "a.feather")
    table.to_csv(tmp_path / "a.tsv.xz", sep="\t", index=False)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        table.to_excel(book, sheet_name="Stocks", index=False, startrow=2, startcol=1)
        book.sheets["Stocks"]["A1"] = "A title"
    frame = pl.from_pandas(table)
    sources = [*tmp_path.iterdir(), frame, frame.lazy(), table.set_index(["asset", "date"])]
    for source in sources:
        assert stock_panel(source)._market.fingerprint() == stock_panel(table)._market.fingerprint()


def test_fields_by_asset_in_a_frame_and_in_a_named_sheet(tmp_path):
    prices = (1 + returns_table(2, 5)).cumprod()
    quotes = pd.concat({"Adj Close": prices, "Close": prices + 1}, axis=1)
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="Notes")
        quotes.to_excel(book, sheet_name="Quotes")
    quotes.to_parquet(tmp_path / "a.parquet")
    expected = returns_table(2, 5)[1:]
    assert_allclose(read_panel(tmp_path / "a.parquet", kind="prices").returns, expected)
    assert_allclose(read_panel(quotes, kind="prices").returns, expected)
    assert_allclose(read_panel(quotes.swaplevel(axis=1), kind="prices").returns, expected)
    assert_allclose(read_panel(path, kind="prices", table="quotes").returns, expected)
    assert not np.allclose(read_panel(quotes, kind="prices", value="close").returns, expected)


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (
            b"d,A\n01/01/2021,10\n01/02/2021,11",
            "ambiguous.*'%d/%m/%Y'",
            {"date_format": "%d/%m/%Y"},
        ),
        (b'd,A\n202101,"1,000"\n202102,"1,100"', "ambiguous.*decimal", {"decimal": "."}),
        (b"d,\xc9\n202101,10\n202102,11", "encoding = ", {"encoding": "cp1252"}),
        (b"d:A\n202101:10\n202102:11", "set 'separator'", {"separator": ":"}),
        (b"d,A\n31012021,10\n28022021,11", "date_format", {"date_format": "%d%m%Y"}),
    ],
)
def test_an_ambiguity_names_the_setting_that_settles_it(tmp_path, content, message, remedy):
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_panel(path, kind="prices")
    returns = read_panel(path, kind="prices", **remedy).returns
    assert (list(returns.index), returns.iloc[0, 0]) == (
        [pd.Timestamp("2021-02-28")],
        pytest.approx(0.1),
    )


@pytest.mark.parametrize(
    ("dates", "last"),
    [
        (pd.date_range("2020-01", periods=14, freq="MS").strftime("%d/%m/%Y"), "2021-02-28"),
        (pd.date_range("2020-01", periods=14, freq="MS").strftime("%m/%d/%Y"), "2021-02-28"),
        (month_ends(30, "1967-01").strftime("%m/%d/%y"), "1969-06-30"),
        (["2020Q4", "2021 Q1", "Q2 2021"], "2021-06-30"),
        (["44227", "44255"], "2021-02-28"),
    ],
)
def test_dates_that_their_neighbours_decide(dates, last):
    panel = read_panel(pd.DataFrame({"when": dates, "A": 0.01}), kind="returns")
    assert (panel.date, len(panel.dates)) == (pd.Timestamp(last), len(dates))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "d,A\n", "no rows"),
        ("a.csv", "202101,0.1\n202102,0.1", "no header"),
        ("a.csv", "d,A\n202101,1%\n202102,0.01", "percent sign"),
        ("a.csv", "d,A\n202101,0.1\n202102,0,1", "more fields"),
        ("a.csv", "d,A\nsoon,0.1\n202102,0.1\n202103,0.1", "soon"),
        ("a.csv", "d,High,Low,Close\n202101,2,1,1\n202102,2,1,2", "one asset's quotes"),
        *(
            (f"a.{suffix}", "not what it claims", "cannot be read")
            for suffix in ("csv.gz", "zip", "xz", "parquet", "xlsx", "feather")
        ),
    ],
)
def test_a_faulty_file_gets_one_message(tmp_path, capsys, name, content, message):
    (tmp_path / name).write_text(content)
    (tmp_path / "run.toml").write_text(f'[data]\npath = "{name}"\nkind = "returns"')
    assert main(["inspect", str(tmp_path / "run.toml")]) == 2
    error = capsys.readouterr().err
    assert name in error
    assert message in error


def test_inspect_tells_what_was_read():
    table = returns_table(3, 6).rename_axis(columns="id")
    table.iloc[2, 0] = table.iloc[0, 1] = table.iloc[5, 2] = np.nan
    table.iloc[3, 1] = 0.9
    table = table.melt(value_name="ret", ignore_index=False).dropna().reset_index()
    table = table.assign(size=1.0, sector="x", junk=2)
    text = str(inspect_data(table, kind="returns", asset="id", value="ret", ignore=["junk"]))
    facts = {line[:20].strip(): line[20:] for line in text.splitlines()}
    assert facts["gaps"] == "1 missing within an asset's life; most in A000 (1)"
    assert facts["entries and exits"] == "1 enter after the start, 1 exit before the end"
    assert facts["assets per period"].startswith("least 2 (2000-01-31)")
    assert facts["highest returns"] == "+90.0%  2000-04-30  A001"
    roles = [facts[key] for key in ("characteristics", "attributes", "columns ignored")]
    assert roles == ["size", "sector", "junk"]


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
@pytest.mark.parametrize(
    "settings", [{}, {"value": "close"}, {"asset": "ticker", "value": "Close"}]
)
def test_a_folder_with_a_file_for_each_ticker(tmp_path, suffix, settings):
    for name, close in {"BRK.B": [10, 11, 12.1], "NA": [50, 45, 45]}.items():
        quotes = pd.DataFrame({"Date": month_ends(3), "Close": close, "Volume": "1.20M"})
        getattr(quotes, "to_" + suffix.split(".")[0])(tmp_path / f"{name}.{suffix}", index=False)
    (tmp_path / "FAILED.csv").write_text("Date,Close,Volume\n")
    (tmp_path / "README.txt").write_text("Downloaded in March.")
    panel = read_panel(tmp_path, kind="prices", **settings)
    assert_allclose(panel.returns[["BRK.B", "NA"]], [[0.1, -0.1], [0.1, 0]])
    assert panel.column("Volume").tolist() == [1.2e6, 1.2e6]


def test_a_folder_with_a_file_for_each_year(tmp_path):
    table = returns_table(3, 24).round(6)
    for year in ("2000", "2001"):
        table.loc[year].to_csv(tmp_path / f"{year}.csv")
    assert_allclose(read_panel(tmp_path, kind="returns").returns, table)


def test_a_download_with_a_failed_ticker_and_as_a_benchmark(tmp_path):
    columns = {
        ("Adj Close", "BAD"): np.nan,
        ("Close", "A"): [10, 11, 12.1],
        ("Close", "BAD"): np.nan,
    }
    quotes = pd.DataFrame(columns, month_ends(3)).rename_axis(columns=["Price", "Ticker"])
    quotes.to_csv(tmp_path / "all.csv")
    index = pd.concat({"Close": quotes["Close"][["A"]], "High": quotes["Close"][["A"]] + 1}, axis=1)
    index.to_csv(tmp_path / "index.csv")
    for column in ("Close", "A", None):
        benchmark = {"path": tmp_path / "index.csv", "kind": "prices", "column": column}
        panel = read_panel(tmp_path / "all.csv", kind="prices", benchmark=benchmark)
        assert_allclose([panel.returns["A"], panel._market.benchmark[1:]], 0.1)


def test_sheets_of_notes_are_passed_over(tmp_path):
    notes = pd.DataFrame({"item": ["source", "as of", "unit"], "text": ["us", "2021-01-31", "%"]})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="Cover")
        notes.to_excel(book, sheet_name="Notes", index=False)
        returns_table(2, 5).to_excel(book, sheet_name="Data")
    assert_allclose(read_panel(tmp_path / "a.xlsx", kind="returns").returns, returns_table(2, 5))


@pytest.mark.parametrize("target", ["in/a.csv", "in/new.csv", "rf.csv", "run.toml", "link.csv"])
def test_inspect_overwrites_none_of_its_inputs(tmp_path, target):
    (tmp_path / "in").mkdir()
    returns_table(2, 5).to_csv(tmp_path / "in" / "a.csv")
    pd.Series(0.001, month_ends(5)).to_csv(tmp_path / "rf.csv", header=["RF"])
    (tmp_path / "link.csv").hardlink_to(tmp_path / "rf.csv")
    (tmp_path / "run.toml").write_text(
        'data = { path = "in", kind = "returns", risk_free = "rf.csv" }'
    )
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert main(["inspect", str(tmp_path / "run.toml"), "--returns", str(tmp_path / target)]) == 2
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_inspect_prints_escape_codes_as_text():
    text = str(inspect_data(returns_table(1, 3).set_axis(["\x1b[2JA"], axis=1), kind="returns"))
    assert "\x1b" not in text
    assert r"\x1b[2JA" in text


@pytest.mark.parametrize("units", [",,USD", "yyyy-mm-dd,ticker,USD"])
def test_a_row_of_units_under_a_long_tables_header_is_passed_over(units, tmp_path):
    rows = [f"2020-0{m}-28,{a},{10 * m}" for m in (1, 2, 3) for a in "AB"]
    (path := tmp_path / "prices.csv").write_text("\n".join(["date,id,close", units, *rows]))
    panel = read_panel(path, kind="prices", asset="id")
    assert panel.returns["A"].tolist() == [1, 0.5]
