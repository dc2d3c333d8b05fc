import json
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import pytest
from scipy import stats

from factorsieve import Ensemble, InputError, Result, Strategy
from factorsieve.engine.desk import Desk
from factorsieve.results.significance import deflated_sharpe
from factorsieve_adapters import LocalWorkers, read_experiment, tune
from factorsieve_adapters.cli import main
from fixed_weights import hold
from markets import month_ends, returns_panel, stock_panel, stock_table

ONE = {"s": Strategy(generator="managed", selector="adaptive", allocator="tangency")}
SPACE = {"s.selector.lookback": {"low": 3, "high": 12}, "s.allocator.max_positions": [10, 30, None]}
STUDY = """
data = { path = "stocks.parquet", kind = "forward_returns", asset = "asset", value = "next_return" }
backtest = { start = "2001-06", cost_bps = 10 }
strategies.a = { generator = "managed", forecaster = "faulty:Recent" }
strategies.b = { generator = "pca", refit_every = 12 }
ensembles.mix.members = ["a", "b"]

[tune]
until = "2003-01"
trials = 6

[tune.space]
a.forecaster.window = { low = 6, high = 30 }
"*.allocator.max_positions" = [10, "none"]
"b.selector" = ["all", { use = "fixed", kappa = 2 }]
"""


MEETING = """
import os, time
from pathlib import Path
from factorsieve_plugins import EqualWeight

class Waits(EqualWeight):
    def allocate(self, panel, factors, forecast, chosen):
        Path(f"{os.getpid()}.pid").touch()
        deadline = time.monotonic() + 60
        while len(list(Path().glob("*.pid"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return super().allocate(panel, factors, forecast, chosen)
"""
"""An allocator that holds up the first process's trial until the second has begun one."""


def search(table=None, strategies=ONE, space=SPACE, **options):
    options = {"start": "2001-06", "until": "2003-01", "trials": 4} | options
    return tune(stock_panel(table), strategies, space, **options)


@pytest.fixture
def file(tmp_path):
    stock_table(assets=20).to_parquet(tmp_path / "stocks.parquet")
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def test_best_toml_runs_the_winner(file, tmp_path):
    out = tmp_path / "tuned"
    assert main(["tune", str(file), "--out", str(out), "--set", "tune.trials=3"]) == 0
    assert main(["run", str(out / "best.toml"), "--out", str(tmp_path / "best")]) == 0
    assert main(["run", str(out / "best.toml"), "--out", str(out)]) == 2  # would remove the study
    found, best = json.loads((out / "tuning.json").read_text()), Result.load(tmp_path / "best")
    assert best.returns["mix"].equals(Result.load(out).returns["mix"])
    assert found["scores"]["tuned"] == pytest.approx(
        {
            "tuning": pd.read_csv(out / "trials.csv").query("state == 'COMPLETE'")["value"].max(),
            "held back": best.summary("2003-02").loc["mix", "sharpe"],
        }
    )
    untuned = read_experiment(file).run().summary("2003-02").loc["mix", "sharpe"]
    assert found["scores"]["untuned"]["held back"] == pytest.approx(untuned)


def test_tuning_never_sees_the_held_back_periods():
    table = stock_table()
    table.loc[table["date"] >= "2003-01-31", "next_return"] *= -0.5
    first, second = search(), search(table)
    pd.testing.assert_frame_equal(first.trials, second.trials)
    assert first.scores.loc["tuned", "held back"] != second.scores.loc["tuned", "held back"]


@pytest.fixture(scope="module")
def whole():
    return search(trials=16, at_once=2)


def test_a_resumed_study_is_the_uninterrupted_one_and_lagging_trials_are_pruned(whole, tmp_path):
    search(folder=tmp_path, trials=5, at_once=2)
    resumed = search(folder=tmp_path, trials=16, at_once=2)
    pd.testing.assert_frame_equal(resumed.trials, whole.trials)
    assert set(whole.trials["state"]) == {"COMPLETE", "PRUNED"}


