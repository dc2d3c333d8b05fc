"""A grid of 100 selector, allocator and mandate settings on Chinese stocks, on one worker and two.

python benchmarks/grid_workers.py DATA_FOLDER [--start 2010-02] [--command-line]

The fits and forecasts are cached first, and each timed run gets its own copy of that cache. One
worker is the plain loop, as with `--workers 1`. Times include starting the workers and, with
`--command-line`, reading the data, saving the result and writing its report.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from factorsieve import Result, backtest
from factorsieve_adapters import LocalWorkers, read_experiment

STUDY = """
data = { path = 'PATH', kind = "forward_returns", asset = "id", value = "ret_lead1m" }
backtest = { start = "START", cost_bps = 10 }

[strategies.g]
generator = { use = "cae", experts = 2, max_epochs = 2 }  # how good the fit is bears on no time
"""
GRID = """
selector = { grid = [
    "all", "cautious", "adaptive", { use = "fixed", kappa = 5 }, { use = "fixed", kappa = 10 },
] }
allocator = { grid = ["sparse_tangency", "tangency"] }

[strategies.g.mandate]
long_only = { grid = [true, false] }
max_positions = { grid = [50, 100, 150, 200, 300] }
max_weight = 0.05
"""


def main(options, folder):
    data = (options.data / "china_stocks.parquet").absolute()
    study = STUDY.replace("PATH", str(data)).replace("START", options.start)
    (file := folder / "study.toml").write_text(study + "selector = { use = 'fixed', kappa = 1 }")
    read_experiment(file).run(cache=folder / "fits")
    file.write_text(study + GRID)
    seconds, results = {}, {}
    for count in (1, 2):
        cache = shutil.copytree(folder / "fits", folder / f"cache {count}")
        if options.command_line:
            line = [sys.executable, "-m", "factorsieve_adapters", "run", file, "--cache", cache]
            line += ["--workers", str(count), "--out", folder / str(count)]
            start = time.perf_counter()
            subprocess.run(line, check=True, capture_output=True)
            seconds[count] = time.perf_counter() - start
            results[count] = Result.load(folder / str(count))
        else:
            experiment = read_experiment(file)
            panel = experiment.read_panel()
            start, own = time.perf_counter(), time.process_time()
            with LocalWorkers(count) if count > 1 else nullcontext() as workers:
                settings = experiment.backtest | {"cache": cache, "executor": workers}
                results[count] = backtest(panel, experiment.strategies, **settings)
            seconds[count] = time.perf_counter() - start
            print(f"processor time of the main process: {time.process_time() - own:.1f} s")
        periods, strategies = results[count].returns.shape
        print(
            f"{strategies} strategies, {periods} months, {count} worker(s): {seconds[count]:.1f} s"
        )
    for name, table in vars(results[1]).items():
        if isinstance(table, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(results[2], name), table, check_exact=True)
    print(f"{seconds[1] / seconds[2]:.2f} times as fast, and every table is identical")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--start", default="2010-02", help="a later one is quicker, and gains less")
    parser.add_argument("--command-line", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
