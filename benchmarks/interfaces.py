"""Everything else that users call, on a small, a wide and a daily market.

python benchmarks/interfaces.py [--market daily] [--only pca] [--tested 6] [--in-full]

It prints the seconds elapsed, and those of processor time, which other jobs disturb less.
On the wide market the slowest generators are extrapolated from one window, and labelled so.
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
from factorsieve_plugins import AsymmetricAE, SparsePCA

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


def timed(work, *arguments):
    began = clocks()
    work(*arguments)
    return clocks() - began


def one_fit(generator, window):
    return timed(generator.fit, window, None, np.random.default_rng(0))


def autoencoder_fit(window):
    """The default 200 epochs, from 1 and 51: training has a fixed cost for every 50."""
    AsymmetricAE().placement()  # imports PyTorch, which only the first fit would pay for
    short, long = (one_fit(AsymmetricAE(max_epochs=epochs), window) for epochs in (1, 51))
    return short + (long - short) * 199 / 50


# Refitted monthly, these would take minutes to half an hour on the wide market.
EXTRAPOLATED = {
    "sparse_pca": (lambda window: one_fit(SparsePCA(), window), "one fit"),
    "asymmetric_ae": (autoencoder_fit, "fits of 1 and 51 epochs"),
}


def timings(folder, assets, periods, step, tested, only, extrapolated):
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
        if name in extrapolated:
            fit, basis = extrapolated[name]
            # The last date has a decision too, though no return follows it.
            fits, seconds = tested + 1, fit(panel.until(start, window=120))
            yield name, fits * seconds, f"  extrapolated to {fits} fits from {basis}"
        else:
            yield name, timed(work[name]), ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", action="append", choices=MARKETS)
    parser.add_argument("--only", action="append")
    parser.add_argument("--tested", type=int, help="periods to test, in place of the market's own")
    parser.add_argument("--in-full", action="store_true", help="extrapolate nothing")
    options = parser.parse_args()
    for market in options.market or MARKETS:
        *shape, tested = MARKETS[market]
        extrapolated = EXTRAPOLATED if market == "wide" and not options.in_full else {}
        with tempfile.TemporaryDirectory() as folder:
            for name, seconds, note in timings(
                Path(folder), *shape, options.tested or tested, options.only, extrapolated
            ):
                print(f"{market:7}{name:20}{seconds[0]:8.2f}{seconds[1]:8.2f}{note}", flush=True)
