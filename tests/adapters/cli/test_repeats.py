from pathlib import Path

from factorsieve import Result
from factorsieve_adapters import Experiment
from factorsieve_adapters.cli import main
from markets import returns_table

STUDY = """
data = { path = "returns.csv", kind = "returns" }
backtest = { start = "2004-09" }
strategies.s.allocator = "equal_weight"
"""


def test_only_the_very_same_command_is_answered_from_its_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    returns_table().to_csv("returns.csv")
    Path("study.toml").write_text(STUDY)
    runs, original = [], Experiment.run
    monkeypatch.setattr(Experiment, "run", lambda *a, **k: runs.append(1) or original(*a, **k))

    def run(out, *more):
        assert main(["run", "study.toml", "--out", out, *more]) == 0
        files = {path.name: path.read_bytes() for path in Path(out).iterdir()}
        return files, capsys.readouterr().out.partition("Saved in")[0]

    assert run("first") == run("second")
    assert len(runs) == 1
    run("second", "--set", "backtest.cost_bps=20")
    returns_table(seed=1).to_csv("returns.csv")
    run("second")
    assert len(runs) == 3
    assert not Result.load("second").returns.equals(Result.load("first").returns)