@pytest.mark.parametrize(
    ("extra", "table"), [({"controls": 3}, "controls"), ({"explain": True}, "r_squared")]
)
def test_a_study_resumes_whether_or_not_controls_and_explain_are_on(tmp_path, extra, table):
    search(folder=tmp_path, trials=1)
    on = search(folder=tmp_path, trials=2, **extra)
    off = search(folder=tmp_path, trials=3)
    pd.testing.assert_frame_equal(off.trials[:2], on.trials)
    assert len(getattr(on.result, table)())
    with pytest.raises(InputError, match=next(iter(extra))):
        getattr(off.result, table)()


def test_a_killed_process_leaves_no_trial_running(tmp_path):
    search(folder=tmp_path, trials=2)
    study = f"Study(Path(r'{tmp_path}'), {{}}, ['sharpe'], 0)"
    code = f"from factorsieve_adapters.tuning.studies import Path, Study; {study}.ask()"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert search(folder=tmp_path, trials=4).trials["state"].tolist() == ["COMPLETE"] * 4


def test_two_processes_share_a_study(file, tmp_path):
    command = [sys.executable, "-m", "factorsieve_adapters", "tune", str(file), "--out", "shared"]
    (tmp_path / "meeting.py").write_text(MEETING)
    file.write_text(
        STUDY.partition("strategies.a")[0]
        + 'strategies.s.allocator = "meeting:Waits"\n'
        + 'tune = { until = "2003-01", trials = 10, space."s.window" = { low = 2, high = 99 } }'
    )
    processes = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    backend = optuna.storages.journal.JournalFileBackend(str(tmp_path / "shared/study.journal"))
    trials = optuna.load_study(
        study_name=None, storage=optuna.storages.JournalStorage(backend)
    ).trials
    assert len(trials) in (10, 11)
    assert len({trial.user_attrs["owner"][1] for trial in trials}) == 2
    assert len(Result.load(tmp_path / "shared").returns) == 32


def test_trials_spread_over_workers(whole):
    with LocalWorkers(2) as workers:
        spread = search(executor=workers, trials=13, at_once=2)
    pd.testing.assert_frame_equal(spread.trials, whole.trials[:13])


@pytest.mark.parametrize("objective", ["sortino", "volatility", "pinball"])
def test_each_objective_picks_its_own_best(objective):
    strategies = {"s": Strategy(generator="managed", forecaster="faulty:Recent")}
    found = search(
        None, strategies, {"s.forecaster.window": [2, 5, 30]}, objective=objective, trials=5
    )
    best = found.trials["value"].agg("max" if objective == "sortino" else "min")
    assert found.scores.loc["tuned", "tuning"] == pytest.approx(best)
    assert found.trials["value"].nunique() > 1


def test_on_pure_noise_nothing_is_discovered():
    assets = [f"A{i}" for i in range(40)]
    strategies = {"s": Strategy(allocator={"use": "faulty:Only", "asset": "A0"})}
    space = {"s.allocator.asset": assets}
    found = []
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(0, 0.05, (96, 40))
        panel = returns_panel(pd.DataFrame(noise, month_ends(96), assets))
        found.append(tune(panel, strategies, space, start=2002, until=2004, trials=20, prune=False))
    tuning, held_back = np.array([each.scores.loc["tuned"] for each in found]).T
    assert tuning.mean() > 0.7  # the search does find luck
    assert abs(held_back.mean()) < 2 / np.sqrt(5 * 3)  # two standard errors of 15 years' Sharpe
    assert max(each.deflated_sharpe for each in found) < 0.95
    assert "no discovery" in str(found[0])


def test_the_deflated_sharpe_ratio_follows_its_formula():
    rng = np.random.default_rng(0)
    returns, sharpes = 0.02 + 0.03 * rng.standard_t(5, 200), rng.normal(0, 0.2, 100)
    ratio = returns.mean() / returns.std(ddof=1)
    best_of_100 = 2.5306  # the approximation to the expected maximum of 100 standard normals
    spread = 1 - stats.skew(returns) * ratio + (stats.kurtosis(returns) + 2) / 4 * ratio**2
    z = (ratio - sharpes.std(ddof=1) * best_of_100) * np.sqrt(199 / spread)
    assert deflated_sharpe(returns, sharpes) == pytest.approx(stats.norm.cdf(z), abs=1e-4)


