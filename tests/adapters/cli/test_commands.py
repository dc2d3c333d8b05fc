"""Grids, and the commands for plugin authors and experimenters."""

import subprocess
import sys

import pytest

from factorsieve import Cache, InputError, Result, hookimpl
from factorsieve.checks import check
from factorsieve.contracts.hookspecs import KINDS
from factorsieve_adapters import read_experiment
from factorsieve_adapters.cli import main
from markets import stock_table

STUDY = """
data = { path = "stocks.parquet", kind = "forward_returns", asset = "asset", value = "next_return" }
backtest = { start = "2003-08" }
strategies.s = { generator = "managed" }
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_study(tmp_path, monkeypatch):
    stock_table().to_parquet(tmp_path / "stocks.parquet")
    (tmp_path / "study.toml").write_text(STUDY)
    monkeypatch.chdir(tmp_path)


def test_a_grid_expands_to_named_strategies_that_share_their_fits():
    grids = [
        "strategies.s.generator={use='pca', factors={grid=[2, 3]}}",
        "strategies.s.selector={grid=['all', {use='fixed', kappa=1}]}",
        "strategies.s.refit_every=12",
        "backtest.seed={grid=[0, 1]}",
        "ensembles.mix.members=['s']",
    ]
    experiment, fits = read_experiment("study.toml", grids), []

    class Counter:
        @hookimpl
        def factorsieve_fit_done(self, strategies):
            fits.append(len(strategies))

    names = list(experiment.run(observers=[Counter()]).returns)
    assert names[:2] == [
        "s[seed=0,factors=2,selector=all]",
        "s[seed=0,factors=2,selector=fixed(kappa=1)]",
    ]
    assert experiment.strategies["mix"].members == tuple(names[:8])
    assert fits == [2, 2, 2, 2]


@pytest.mark.parametrize("grid", ["[]", "[1, 1]", "3", str(list(range(1001)))])
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(InputError, match="grid"):
        read_experiment("study.toml", [f"strategies.s.seed={{grid={grid}}}"])


def test_the_cache_is_on_by_default_and_can_be_shown_and_cleared(monkeypatch, capsys):
    monkeypatch.setenv("FACTORSIEVE_CACHE", "work")
    assert main(["run", "study.toml", "--out", "out"]) == main(["cache"]) == 0
    assert "work: 11 entries" in capsys.readouterr().out
    assert main(["cache", "clear"]) == main(
        ["run", "study.toml", "--out", "out", "--cache", "none"]
    )
    assert Cache("work").usage() == (0, 0)


def test_saved_runs_combine():
    main(["run", "study.toml", "--out", "x"])
    main(["run", "study.toml", "--out", "y", "--set", "strategies.s.generator=pca"])
    assert main(["combine", "x", "y", "--members", "x/s", "y/s", "--out", "z"]) == 0
    assert list(Result.load("z").returns) == ["x/s", "y/s", "combined"]
    assert main(["combine", "x", "y", "--members", "x/s", "--out", "x"]) == 2


def test_check_and_audit_exit_with_1_on_a_fault(capsys):
    assert (
        main(["check", "faulty:Recent", "--set", "window=9"]) == main(["audit", "study.toml"]) == 0
    )
    assert main(["check", "faulty:EditsItsInput"]) == 1
    assert "FAIL  inputs left unchanged" in capsys.readouterr().out
    assert main(["audit", "study.toml", "--set", "strategies.s.forecaster=faulty:GlobalNumpy"]) == 1
    assert "forecaster 'faulty:GlobalNumpy' of 's' on 2003-07-31" in capsys.readouterr().out
    assert main(["check", "recnet"]) == 2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("forked_kit")
def test_a_scaffolded_method_conforms(kind, tmp_path, monkeypatch):
    assert main(["new-plugin", f"new-{kind}", "--kind", kind]) == 0
    monkeypatch.syspath_prepend(tmp_path / f"new-{kind}" / "src")
    findings = check(f"factorsieve_new_{kind}:New{kind.title().replace('_', '') * 2}")
    assert [finding for finding in findings if finding.problem] == []
    subprocess.run([sys.executable, "-m", "compileall", "-q", f"new-{kind}"], check=True)


@pytest.mark.parametrize("name", ["9lives", "a/b", "bootstrap", "plugins", "taken"])
def test_a_name_that_would_clash_is_refused(name, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "README.md").write_text("mine")
    assert main(["new-plugin", name, "--kind", "forecaster"]) == 2
    assert (tmp_path / "taken" / "README.md").read_text() == "mine"
