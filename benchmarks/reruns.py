"""The recommended set on Chinese stocks from the command line: a first run, and what follows it.

python benchmarks/reruns.py DATA_FOLDER [reruns] [month] [trials] [controls] [--cache FOLDER]

Each line has the seconds, and their ratio to the first run. With a --cache that an earlier call
has filled, the first run is not timed again.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from factorsieve import Result, Strategy, backtest, recommended, simulate_market
from factorsieve_adapters import read_experiment, read_panel
from factorsieve_plugins import CAE

STUDY = """
data = { path = "stocks.parquet", kind = "forward_returns", asset = "id", value = "ret_lead1m" }
backtest = { start = "2010-02", cost_bps = 10 }
"""
SEARCH = """
[tune]
until = "2014-12"
trials = 50

[tune.space]
"*.selector.margin" = { low = 0.0, high = 3.0 }
"*.allocator.trust" = { low = 0.01, high = 1.0, log = true }
"*.allocator.max_positions" = { low = 100, high = 500 }
"""
PARTS = ["reruns", "month", "trials", "controls"]


def on_china(data, parts, folder, cache):
    stocks, first = pd.read_parquet(data / "china_stocks.parquet"), cache / "first run's seconds"

    def known_on(date):
        table = stocks[stocks["date"] <= date]
        table = table.assign(ret_lead1m=table["ret_lead1m"].mask(table["date"] == date))
        table.to_parquet(folder / "stocks.parquet")

    def timed(name, *changes, command=("run",)):
        line = [sys.executable, "-m", "factorsieve_adapters", *command, "study.toml"]
        line += ["--out", name, "--cache", cache, *(f"--set={each}" for each in changes)]
        start = time.perf_counter()
        subprocess.run(line, cwd=folder, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        if name == "first":
            seconds = float(first.read_text()) if first.exists() else seconds
            first.write_text(str(seconds))
        print(f"{name:32}{seconds:7.1f} s{seconds / float(first.read_text()):7.2f}", flush=True)

    known_on("2017-11-30")
    (file := folder / "study.toml").write_text(STUDY)
    file.write_text(read_experiment(file).to_toml() + SEARCH)  # spelt out, for --set to change
    timed("first")
    if "reruns" in parts:
        timed("repeated")
        timed("another combiner", "ensembles.ensemble.combiner=stack")
        timed("another cost", "backtest.cost_bps=30")
        timed("another selector for one member", "strategies.bootstrap.selector=fixed")
    if "trials" in parts:
        timed("fifty trials", command=["tune"])
        timed("fifty trials on two workers", command=["tune", "--workers", "2"])
    if "month" in parts:
        known_on("2017-12-31")
        timed("one more month")
        before, after = (Result.load(folder / n).positions for n in ("first", "one more month"))
        after = after[after["date"] <= before["date"].max()].reset_index(drop=True)
        same = before.drop(columns="return").equals(after.drop(columns="return"))
        print("earlier weights unchanged:", same)


def controls(cache):
    """On the demo's market and strategies, but for Chronos, with their fits cached."""
    table = simulate_market(assets=400, periods=180)
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    strategies = recommended(CAE(factors=10, experts=8), None)
    options = {"start": "2007-01", "sell_on_exit": True, "cache": cache}
    backtest(panel, strategies, cost_bps=0, **options)
    count = sum(isinstance(each, Strategy) for each in strategies.values())
    for draws in (0, 19):
        start = time.perf_counter()
        backtest(panel, strategies, controls=draws, **options)
        print(f"{count} strategies of the demo, {draws} draws{time.perf_counter() - start:7.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if set(arguments.parts) - {"controls"}:
            store = (arguments.cache or Path(scratch) / "cache").absolute()
            on_china(arguments.data, arguments.parts, Path(scratch), store)
        if "controls" in arguments.parts:
            controls(Path(scratch) / "demo")
