"""However a run is spread out or interrupted, it gives the result of a plain one."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack

import pytest

from factorsieve import Cache, InputError, PluginError, Result, Strategy, backtest, hookimpl
from factorsieve.work import submitter
from factorsieve_adapters import DaskWorkers, LocalWorkers, read_experiment
from factorsieve_adapters.cli import main
from factorsieve_plugins import CAE, Bootstrap
from markets import assert_same, stock_table

STUDY = """
data = { path = "stocks.parquet", kind = "forward_returns", asset = "asset", value = "next_return" }
backtest = { start = "2002-01", cost_bps = 10, refit_every = 4 }

[strategies.cae]
generator = { use = "cae", factors = 4, experts = 2, max_epochs = 8 }
forecaster = { grid = ["bootstrap", "quantile_boost"] }

[strategies.pca]
generator = "pca"

[ensembles.mix]
members = ["cae", "pca"]
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    stock_table(assets=40, periods=48).to_parquet(folder / "stocks.parquet")
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


@pytest.fixture(scope="module")
def plain(file):
    return read_experiment(file).run()


def test_two_local_workers(file, plain, tmp_path):
    assert main(["run", str(file), "--out", str(tmp_path), "--workers", "2"]) == 0
    assert_same(Result.load(tmp_path), plain)


def test_a_plugin_from_a_notebook_runs_on_workers_and_its_errors_come_back(file):
    class Fails(Bootstrap):
        def forecast(self, history, rng):
            return 1 / 0

    strategies = {"mine": Strategy(generator="managed", forecaster=Fails())}
    with LocalWorkers(2) as workers, pytest.raises(PluginError, match="'mine' on") as caught:
        backtest(read_experiment(file).read_panel(), strategies, start=2003, executor=workers)
    assert "in forecast\nZeroDivisionError" in str(caught.value.__cause__)


def hear_ctrl_c():
    """A background job inherits a deaf ear."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def test_a_run_killed_at_random_moments_resumes(file, plain, tmp_path):
    arguments = ["run", str(file), "--out", str(tmp_path / "out"), "--cache", str(tmp_path / "c")]
    cache, rng = Cache(tmp_path / "c"), random.Random(0)
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        goal = cache.usage()[0] + rng.randint(3, 15)
        command = [sys.executable, "-m", "factorsieve_adapters", *arguments]
        with subprocess.Popen(
            command, stderr=subprocess.DEVNULL, preexec_fn=hear_ctrl_c
        ) as process:
            while cache.usage()[0] < goal and process.poll() is None:
                time.sleep(0.002)
            process.send_signal(stop)
        assert process.returncode != 0
        assert not (tmp_path / "out").exists()
    assert main(arguments) == 0
    assert_same(Result.load(tmp_path / "out"), plain)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_a_dask_cluster_that_loses_a_worker(file, plain, tmp_path):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with ExitStack() as stack:

        def start(*arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        worker = "worker", address, "--nthreads", "1", "--no-nanny"
        victim, with_gpu = start(*worker), start(*worker, "--resources", "GPU=1")

        class Saboteur:
            @hookimpl
            def factorsieve_work_done(self, done):
                if done == 1:
                    victim.kill()

        workers = stack.enter_context(DaskWorkers(address, timeout=60))
        workers._client.wait_for_workers(2)
        for part, places in (
            (CAE(), {with_gpu.pid}),
            (CAE(device="cpu"), {victim.pid, with_gpu.pid}),
        ):
            tasks = [submitter(workers, [part])(os.getpid) for _ in range(20)]
            assert {task.result() for task in tasks} == places
        result = read_experiment(file).run(executor=workers, observers=[Saboteur()])
        assert victim.wait() == -signal.SIGKILL
    assert_same(result, plain)


def test_an_unreachable_scheduler_is_a_clear_error():
    with pytest.raises(InputError, match="cannot be reached"):
        DaskWorkers(f"tcp://127.0.0.1:{free_port()}", timeout=0.3)


def test_a_task_that_kills_dasks_workers_is_a_broken_executor():
    import dask
    from distributed import LocalCluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "n_workers": 1,
        "silence_logs": 50,
    }
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(**local, processes=True, scheduler_kwargs={"dashboard": False}) as cluster,
        DaskWorkers(cluster.scheduler_address, timeout=60) as workers,
    ):
        assert workers.submit(abs, -2).result() == 2
        with pytest.raises(BrokenExecutor, match="died"):
            workers.submit(os._exit, 1).result()