def test_an_undefined_sharpe_ratio_never_wins():
    panel = returns_panel({"flat": [0.1] * 40, "A": np.resize([0.03, -0.02], 40).tolist()})
    strategies = {"s": Strategy(allocator={"use": "faulty:Only", "asset": "A"})}
    found = tune(
        panel,
        strategies,
        {"s.allocator.asset": ["flat", "A"]},
        start="2000-03",
        until=2001,
        cost_bps=0,
        trials=6,
    )
    assert found.best == {"s.allocator.asset": "A"}
    assert "FAIL" in found.trials["state"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {}}, "empty"),
        ({"space": {"t.window": [20]}}, "starts with the target"),
        ({"space": {"s.selector.lookbak": [3]}}, "Did you mean 'lookback'"),
        ({"space": {"s.selector.lookback": {"low": 0, "high": 9}}}, "greater than 0"),
        ({"space": {"s.selector.lookback": {"low": 1.0, "high": 9.0}}}, "valid integer"),
        ({"space": {"s.selector.inertia": {"low": 3, "high": 1}}}, "'low' must be below"),
        ({"space": {"s.selector.inertia": 3}}, "a range or a list"),
        ({"space": {"s.window": [1]}}, "No trial gave a score.*needs a window"),
        ({"until": ["2003-01", "2002-06"]}, "each date must be in a later period"),
        ({"until": ["2002-06", "2003-01"], "every": 6}, "list of dates, or as one date"),
        ({"objective": ["sharpe", "sharpe"]}, "different ones"),
        ({"objective": "information_ratio"}, "needs a benchmark"),
        ({"until": "2009"}, "0 held back"),
        ({"objective": "pinball"}, "needs a forecaster of the next return"),
        ({"objective": "profit"}, "objective"),
        ({"strategies": ONE | {"t": ONE["s"]}}, "name what to tune"),
        ({"strategies": ONE | {"e": Ensemble(members=["s"])}, "target": "f"}, "name what"),
    ],
)
def test_a_bad_search_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        search(**options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": stock_table(seed=1)}, "other data"),
        ({"space": {"s.selector.lookback": [3, 4]}}, "other search space"),
        ({"cost_bps": 5}, "other backtest settings"),
    ],
)
def test_a_study_is_not_resumed_on_other_terms(tmp_path, change, message):
    search(folder=tmp_path, trials=1)
    with pytest.raises(InputError, match=message):
        search(folder=tmp_path, **change)


def test_members_that_no_trial_changes_are_walked_once(monkeypatch):
    strategies = {
        "a": Strategy(allocator="equal_weight"),
        "b": Strategy(allocator="min_variance", generator="pca", refit_every=99),
        "mix": Ensemble(members=["a", "b"], combiner="exponential"),
    }
    traded, wanted = [], Desk.wanted

    def counted(desk, t, order):
        traded.append((desk.caller.strategies[0], t))
        return wanted(desk, t, order)

    monkeypatch.setattr(Desk, "wanted", counted)
    found = search(None, strategies, {"mix.combiner.rate": {"low": 0.1, "high": 9.0}}, prune=False)
    first = traded[0][1]
    assert (traded.count(("b", first)), traded.count(("mix", first))) == (2, 6)
    tuned = found.result.summary(end="2003-01").loc["mix", "sharpe"]
    assert found.trials["value"].max() == tuned


def test_the_recommended_set_can_be_written_out_and_read_again(file):
    file.write_text(STUDY.partition("strategies.a")[0])
    first = read_experiment(file)
    file.write_text(first.to_toml())
    for name, part in read_experiment(file).strategies.items():
        assert part.model_dump() == first.strategies[name].model_dump()


def test_a_trial_that_lost_everything_cannot_win():
    swings = np.tile([0.01, -0.01], 30)
    risky = np.where(np.arange(60) == 35, -0.3, 0.2 + swings)
    panel = returns_panel({"risky": risky, "dull": 0.001 + swings})
    choices = [hold(risky=4.0).allocator, hold(dull=1.0).allocator]
    options = {"start": "2000-06", "until": "2003-01", "trials": 6, "prune": False}
    found = tune(panel, {"s": hold(dull=1.0)}, {"s.allocator": choices}, **options)
    assert found.strategies["s"].allocator.weights == {"dull": 1.0}
    assert (found.trials["state"] == "FAIL").any()
