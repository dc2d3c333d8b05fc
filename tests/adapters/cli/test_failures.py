"""A command that cannot work says why, soon, and loses nothing."""

import io
import pdb
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from factorsieve import simulate_market
from factorsieve_adapters.cli import main
from factorsieve_adapters.scratch import scratch_folder

STUDY = """
data = { path = "m.csv", kind = "forward_returns", asset = "asset", value = "next_return" }
backtest = { start = "2002-10" }
strategies.a = { generator = "managed", allocator = "tangency" }
"""


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_market(20, 42, 2).to_csv("m.csv", index=False)
    Path("study.toml").write_text(STUDY)


def run(*words):
    return main(["run", "study.toml", "--out", "out", *words])


def grid(values):
    return "{grid=[" + ",".join(map(str, values)) + "]}"


@pytest.mark.parametrize(
    "words",
    [
        ["--set", 'strategies.a.generator={use="cae",factors=1000000}'],
        ["--set", 'strategies.a.generator={use="cae",experts=1000000000}'],
        ["--set", 'strategies.a.forecaster={use="bootstrap",resamples=10000000000}'],
        ["--set", "backtest.window=9000000000000000000000"],
        ["--set", "backtest.seed=" + "[" * 2000 + "]" * 2000],
        ["--set", "backtest" + ".seed" * 500 + "=1"],
        [
            "--set",
            "strategies.a.selector="
            + grid(f"{{use='fixed',kappa={grid(range(k, k + 900))}}}" for k in range(1, 40)),
        ],
        ["--cache-gb", "inf"],
        ["--cache-gb", "nan"],
        ["--workers", "1000000"],
    ],
    ids=lambda words: words[-1][:50],
)
def test_an_absurd_size_is_refused(words, capsys):
    assert run(*words) == 2
    assert len(capsys.readouterr().err) < 500


@pytest.mark.parametrize(
    "words",
    [
        "run study.toml --out out --holdings out/trades.csv",
        "run study.toml --out out --set data.benchmark=out/returns.csv",
        "run study.toml --out link --set data.path=out/gross_returns.csv",
        "run study.toml --out out --set data.path=out",
        "report out --holdings link/trades.csv",
        "tune out/best.toml --out out",
        "combine out --members a --out link",
    ],
)
def test_no_command_writes_over_an_input(words, capsys):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/format1/study", "out")
    Path("link").symlink_to("out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert main(words.split()) == 2
    assert "would replace" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_a_console_without_greek_letters(monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["plugins", "cautious"]) == 0
    console.flush()
    assert b"margin" in console.buffer.getvalue()


def test_progress_bars_can_be_turned_off(capsys):
    assert run("--no-progress") == 0
    assert capsys.readouterr().err == ""


def test_the_debugger_opens_inside_the_plugin(monkeypatch):
    Path("broken.py").write_text(
        "from factorsieve import Forecaster\n"
        "class Broken(Forecaster):\n    def forecast(self, history, rng):\n        return 1 / 0\n"
    )
    opened = []
    monkeypatch.setattr(pdb, "post_mortem", opened.append)
    assert run("--pdb", "--workers", "2", "--set", "strategies.a.forecaster=broken:Broken") == 1
    (frames,) = opened
    while frames.tb_next:
        frames = frames.tb_next
    assert frames.tb_frame.f_code.co_qualname == "Broken.forecast"


def test_a_killed_runs_temporary_folder_is_removed_by_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as live:
        stem, pid, rest = live.rsplit("-", 2)
        (dead := Path(f"{stem}-{int(pid) + 4_200_000}-{rest}")).mkdir()
        with scratch_folder():
            assert (Path(live).exists(), dead.exists()) == (True, False)
