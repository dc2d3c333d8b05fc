import csv
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from factorsieve import Ensemble, InputError, Result, backtest, combine, risk_table
from factorsieve_adapters import write_report
from factorsieve_adapters.cli import main
from factorsieve_adapters.report import (
    break_even_costs,
    charts,
    figures,
    next_trades,
    report_files,
)
from factorsieve_adapters.report.evidence import Evidence
from factorsieve_adapters.report.sections import forecasts, performance
from markets import returns_panel, returns_table
from pages import EQUAL, IMAGE, SCRIPT, earning, headings, page

SVG = "{http://www.w3.org/2000/svg}"


def test_growth_drawdowns_and_years_by_hand():
    returns = [0.1, -0.5, *[0.0] * 9, 0.2, 0.5]
    done = earning({"s": returns})
    growth = figures.cumulative_returns(done).data["s"]
    assert growth.iloc[[0, 1, 2, -1]].tolist() == pytest.approx([1, 1.1, 0.55, 0.99])
    assert figures.drawdowns(done).data["s"].iloc[[1, 2, -1]].tolist() == pytest.approx(
        [0, -0.5, -0.1]
    )
    assert figures.yearly_returns(done).data["s"].to_dict() == pytest.approx(
        {2000: -0.45, 2001: 0.8}
    )


def test_a_line_is_drawn_where_its_axis_says():
    drawing = ElementTree.fromstring(figures.drawdowns(earning({"s": [0.1, -0.4, 0.1]})).svg())
    line = drawing.find(f".//{SVG}path[@aria-roledescription='line mark']").get("d")
    lowest = max(float(y) for y in re.findall(r",([\d.]+)", line))
    (label,) = [text for text in drawing.iter(f"{SVG}text") if text.text == "−40%"]
    height = float(re.search(r",([\d.]+)", label.get("transform"))[1])
    assert lowest == pytest.approx(height, abs=4)


def test_figures_match_plain_arithmetic(result):
    net = result.returns
    correlation = figures.correlations(result).data.loc["mix", "benchmark"]
    assert correlation == pytest.approx(np.corrcoef(net["mix"], result.market["benchmark"])[0, 1])
    rows = result.records.query("strategy == '=1+1' and kappa == 2")["return"].to_numpy()
    point = figures.frontier(result, "=1+1").data.loc["fixed κ", "κ = 2"]
    assert point.tolist() == pytest.approx([rows.std(ddof=1) * 12**0.5, rows.mean() * 12])
    forecasts = result.forecasts[result.forecasts["strategy"] == SCRIPT]
    one = forecasts[(forecasts["date"] == result.kappa.index[3]) & (forecasts["factor"] == "f2")]
    uncertainty = figures.uncertainty(result, SCRIPT).data.loc["f2"].iloc[3]
    assert uncertainty == pytest.approx(np.abs(one["quantile"] - one["center"]).mean())
    tail = forecasts[forecasts["level"] == 0.05].dropna()
    below = figures.calibration(result, SCRIPT).data.loc[("historical", 0.05), "outcomes below"]
    assert below == pytest.approx(np.mean(tail["outcome"] < tail["historical"]))
    top = figures.loadings(result, IMAGE, count=20).data.loc["value"]
    assert top["asset"].iloc[0] == result.loadings(IMAGE)["value"].abs().idxmax()
    assert top.set_index("asset")["sector"][[SCRIPT, "=1+1"]].tolist() == [SCRIPT, "=2+2"]


def test_every_figure_is_a_valid_altair_chart(result):
    drawn = [figures.confidence_intervals, figures.cumulative_returns, figures.yearly_returns]
    drawn = [call(result) for call in (*drawn, figures.correlations)]
    drawn += [call(result, SCRIPT) for call in (figures.calibration, figures.loadings)]
    for figure in drawn:
        assert figure.chart().to_dict()["title"] == figure.title


def test_a_name_that_means_something_to_javascript_is_drawn():
    table = pd.DataFrame({"constructor": [0.1], "a.b['c']": [0.2]})
    assert set(table) <= set(ElementTree.fromstring(charts.bars("", table).svg()).itertext())


