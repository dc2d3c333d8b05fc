import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from factorsieve import Result, Strategy, backtest
from factorsieve_adapters import audit_tuning, tune
from factorsieve_adapters.cli import main
from factorsieve_adapters.tuning import search
from markets import month_ends, returns_panel, returns_table

ONLY = {"s": Strategy(allocator={"use": "faulty:Only", "asset": "C"})}
ASSETS = {"s.allocator.asset": ["A", "B", "C"]}
WALK = {"start": "2000-04", "until": "2001-03", "every": "yearly", "trials": 6, "cost_bps": 50}
STUDY = """
data = { path = "returns.csv", kind = "returns" }
backtest = { start = "2001-06" }
strategies.s = { allocator = { use = "min_variance", covariance = "sample", long_only = true } }

[tune]
until = ["2002-06", "2003-06"]
objective = ["volatility", "turnover"]
trials = 6
space = { "s.window" = { low = 6, high = 30 }, "s.rebalance_every" = [1, 3] }
"""


def changing(periods=75):
    """A is best up to the end of 2002, and then B."""
    means = np.where(np.arange(periods)[:, None] < 36, [0.03, -0.01, 0], [-0.01, 0.03, 0])
    noise = np.random.default_rng(0).normal(0, 0.01, means.shape)
    return pd.DataFrame(means + noise, month_ends(periods), list("ABC"))


@pytest.fixture(scope="module")
def found():
    return tune(returns_panel(changing()), ONLY, ASSETS, **WALK)


def test_it_follows_the_best_setting_and_each_switch_pays(found):
    assert found.path["s.allocator.asset"].tolist() == list("AAABBB")
    table = changing()
    held = pd.concat([table["C"]["2000-04":"2001-03"], table["A"]["2001-04":"2004-03"]])
    held = pd.concat([held, table["B"]["2004-04":]])
    paid = pd.Series(0.0, held.index)
    paid.loc[["2000-04-30", "2001-04-30", "2004-04-30"]] = [0.005, 0.01, 0.01]
    assert found.result.returns.columns.tolist() == ["s", "untuned s"]
    np.testing.assert_allclose(found.result.returns["s"], (1 - paid) * (1 + held) - 1, atol=1e-14)
    unseen = found.result.summary("2001-04")["sharpe"]
    assert found.scores["held back"].tolist() == unseen.tolist()
    assert str(found).endswith(found.verdict)
    assert f"was {unseen['s']:.3g} against {unseen['untuned s']:.3g} untuned" in found.verdict


def test_the_track_runs_as_any_strategies_do(found):
    again = backtest(returns_panel(changing()), found.track, start="2000-04", cost_bps=50)
    assert again.returns["s"].equals(found.result.returns["s"])


def test_an_interrupted_walk_resumes_and_later_data_adds_only_its_own_search(found, tmp_path):
    def stop(done, total):
        if done == 15:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(returns_panel(changing(60)), ONLY, ASSETS, **WALK, folder=tmp_path, progress=stop)
    counts = []
    resumed = tune(
        returns_panel(changing()),
        ONLY,
        ASSETS,
        **WALK,
        folder=tmp_path,
        progress=lambda done, total: counts.append(done),
    )
    assert counts == list(range(16, 37))
    pd.testing.assert_frame_equal(resumed.trials, found.trials)
    assert resumed.result.returns.equals(found.result.returns)


def test_it_passes_the_audit_and_a_search_that_peeks_does_not(monkeypatch):
    panel, options = returns_panel(changing(40)), WALK | {"trials": 3, "cuts": 1}
    assert audit_tuning(panel, ONLY, ASSETS, **options)
    honest = search.stages

    def peeking(*arguments):
        return [
            stage._replace(scored=stage.scored.append(stage.traded[:1]))
            for stage in honest(*arguments)
        ]

    monkeypatch.setattr(search, "stages", peeking)
    monkeypatch.setattr(search.Stage, "date", property(lambda stage: stage.scored[-2]))
    monkeypatch.setattr(search._Tuner, "study", peek(search._Tuner.study))
    assert "sees the future" in str(audit_tuning(panel, ONLY, ASSETS, **options))


def peek(study):
    class Later(search.Stage):
        date = property(lambda stage: stage.scored[-1])

    return lambda tuner, stage, progress: study(tuner, Later(*stage), progress)


def test_a_losing_winner_ends_in_a_plain_no():
    found = tune(returns_panel(changing()), ONLY, ASSETS, start="2000-04", until=2002, trials=6)
    assert str(found).splitlines()[-1].startswith("Tuning did not help: in the 39 periods")


def test_several_objectives_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    returns_table(assets=4).to_csv("returns.csv")
    Path("study.toml").write_text(STUDY)
    assert main(["tune", "study.toml", "--out", "out"]) == 0
    summary = json.loads(Path("out/tuning.json").read_text())
    assert capsys.readouterr().out.strip().endswith(summary["verdict"])
    trials = pd.read_csv("out/trials.csv").query("until == '2003-06-30'").set_index("number")
    values = trials[["values_volatility", "values_turnover"]].drop_duplicates()
    unbeaten = [n for n, row in values.iterrows() if (values <= row).all(axis=1).sum() == 1]
    assert sorted(summary["front"]) == unbeaten
    page = Path("out/report.html").read_text(encoding="utf-8")
    for title in ("Which settings mattered", "The front against turnover", "The path of s.window"):
        assert title in page
    assert main(["report", "out"]) == 0
    assert "The front against turnover" in Path("out/report.html").read_text(encoding="utf-8")
    assert main(["run", "out/track.toml", "--out", "again", "--set", "backtest.end=2004-12"]) == 0
    assert Result.load("again").returns["s"].equals(Result.load("out").returns["s"])
