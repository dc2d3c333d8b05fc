"""The recommended set on Chinese stocks from the command line: a first run, and what follows it.

python benchmarks/reruns.py DATA_FOLDER
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from factorsieve import Result

MEMBERS = ("bootstrap", "quantile_boost", "chronos")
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


def spelt_out(selector="cautious", combiner="equal_weight"):
    tables = [f'[strategies.{m}]\nforecaster = "{m}"\nselector = "{selector}"\n' for m in MEMBERS]
    tables.append(
        '[strategies.control]\ngenerator = "managed"\nselector = "all"\nrefit_every = 1\n'
        'allocator = "tangency"\n'
    )
    tables.append(f'[ensembles.ensemble]\nmembers = {list(MEMBERS)}\ncombiner = "{combiner}"\n')
    return STUDY + "".join(tables)


def main(data, folder):
    stocks, seconds = pd.read_parquet(data / "china_stocks.parquet"), {}

    def known_on(date):
        table = stocks[stocks["date"] <= date]
        table = table.assign(ret_lead1m=table["ret_lead1m"].mask(table["date"] == date))
        table.to_parquet(folder / "stocks.parquet")

    def timed(name, study, command="run", cache="cache"):
        (folder / "study.toml").write_text(study)
        line = [sys.executable, "-m", "factorsieve_adapters", command, "study.toml"]
        start = time.perf_counter()
        subprocess.run(
            [*line, "--out", name, "--cache", cache], cwd=folder, check=True, capture_output=True
        )
        seconds[name] = time.perf_counter() - start
        print(f"{name:32}{seconds[name]:7.1f} s{seconds[name] / seconds['first']:7.2f}", flush=True)

    known_on("2017-11-30")
    timed("first", STUDY)
    timed("repeated", STUDY)
    timed("another cost", STUDY.replace("= 10", "= 30"))
    timed("another selector", spelt_out(selector="fixed"))
    timed("another combiner", spelt_out(combiner="tangency"))
    known_on("2017-12-31")
    timed("one more month", STUDY)
    before, after = (Result.load(folder / name).positions for name in ("first", "one more month"))
    after = after[after["date"] <= before["date"].max()].reset_index(drop=True)
    print(
        "earlier weights unchanged:",
        before.drop(columns="return").equals(after.drop(columns="return")),
    )
    timed("fifty trials", STUDY + SEARCH, "tune")
    timed("fifty trials, from an empty cache", STUDY + SEARCH, "tune", cache="empty")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