def test_the_bootstrap_is_not_scored_as_a_prediction(result):
    assert list(forecasts.league(result).index) == [SCRIPT]
    with pytest.raises(InputError, match="no predictive forecasts"):
        figures.calibration(result, "=1+1")


def test_the_interval_is_near_the_textbook_one():
    returns = np.random.default_rng(0).normal(0.01, 0.04, 600)
    estimate, low, high = figures.confidence_intervals(earning({"s": returns})).data.loc["s"]
    sharpe = returns.mean() / returns.std(ddof=1)
    assert estimate == pytest.approx(sharpe * 12**0.5)
    assert (high - low) / 2 == pytest.approx(
        1.96 * (12 * (1 + sharpe**2 / 2) / 600) ** 0.5, rel=0.2
    )


def test_the_verdict_tells_skill_from_luck():
    noise = np.random.default_rng(1).normal(0, 0.02, (4, 120))
    noise -= noise.mean(axis=1, keepdims=True)
    returns = {"good": noise[0] + 0.02, "lucky": noise[1] + 0.001, "bad": noise[2] - 0.02}
    text = page(earning(returns | {"control": noise[3]}, benchmark=noise[3] + 0.06))
    assert "good had the highest net Sharpe ratio" in text
    assert "clearly above zero" in text
    assert "good had a clearly higher net Sharpe ratio than the control (0.00)" in text
    assert "It was clearly lower for bad. For lucky the gap could be chance." in text
    assert "No strategy had a clearly higher net Sharpe ratio than the benchmark" in text
    assert "cannot be told from zero" in page(earning({"lucky": returns["lucky"]}))


def test_a_minimum_variance_study_is_judged_on_volatility(low_risk):
    volatility = low_risk.returns.std() * 12**0.5
    assert f"{volatility.idxmin()} had the lowest volatility, {volatility.min():.1%}" in page(
        low_risk
    )
    published = risk_table({"all": low_risk}, "observed", [])["all"]
    rows = performance.risk(Evidence(low_risk, "volatility")).rows
    assert [[row[1].rstrip("*"), *row[2:]] for row in rows] == published.to_numpy().tolist()

    noise = np.random.default_rng(0).normal(0, 0.02, 120)
    done = earning({"control": noise, "alike": noise[::-1], "wild": 3 * np.roll(noise, 7)})
    assert [row[1].count("*") for row in performance.risk(Evidence(done, "volatility")).rows] == [
        0,
        0,
        3,
    ]
    alone = performance.risk(
        Evidence(earning({"wild": 3 * noise, "cash": 0 * noise}), "volatility")
    )
    assert [(row[1].count("*"), row[2]) for row in alone.rows] == [(0, "2"), (0, "1")]
    assert alone.rows[1][3] == "–"


def test_sections_appear_only_where_they_apply(result):
    plain = [
        *("Verdict", "What was tested", "Performance", "Drawdowns", "Years and months"),
        *("Where return and risk came from", "Exposures", "Costs", "Next portfolio"),
        *("Repairs", "Settings"),
    ]
    assert headings(earning({"s": [0.1, 0.2, 0.0]})) == plain
    assert set(headings(result)) - set(plain) == {
        *("Risk", "Alphas", "Sub-periods", "How many factors", "Ensembles", "Uncertainty"),
        *("Forecast quality", "What the factors are", "Did selection help?"),
        *("Against the benchmark", "Forecast and realised risk", "The signal", "Trust"),
        "Last portfolio",
    }
    assert page(result).index("SIMULATED") < page(result).index("<h2>")


def test_splits_begin_sub_periods(result):
    first, second, _ = performance.sub_periods(result, ["2005-03", 2004])
    assert (first.title, second.title) == ("2003-07-31 to 2003-12-31", "2004-01-31 to 2005-02-28")
    returns = result.returns.loc["2004-01":"2005-02", "mix"]
    assert second.rows[-1][3] == f"{returns.std() * 12**0.5:.1%}"
    for split, message in {"1990": "outside the test", "soon": "not a date"}.items():
        with pytest.raises(InputError, match=message):
            page(result, splits=[split])


def test_profit_vanishes_at_the_break_even_cost():
    def run(cost):
        return backtest(
            returns_panel(returns_table() + 0.01), {"s": EQUAL}, start="2001", cost_bps=cost
        )

    assert run(break_even_costs(run(0))["s"]).returns["s"].mean() == pytest.approx(0, abs=1e-12)
    assert break_even_costs(earning({"s": [-0.1, 0.0]})).isna().all()


