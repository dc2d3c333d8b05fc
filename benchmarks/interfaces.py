"""Everything else that users call, on a small, a wide and a daily market.

python benchmarks/interfaces.py [--market daily] [--only pca] [--tested 6]

It prints the seconds elapsed, and those of processor time, which other jobs disturb less.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from factorsieve import Result, Strategy, backtest, simulate_market
from factorsieve.checks import audit
from factorsieve_adapters import read_panel, write_report

# Assets, periods, the step between dates, and periods tested.
MARKETS = {
    "small": (100, 144, "ME", 24),
    "wide": (10_000, 144, "ME", 24),
    "daily": (300, 2000, "B", 250),
}
GENERATORS = ["cae", "managed", "ipca", "pca", "sparse_pca", "asymmetric_ae"]
STRATEGIES = {
    **{name: {"generator": name} for name in GENERATORS},
    "quantile_boost": {"generator": "cae", "forecaster": "quantile_boost"},
    "equal_weight": {"allocator": "equal_weight"},
    **{
        name: {"generator": "pca", "selector": "all", "allocator": allocator}
        for name, allocator in {
            "min_variance": "min_variance",
            "long-only": {"use": "min_variance", "long_only": True},
            "factor covariance": {"use": "min_variance", "covariance": "factor", "long_only": True},
            "mean_variance": "mean_variance",
        }.items()
    },
}
STUDY = """
data = {{ path = "m.parquet", kind = "forward_returns", asset = "asset", value = "next_return" }}
backtest.start = "{start:%F}"
strategies.s.generator = "managed"
"""


def clocks():
    """Elapsed time, and the processor time of this process and its children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def timings(folder, assets, periods, step, tested, only):
    table = simulate_market(assets, periods, 20, seed=7)
    days = pd.date_range("2000-01-31", periods=periods, freq=step)
    table["date"] = days[np.unique(table["date"], return_inverse=True)[1]]
    table["next_return"] /= np.sqrt(21) if step == "B" else 1
    table.to_parquet(folder / "m.parquet")
    (folder / "study.toml").write_text(STUDY.format(start=(start := days[-tested])))
    layout = {"kind": "forward_returns", "asset": "asset", "value": "next_return"}
    panel = read_panel(table, **layout)
    managed = {"s": Strategy(generator="managed")}
    result = backtest(panel, managed, start=start)

    def command(*arguments):
        line = [sys.executable, "-m", "factorsieve_adapters", *arguments]
        subprocess.run(line, cwd=folder, check=True, capture_output=True)

    work = {
        "read_panel": lambda: read_panel(folder / "m.parquet", **layout),
        **{
            name: lambda parts=parts: backtest(panel, {"s": Strategy(**parts)}, start=start)
            for name, parts in STRATEGIES.items()
        },
        "save": lambda: result.save(folder / "out"),
        "load": lambda: Result.load(folder / "out"),
        "write_report": lambda: write_report(result, folder / "page.html"),
        "audit of managed": lambda: audit(panel, managed, start=start),
        "factorsieve run": lambda: command("run", "study.toml", "--out", "cli", "--cache", "c"),
        "the same, cached": lambda: command("run", "study.toml", "--out", "cli", "--cache", "c"),
        "factorsieve --help": lambda: command("--help"),
    }
    for name in only or work:
        began = clocks()
        work[name]()
        yield name, clocks() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", action="append", choices=MARKETS)
    parser.add_argument("--only", action="append")
    parser.add_argument("--tested", type=int, help="periods to test, in place of the market's own")
    options = parser.parse_args()
    for market in options.market or MARKETS:
        *shape, tested = MARKETS[market]
        with tempfile.TemporaryDirectory() as folder:
            for name, seconds in timings(
                Path(folder), *shape, options.tested or tested, options.only
            ):
                print(f"{market:7}{name:20}{seconds[0]:8.2f}{seconds[1]:8.2f}", flush=True)
