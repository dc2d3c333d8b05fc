"""Controls, R² and importance in the experiment file, the terminal and the report."""

from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from factorsieve import InputError, Result, Strategy, backtest
from factorsieve_adapters.cli import main
from factorsieve_adapters.report import figures, report_files
from markets import stock_panel, stock_table

STUDY = """
data = { path = "stocks.parquet", kind = "forward_returns", asset = "asset", value = "next_return" }
strategies.s = { generator = "managed", allocator = "tangency" }
tune = { until = "2003-09", trials = 2, space = { s.allocator.gross = [1, 2] } }

[backtest]
start = "2003-05"
"""
RUN = ["run", "study.toml", "--out", "out"]


@pytest.fixture
def study(tmp_path, monkeypatch):
    stock_table().to_parquet(tmp_path / "stocks.parquet")
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY)
    return Path("study.toml")


@pytest.fixture(scope="module")
def result():
    panel = stock_panel(stock_table().rename(columns={"c1": "<i>size"}))
    strategies = {"s": Strategy(generator="managed", allocator="tangency")}
    return backtest(panel, strategies, start="2001-07", controls=19, explain=True)


def page(result):
    return unescape(report_files(result)["report.html"])


@pytest.mark.parametrize(
    ("line", "options", "draws"),
    [
        ("", ["--controls"], 39),
        ("controls = true", ["--controls", "3"], 3),
        ("controls = 2", ["--controls"], 2),
        ("controls = 2", [], 2),
    ],
)
def test_the_file_and_the_option_set_the_draws(study, line, options, draws, capsys):
    study.write_text(STUDY + line)
    assert main([*RUN, *options]) == 0
    row, printed = Result.load("out").controls().loc["s"], capsys.readouterr().out
    assert row["draws"] == draws
    assert f"median of {draws} rankings" in printed
    assert f"{row['p_value']:.3f}" in printed


def test_a_wrong_number_is_refused_before_the_data_is_read(study, capsys):
    Path("stocks.parquet").unlink()
    for options in (["--controls", "1000000"], ["--set", "backtest.controls=-3"]):
        assert main([*RUN, *options]) == 2
        assert "random rankings up to 1,000" in capsys.readouterr().err


def test_the_terminal_says_when_a_switch_has_nothing_to_work_on(study, capsys):
    plain = ["--set", "strategies.s={allocator='equal_weight'}"]
    assert main([*RUN, *plain, "--controls", "--explain"]) == 0
    printed = capsys.readouterr().out
    assert "There are no controls" in printed
    assert "There is no R²" in printed


def test_the_other_commands_work_with_the_switches_on(study, capsys):
    study.write_text(STUDY + "controls = 2")
    assert main([*RUN, "--explain"]) == 0
    assert f"{Result.load('out').r_squared()['total']['s']:.1%}" in capsys.readouterr().out
    first = Path("out/report.html").read_text()
    assert "What the factors explain" in first
    assert main(["report", "out"]) == 0
    assert Path("out/report.html").read_text() == first

    assert main(["audit", "study.toml", "--cuts", "1"]) == 0
    assert main(["combine", "out", "--members", "s", "--out", "mixed"]) == 0
    assert "Did selection help?" not in Path("mixed/report.html").read_text()
    assert main(["tune", "study.toml", "--out", "tuned", "--explain"]) == 0
    tuned = Result.load("tuned")
    assert list(tuned.controls().index) == list(tuned.r_squared().index) == ["s", "untuned s"]


def test_without_controls_the_report_says_how_to_get_them(study):
    study.write_text(STUDY + "controls = true")
    assert main([*RUN, "--controls", "0"]) == 0
    text = Path("out/report.html").read_text()
    assert "run with --controls" in text
    assert "What the factors explain" not in text


def shifted(result, **shifts):
    """With controls that earn the strategy's returns, a little noise, and a shift by kind."""
    rows = result.control_returns
    own = result.returns["s"].loc[rows["date"]].to_numpy()
    noise = np.random.default_rng(0).normal(0, 1e-3, len(rows))
    shift = rows["control"].str.split().str[0].map(shifts)
    return replace(result, control_returns=rows.assign(**{"return": own + noise + shift}))


def test_the_verdict_follows_the_p_values(result):
    good = shifted(result, random=-0.01, all=-0.01, volatility=0.01)
    text, row = page(good), good.controls().loc["s"]
    assert "s: the uncertainty ranking did better than chance. It beat 19 of 19" in text
    assert f"{row['all_difference']:.2f} above that of keeping all factors (clear)" in text
    assert f"{-row['volatility_difference']:.2f} below that of ranking by volatility" in text
    text = page(shifted(result, random=0.01, all=0.0, volatility=0.0))
    assert "no evidence that the uncertainty ranking helped. It beat 0 of 19" in text
    assert "(clear)" not in text
    few = good.control_returns[good.control_returns["control"] != "random 19"]
    assert "takes 19 random rankings or more" in page(replace(good, control_returns=few))


def test_a_strategy_without_a_meaningful_sharpe_ratio_gets_no_verdict(result):
    assert "s has no Sharpe ratio" in page(replace(result, returns=0 * result.returns))
    ruin = result.returns.copy()
    ruin.iloc[-1] = -1
    assert "its Sharpe ratio says nothing" in page(replace(result, returns=ruin))


def test_the_figures_hold_the_results_numbers(result):
    row, drawn = result.controls().loc["s"], figures.controls(result, "s").data
    columns = ["sharpe", "all_sharpe", "volatility_sharpe", "random_sharpe"]
    assert drawn["estimate"].tolist() == row[columns].tolist()
    shown = figures.importance(result, "s", count=2).data.iloc[:, 0]
    pd.testing.assert_series_equal(shown, result.importance("s")[:2], check_names=False)
    html = report_files(result)["report.html"]
    assert r"\u003ci\u003esize" in html
    assert "<i>size" not in html
    with pytest.raises(InputError, match="no controls for 't'"):
        figures.controls(result, "t")