def test_trades_start_from_drifted_holdings(result):
    done = backtest(returns_panel({"A": [0, 0.5], "B": [0, -0.1]}), {"s": EQUAL}, start="2000-02")
    trades = next_trades(done).set_index("asset")
    assert trades["current"].to_dict() == pytest.approx({"A": 0.625, "B": 0.375})
    assert trades["trade"].to_dict() == pytest.approx({"A": -0.125, "B": 0.125})
    assert trades["live"].all()
    assert "not a live portfolio" not in page(done)

    trades = next_trades(result)
    traded = trades["trade"].abs().groupby(trades["strategy"]).sum()
    assert traded.to_dict() == pytest.approx(result.turnover.iloc[-1].to_dict(), abs=1e-5)
    assert not trades["live"].any()
    assert "not a live portfolio" in page(result)


def test_trades_from_a_users_holdings(tmp_path):
    done = backtest(returns_panel({"007": [0, 0.5], "NA": [0, 0.1]}), {"s": EQUAL}, start="2000-02")
    (tmp_path / "mine.csv").write_text("\ufeffAsset; Weight\n007;0,2\nNA;30%\n;\n'=X;-0,1\n")
    trades = next_trades(done, tmp_path / "mine.csv").set_index("asset")["trade"]
    assert trades.to_dict() == pytest.approx({"007": 0.3, "NA": 0.2, "=X": 0.1})
    assert "does not know 1 of your 3 holdings" in page(done, holdings=tmp_path / "mine.csv")
    (tmp_path / "cash.csv").write_text("asset,weight\n")
    assert next_trades(done, tmp_path / "cash.csv")["trade"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("returns", "words"),
    [
        ([0.1], "too few, or never vary"),
        ([0.1, -0.1], "A test needs 24 periods"),
        ([0.01] * 30, "too few, or never vary"),
        ([0.0] * 30, "too few, or never vary"),
        ([0.1, 0.2] * 20 + [-1, 0, 0], "lost everything"),
    ],
)
def test_degenerate_returns(returns, words):
    done = backtest(
        returns_panel({"A": [0.0, *returns]}), {"s": EQUAL}, start="2000-02", cost_bps=0
    )
    text = page(done)
    assert words in text
    assert "clearly" not in text
    assert "nan" not in text.replace("finan", "")


def test_a_grid_names_every_strategy_and_draws_the_best():
    returns = np.random.default_rng(0).normal(0.005, 0.03, (24, 12))
    done = earning(pd.DataFrame(returns, columns=["control", *(f"s[{i}]" for i in range(11))]))
    sharpe = (done.returns.mean() / done.returns.std()).drop("control")
    assert set(figures.drawdowns(done).data) == {"control", *sharpe.nlargest(7).index}
    text = page(done)
    assert all(name in text for name in done.returns)
    assert "The probability of overfitting is" in text


def test_a_grids_long_names_are_told_apart_on_an_axis():
    names = [f"boot[factors={count},seed=1,lookback=12]" for count in (5, 10)]
    drawing = figures.correlations(earning(dict.fromkeys(names, (0.1, 0.2)))).svg()
    texts = set(ElementTree.fromstring(drawing).itertext())
    assert {"boot[factors=5] (1)", "boot[factors=10] (2)"} <= texts


def test_a_long_series_is_thinned_and_keeps_its_extremes():
    values = np.random.default_rng(0).normal(0, 0.001, 5000)
    values[2501:2503] = -0.5, 1.0
    table = pd.DataFrame({"s": values}, pd.bdate_range("2000-01-03", periods=5000))
    (line,) = charts.lines("", table).spec["data"]["values"]
    assert len(line["y"]) < 1400
    assert (min(line["y"]), max(line["y"])) == (-0.5, 1.0)


def test_a_combined_result(result):
    combined = combine({"a": result}, {"both": Ensemble(members=["control", "mix"])})
    assert "both: weights of its members" in page(combined)


