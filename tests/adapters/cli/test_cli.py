import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from huggingface_hub import snapshot_download

from factorsieve import Ensemble, Result, Strategy, backtest
from factorsieve_adapters import read_experiment
from factorsieve_adapters.cli import main
from factorsieve_plugins import CAE
from markets import month_ends, stock_panel, stock_table

DATA = """
[data]
path = "stocks.parquet"
kind = "forward_returns"
asset = "asset"
value = "next_return"
risk_free = { path = "rates.csv", column = "RF", percent = true }

[backtest]
start = "2003-01"
cost_bps = 10
"""
STRATEGIES = """
[strategies.boot]
generator = { use = "cae", factors = 3, experts = 2, max_epochs = 2 }

[strategies."[bold]pca"]
generator = "pca"

[ensembles.mix]
members = ["boot", "[bold]pca"]
"""
BLANK = """
from factorsieve import Forecast, Forecaster

class Blank(Forecaster):
    def forecast(self, history, rng):
        return Forecast(history.mean() * float("nan"), history.quantile([0.1, 0.9]))
"""


@pytest.fixture
def file(tmp_path):
    stock_table().to_parquet(tmp_path / "stocks.parquet")
    pd.DataFrame({"RF": 0.25, "other": 1.0}, month_ends(60)).to_csv(tmp_path / "rates.csv")
    (tmp_path / "blank_forecaster.py").write_text(BLANK)
    (tmp_path / "study.toml").write_text(DATA + STRATEGIES)
    return tmp_path / "study.toml"


def python(code, **environment):
    command = [sys.executable, "-c", code]
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_command_line_gives_what_python_gives(file, capsys):
    out = file.parent / "out"
    assert main(["run", str(file), "--out", str(out), "--set", "backtest.seed=3"]) == 0
    strategies = {
        "boot": Strategy(generator=CAE(factors=3, experts=2, max_epochs=2)),
        "[bold]pca": Strategy(generator="pca"),
        "mix": Ensemble(members=["boot", "[bold]pca"]),
    }
    panel = stock_panel(risk_free=pd.Series(0.0025, month_ends(60)))
    expected = backtest(panel, strategies, start="2003-01", cost_bps=10, seed=3)
    pd.testing.assert_frame_equal(Result.load(out).returns, expected.returns, check_exact=True)
    assert "[bold]pca" in capsys.readouterr().out
    manifest = json.loads((out / "run.json").read_text())
    assert manifest["data"]["fingerprint"] == expected.data["fingerprint"]
    assert manifest["settings"]["strategies"]["boot"]["generator"]["experts"] == 2
    assert {"factorsieve", "torch"} <= manifest["versions"].keys()


def test_a_file_with_no_strategy_runs_the_recommended_set(file):
    file.write_text(DATA)
    strategies = read_experiment(file).strategies
    members = ("bootstrap", "quantile_boost", "chronos", "pool", "nonlinear")
    assert list(strategies) == [*members, "ensemble", "control"]
    assert strategies["ensemble"].members == members


def test_overrides_and_a_model_folder_beside_the_file(file):
    (file.parent / "weights").symlink_to(snapshot_download("amazon/chronos-bolt-tiny"))
    overrides = [
        'strategies."[bold]pca".generator.factors=2',
        "strategies.boot.forecaster={use='chronos', model='weights'}",
        "backtest.start=2002-06",
    ]
    experiment = read_experiment(file, overrides)
    assert experiment.strategies["[bold]pca"].generator.factors == 2
    assert experiment.strategies["boot"].forecaster.model == str(file.parent / "weights")
    assert experiment.backtest["start"] == "2002-06"


@pytest.mark.parametrize(
    ("override", "code", "message"),
    [
        (
            "strategies.boot.ranker=uncertain",
            2,
            "study.toml: [strategies.boot] ranker: There is no",
        ),
        ("strategies.boot.generator.expert=3", 2, "Did you mean 'experts'"),
        ("backtest.cost=3", 2, "[backtest] Backtest has no parameter 'cost'"),
        ("backtests.seed=3", 2, "unknown table 'backtests'"),
        ("data.value=ret", 2, "stocks.parquet: value: there is no column 'ret'"),
        ("data.path=absent.csv", 2, "absent.csv: There is no such file"),
        ("data.risk_free.column=rate", 2, "rates.csv: column: there is no column 'rate'"),
        ("backtest.start=2000-05", 2, "too little history"),
        ("seed", 2, "must look like"),
        ("strategies.boot.forecaster=blank_forecaster:Blank", 1, "center must be finite"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(file, capsys, override, code, message):
    assert main(["run", str(file), "--out", str(file.parent / "out"), "--set", override]) == code
    printed = capsys.readouterr().err
    assert message in printed
    assert "Traceback" not in printed
    assert not (file.parent / "out").exists()


def test_listing_plugins_imports_no_heavy_library():
    printed = python(
        "import sys; from factorsieve_adapters.cli import main;"
        "main(['plugins']); main(['plugins', 'cae']);"
        "print({'torch', 'lightgbm', 'chronos', 'scipy', 'sklearn', 'cvxpy'} & set(sys.modules))"
    )
    assert "quantile_boost" in printed
    assert "max_epochs" in printed
    assert printed.endswith("set()\n")


@pytest.mark.parametrize("order", [1, -1])
def test_torch_and_lightgbm_run_in_either_order(order):
    printed = python(
        "from factorsieve import Strategy, backtest; from markets import stock_panel\n"
        "both = [Strategy(generator={'use': 'cae', 'experts': 2, 'max_epochs': 1}),"
        " Strategy(generator='pca', forecaster='quantile_boost')]\n"
        f"for s in both[::{order}]:"
        " print(len(backtest(stock_panel(), {'s': s}, start=2004).returns))",
    )
    assert printed == "1\n1\n"


def test_without_a_network_the_demo_says_that_it_left_chronos_out(tmp_path):
    printed = python(
        "from factorsieve_adapters.cli import demo, main; import markets\n"
        "demo.simulate_market = markets.small_demo_market\n"
        f"main(['demo', '--out', r'{tmp_path}/out'])",
        HF_HUB_OFFLINE="1",
        HF_HOME=str(tmp_path / "empty"),
    )
    assert "SIMULATED" in printed
    assert "left Chronos out" in printed
    result = Result.load(tmp_path / "out")
    assert list(result.returns) == ["bootstrap", "quantile_boost", "pool", "ensemble", "control"]
