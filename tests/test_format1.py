"""What release 0.1.0 wrote still opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from factorsieve import Ensemble, Result, combine
from factorsieve_adapters.cli import main


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "fixtures/format1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_result_opens_with_every_table_and_the_figures_that_it_was_saved_with():
    result = Result.load("result")
    saved = pd.read_csv("result/summary.csv", index_col=0)
    assert np.allclose(result.summary().loc[saved.index, saved.columns], saved, equal_nan=True)
    assert len(result.positions) == len(pd.read_parquet("result/weights.parquet"))
    assert result.controls()["draws"].tolist() == [2, 2]
    assert result.r_squared().loc["a", "total"] == pytest.approx(0.560, abs=5e-4)
    assert len(result.market["benchmark"].dropna()) == 11
    assert len(result.shares)
    assert len(result.forecasts)
    assert len(result.repairs) == 1
    result.save("again")
    assert Result.load("again").returns.equals(result.returns)


@pytest.mark.parametrize("folder", ["result", "study"])
def test_a_result_is_reported_on(folder):
    Path(folder, "report.html").unlink()
    assert main(["report", folder]) == 0
    assert "0.88" in Path("result/report.html").read_text(encoding="utf-8")
    assert Path(folder, "report.html").exists()
    assert len(Result.load(folder).returns) == 11


def test_a_result_is_combined():
    assert main(["combine", "result", "--members", "a", "b", "--out", "both"]) == 0
    old = Result.load("result")
    halves = Ensemble(members=["a", "b"], combiner="equal_weight", max_positions=None)
    new = combine({"old": old}, {"combined": halves})
    assert np.allclose(new.gross_returns["combined"], old.gross_returns[["a", "b"]].mean(axis=1))


@pytest.mark.parametrize("file", ["study.toml", "study/best.toml"])
def test_an_experiment_file_runs(file):
    assert main(["run", file, "--out", "new"]) == 0


def test_a_study_resumes_with_its_trials_scored_as_new_ones_are(capsys):
    old, journal = pd.read_csv("study/trials.csv"), Path("study/study.journal").read_text()
    assert main(["tune", "study.toml", "--out", "study", "--set", "tune.trials=4"]) == 0
    assert "3 trials were from another release" in capsys.readouterr().out
    assert main(["tune", "study.toml", "--out", "fresh"]) == 0
    resumed, fresh = pd.read_csv("study/trials.csv"), pd.read_csv("fresh/trials.csv")
    assert len(resumed) == 4
    pd.testing.assert_frame_equal(resumed[:3].filter(like="params"), old.filter(like="params"))
    pd.testing.assert_frame_equal(resumed[:3], fresh)
    assert Path("study/study.journal").read_text().startswith(journal)
    assert json.loads(Path("study/tuning.json").read_text())["looks"] in (1, 2)

    assert main(["tune", "study.toml", "--out", "study", "--set", "tune.trials=5"]) == 0
    assert "another release" not in capsys.readouterr().out
    assert len(pd.read_csv("study/trials.csv")) == 5


def test_a_study_is_not_resumed_at_a_cost_that_was_changed_by_hand(capsys):
    assert main(["tune", "study.toml", "--out", "study", "--set", "backtest.cost_bps=25"]) == 2
    assert "other backtest settings" in capsys.readouterr().err