def test_names_stay_text_in_every_file(result, tmp_path):
    result.save(tmp_path, report_files(result, {"@home": 0.1}))
    html = (tmp_path / "report.html").read_text()
    assert SCRIPT not in html
    assert IMAGE not in html
    picture = figures.loadings(Result.load(tmp_path), IMAGE, count=20)
    picture.save(tmp_path / "loadings.svg")
    picture.save(tmp_path / "loadings.csv")
    figures.correlations(result).save(tmp_path / "correlations.csv")
    drawing = ElementTree.parse(tmp_path / "loadings.svg").getroot()
    assert SCRIPT in drawing.itertext()
    assert "<script" not in picture._repr_html_()
    for path in tmp_path.glob("*.csv"):
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))], path
    assert "'=1+1,'=1+1," in (tmp_path / "trades.csv").read_text()
    with pytest.raises(InputError, match=r"\.svg"):
        picture.save(tmp_path / "loadings.png")


def test_a_failed_write_leaves_the_old_page(low_risk, tmp_path, monkeypatch):
    def full(path, text, **options):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    (tmp_path / "page.html").write_text("old")
    monkeypatch.setattr(type(tmp_path), "write_text", full)
    with pytest.raises(OSError, match="No space"):
        write_report(low_risk, tmp_path / "page.html")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"page.html": "old"}


@pytest.fixture
def run(tmp_path):
    returns_table().to_csv(tmp_path / "returns.csv")
    (tmp_path / "study.toml").write_text(
        '[data]\npath = "returns.csv"\nkind = "returns"\n[backtest]\nstart = "2001-01"\n'
        '[strategies.s]\nallocator = "equal_weight"\n'
    )
    return ["run", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out")]


def test_the_report_command_leaves_a_folder_that_a_run_may_reuse(run, low_risk, tmp_path):
    out = tmp_path / "out"
    low_risk.save(out)
    (tmp_path / "mine.csv").write_text("asset,weight\nELSE,0.25\n")
    options = ["--holdings", str(tmp_path / "mine.csv"), "--split", "2005", "2007"]
    assert main(["report", str(out), *options]) == 0
    assert "2005-01-31 to 2006-12-31" in (out / "report.html").read_text()
    assert "ELSE,0.25,0.0,-0.25" in (out / "trades.csv").read_text()
    assert main(run) == 0
    assert "ELSE" not in (out / "trades.csv").read_text()


def test_combine_keeps_the_notes_of_its_results(result, tmp_path):
    result.save(tmp_path / "a")
    out = tmp_path / "out"
    assert (
        main(["combine", str(tmp_path / "a"), "--members", "control", "mix", "--out", str(out)])
        == 0
    )
    assert "SIMULATED" in (out / "report.html").read_text()


def test_a_tuned_result_says_which_periods_were_tuned_on(run, tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(
        study.read_text().replace('allocator = "equal_weight"', 'generator = "pca"\nwindow = 10')
        + '[tune]\nuntil = "2003-06"\ntrials = 2\n'
        + '[tune.space]\n"s.generator.factors" = { low = 1, high = 2 }\n'
    )
    assert main(["tune", *run[1:]]) == 0
    text = (tmp_path / "out" / "report.html").read_text()
    assert "was tuned on the returns up to 2003-06-30" in text
    assert "2003-07-31 to 2004-12-31" in text
    assert "<td>returns.csv</td>" in text


def test_a_users_own_report_is_not_overwritten(run, low_risk, tmp_path):
    low_risk.save(tmp_path / "out")
    (tmp_path / "out" / "report.html").write_text("mine")
    assert main(["report", str(tmp_path / "out")]) == main(run) == 2
    assert (tmp_path / "out" / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    "option", [["--split", "soon"], ["--split", "1999"], ["--holdings", "no.csv"]]
)
def test_a_run_checks_report_options_first(run, option, tmp_path):
    assert main([*run, *option]) == 2
    assert not (tmp_path / "out").exists()


def test_a_split_after_the_data_does_not_cost_the_run(run, tmp_path, capsys):
    assert main([*run, "--split", "2030"]) == 2
    assert "The result is saved" in capsys.readouterr().err
    assert main(["report", str(tmp_path / "out")]) == 0


def test_importing_loads_no_template_or_plotting_library():
    code = "import sys, factorsieve_adapters; assert not {'jinja2', 'altair'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
