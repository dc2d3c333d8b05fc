"""The page answers someone who was sent nothing else."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from factorsieve import Ensemble, Result, Strategy, backtest, combine
from factorsieve.results import sharpe_by_capital
from factorsieve_adapters.cli import main
from factorsieve_adapters.report import figures
from factorsieve_adapters.report.wording import labels
from markets import returns_panel, returns_table, stock_panel, stock_table
from pages import EQUAL, SCRIPT, earning, headings, page


def section(text, title):
    return text.split(f"<h2>{title}</h2>")[1].split("</section>")[0]


def rows(html):
    return [
        re.findall("<t[hd].*?>(.*?)</t[hd]>", row) for row in re.findall("<tr>(.*?)</tr>", html)
    ]


@pytest.fixture(scope="module")
def text(result):
    return page(result)


def test_the_worst_drawdown_and_each_month_and_year_are_in_tables():
    text = page(earning({"s": [0.1, -0.2, -0.25, 0.7, *[0.0] * 7, 0.05]}))
    worst = ["s", "40.0%", "2000-02-29", "2000-04-30", "2000-05-31", "3"]
    assert worst in rows(section(text, "Drawdowns"))
    tables = rows(section(text, "Years and months"))
    assert ["2000", "12.2%"] in tables
    assert ["2001", "5.0%", *"–" * 11, "5.0%"] in tables


def test_every_position_is_listed_with_net_and_gross(result, text):
    held = result.weights("mix").iloc[-1]
    fold = section(text, "Last portfolio").split("<summary>mix: ")[1].split("</details>")[0]
    assert f"gross {held.abs().sum():.0%}" in fold
    assert f"{abs(held.sum()):.0%} and gross" in fold
    assert {row[0] for row in rows(fold)} >= set(held.index[held != 0])


def test_the_parts_on_the_page_end_in_the_whole(result, text):
    fold = section(text, "Where return and risk came from").split("<summary>mix<")[1]
    whole = [row[1:] for row in rows(fold.split("</details>")[0]) if row[0] == "net, in all"]
    own = result.summary().loc["mix"]
    assert whole == 3 * [
        [f"{own['annual_return']:+.2%}".replace("-", "−"), f"{own['volatility']:.2%}"]
    ]


def test_an_ensemble_is_always_drawn_and_its_members_keep_their_colours():
    returns = np.random.default_rng(0).normal(0.05, 0.03, (12, 10)) * [-1, -1, *[1] * 8]
    mix = {"mix": Ensemble(members=["s1", "s9", "s0"], combiner="equal_weight")}
    done = earning(pd.DataFrame(returns).add_prefix("s"), ensembles=mix)
    growth, members = figures.cumulative_returns(done), figures.ensemble_weights(done, "mix")
    assert "mix" in growth.data
    assert len(growth.data.columns) == 8
    every = figures.drawdowns(done, list(done.returns)).legend
    assert len({colour for _, colour in every.values()}) == 11
    assert growth.legend.items() | members.legend.items() <= every.items()


def test_a_grids_labels_are_distinct_and_whole():
    names = [f"a[factors={k},ranker=uncertainty,seed={seed}]" for k in (5, 10) for seed in (1, 2)]
    assert labels([*names, "b[x=[1,2]]", "control"]) == [
        *(f"a[factors={k}, seed={seed}]" for k in (5, 10) for seed in (1, 2)),
        *("b[x=[1,2]]", "control"),
    ]


def test_the_page_explains_its_words_and_names_no_python(text):
    terms = [row[0] for row in rows(section(text, "What was tested"))]
    assert {"the control", "factor", "κ (kappa)"} <= set(terms)
    assert "Result." not in text


def test_selection_is_judged_without_controls_on_targets_that_are_called_so(result):
    records = result.records.assign(
        **{"return": result.records["return"] + 0.05 * (result.records["kappa"] == 1)}
    )
    done = replace(result, records=records, kappa=0 * result.kappa + 1)
    first = done.record(SCRIPT)[1]
    said = section(page(done), "Did selection help?")
    ratio = first.mean() / first.std() * 12**0.5
    assert f"{SCRIPT}: yes. Its chosen targets had a Sharpe ratio of {ratio:.2f}" in said
    assert "before the trader and before costs" in said


def test_the_verdict_opens_with_any_reason_for_doubt():
    done = earning({"s": np.random.default_rng(0).normal(0.05, 0.02, 36)})
    verdict = section(page(done), "Verdict")
    assert verdict.index("too good to be true") < verdict.index("s had a net Sharpe ratio")


def test_a_long_only_strategy_is_judged_against_its_benchmark():
    market, noise = np.random.default_rng(0).normal([[0.02], [0]], [[0.04], [0.01]], (2, 120))
    returns = {"closet": market + noise - noise.mean()}
    verdict = section(page(earning(returns, market, long_only=True)), "Verdict")
    assert "<li>closet had an information ratio against its benchmark of 0.00" in verdict
    assert "cannot be told from zero" in verdict
    assert "clearly above zero" not in verdict

    fund = Strategy(generator="managed", mandate={"long_only": True, "benchmark": "equal_weight"})
    done = backtest(stock_panel(), {"fund": fund}, start="2003-01")
    active = done.returns["fund"] - done.benchmark_of("fund")
    ratio = f"{active.mean() / active.std() * 12**0.5:.2f}".replace("-", "−")
    assert f"against its benchmark of {ratio}" in page(done)
    assert list(figures.cumulative_returns(done).data) == ["fund", "benchmark"]


def test_the_best_against_the_benchmark_wins_and_a_ruined_one_does_not():
    market, noise = np.random.default_rng(0).normal([[0.02], [0]], [[0.04], [0.002]], (2, 30))
    returns = {"calm": 0.01 + noise, "ahead": market + 0.002 + noise, "lost": [0.1] * 29 + [-1]}
    text = page(earning(returns, market, long_only=True))
    assert "lost lost everything" in text
    assert "ahead had the highest information ratio against its benchmark" in text
    assert "It clearly beat the benchmark." in text


def test_capacity_is_exact_for_a_strategy_that_ignores_its_costs():
    panel = stock_panel(stock_table(assets=10).assign(volume=1e6))

    def run(capital):
        costs = {"use": "impact", "volume": "volume"}
        return backtest(panel, {"s": EQUAL}, start="2003-01", costs=costs, capital=capital)

    small = run(1e6)
    assert sharpe_by_capital(small)["s"][1e7] == pytest.approx(run(1e7).summary()["sharpe"]["s"])
    assert "10 million" in section(page(small), "Capacity")


def test_a_slow_strategys_record_is_annualised_by_its_own_schedule():
    slow = Strategy(generator={"use": "pca", "factors": 2}, allocator="tangency")
    done = backtest(returns_panel(), {"s": slow}, start="2003-01", rebalance_every=5)
    point = figures.frontier(done, "s").data.loc["fixed κ", "κ = 2"]
    assert point["volatility"] == pytest.approx(done.record("s")[2].std() * (12 / 5) ** 0.5)


def test_settings_have_paths_as_typed(tmp_path):
    (tmp_path / "data").mkdir()
    returns_table().to_csv(tmp_path / "data/returns.csv")
    (tmp_path / "study.toml").write_text(
        '[data]\npath = "data/returns.csv"\nkind = "returns"\n[backtest]\nstart = "2004-01"\n'
        '[strategies.s]\nallocator = "equal_weight"\n'
    )
    assert main(["run", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out")]) == 0
    html = (tmp_path / "out/report.html").read_text()
    assert "<td>data/returns.csv</td>" in html
    assert str(tmp_path) not in html


def test_old_and_combined_results_leave_out_what_they_lack():
    old = Result.load(Path(__file__).parents[2] / "fixtures/format1/result")
    both = combine({"old": old}, {"both": Ensemble(members=["a", "b"])})
    for each in (old, both):
        titles = set(headings(each))
        assert {"Drawdowns", "Where return and risk came from", "Exposures"} <= titles
        assert not {"Trust", "Capacity"} & titles
    assert "By factor" not in page(old)
    assert "The signal" not in headings(old)
