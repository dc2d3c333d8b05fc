"""What users call, from Python and the command line, on a small, a wide and a daily market.

python benchmarks/interfaces.py [--market daily] [--only pca] [--tested 6] [--in-full]

It prints the seconds elapsed, and those of processor time, which other jobs disturb less.
On the wide market `sparse_pca` is extrapolated from one fit, and the dense `dcc` is left out.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from copy import copy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from factorsieve import (
    Result,
    Strategy,
    backtest,
    capacity,
    decide,
    recommended,
    score,
    simulate_market,
)
from factorsieve.checks import audit
from factorsieve_adapters import read_panel, tune, write_report
from factorsieve_plugins import SparsePCA

# Assets, periods, the step between dates, and periods tested.
MARKETS = {
    "small": (100, 144, "ME", 24),
    "wide": (10_000, 144, "ME", 24),
    "daily": (300, 2000, "B", 250),
}
LAYOUT = {"kind": "forward_returns", "asset": "asset", "value": "next_return", "price": "close"}
LAYOUT["characteristics"] = [f"c{i + 1}" for i in range(20)]
IMPACT = {"costs": {"use": "impact", "volume": "traded"}, "capital": 1e8}
FUND = {
    "long_only": True,
    "max_positions": 60,
    "max_weight": 0.05,
    "max_turnover": 0.2,
    "benchmark": "equal_weight",
    "exposures": [{"column": "sector", "min": -0.03, "max": 0.03}],
}
GENERATORS = ["cae", "managed", "random_features", "ipca", "pca", "sparse_pca", "asymmetric_ae"]


def least_risk(generator="pca", mandate=None, **allocator):
    parts = {"generator": generator, "selector": "all", "mandate": mandate}
    return parts | {"allocator": {"use": "min_variance", **allocator}}


STRATEGIES = {
    **{name: {"generator": name} for name in GENERATORS},
    **{name: {"generator": "managed", "forecaster": name} for name in ("quantile_boost", "pool")},
    "equal_weight": {"allocator": "equal_weight"},
    "own score": {"allocator": {"use": "score", "column": "c1"}},
    "long-only fund": {"generator": "managed", "mandate": FUND},
    "volatility aim": {"generator": "managed", "mandate": {"volatility": 0.1}},
    "min_variance": least_risk(),
    "long-only": least_risk(long_only=True),
    "under a mandate": least_risk(mandate={"long_only": True, "max_weight": 0.05}),
    "factor covariance": least_risk(covariance="factor", long_only=True),
    "dcc": least_risk(None, covariance="dcc") | {"rebalance_every": "monthly"},
    "mean_variance": {"generator": "pca", "selector": "all", "allocator": "mean_variance"},
}
SPACE = {"s.allocator.residual_power": {"low": 0.0, "high": 1.0}}
STUDY = """
strategies.s = {{ generator = "managed", forecaster = "pool" }}
[data]
path = "m.parquet"
{layout}
[backtest]
start = "{start:%F}"
costs = {{ use = "impact", volume = "traded" }}
capital = 1e8
[tune]
until = "{until:%F}"
trials = 10
space = {{ "s.allocator.residual_power" = {{ low = 0.0, high = 1.0 }} }}
"""


def timed(work):
    """Elapsed time, and the processor time of this process and its children."""
    began = np.array([time.perf_counter(), sum(os.times()[:4])])
    work()
    return np.array([time.perf_counter(), sum(os.times()[:4])]) - began


def market(assets, periods, step):
    table = simulate_market(assets, periods, 20, seed=7)
    days = pd.date_range("2000-01-31", periods=periods, freq=step)
    table["date"] = days[np.unique(table["date"], return_inverse=True)[1]]
    table["next_return"] /= np.sqrt(21) if step == "B" else 1
    number = table["asset"].factorize()[0]
    table["sector"] = np.array(list("ABCDEFGHIJ"))[number % 10]
    return table.assign(traded=1e6 * (1 + number % 97), close=20.0 + number % 50), days


def timings(folder, name, tested, only, in_full):
    table, days = market(*MARKETS[name][:3])
    table.to_parquet(folder / "m.parquet")
    start, until = days[-tested], days[-tested // 3]
    layout = "\n".join(f"{key} = {value!r}" for key, value in LAYOUT.items())
    (folder / "study.toml").write_text(STUDY.format(layout=layout, start=start, until=until))
    panel, one = (
        read_panel(table, **LAYOUT),
        {"s": Strategy(generator="managed", forecaster="pool")},
    )
    result, options = backtest(panel, one, start=start), {"start": start, **IMPACT}

    def afresh(function, *arguments, **named):
        """On a copy of the panel, which has nothing that an earlier call worked out."""
        return lambda: function(copy(panel), *arguments, **named)

    def command(verb, *more, cache="none"):
        line = [sys.executable, "-m", "factorsieve_adapters", verb, "study.toml", "--out", verb]
        subprocess.run(
            [*line, "--cache", cache, *more], cwd=folder, check=True, capture_output=True
        )

    work = {
        "read_panel": partial(read_panel, folder / "m.parquet", **LAYOUT),
        **{
            label: afresh(backtest, {"s": Strategy(**parts)}, start=start)
            for label, parts in STRATEGIES.items()
            if (name, label) != ("wide", "dcc")
        },
        "ensemble": afresh(backtest, recommended(chronos=None), start=start),
        "monthly, delayed": afresh(backtest, one, start=start, rebalance_every="monthly", delay=1),
        "19 controls": afresh(backtest, one, start=start, controls=19),
        "save": partial(result.save, folder / "out"),
        "load": partial(Result.load, folder / "out"),
        "write_report": partial(write_report, result, folder / "page.html"),
        "audit": afresh(audit, one, start=start),
        "backtest": afresh(backtest, one, **options),
        "factorsieve run": partial(command, "run", cache="c"),
        "the same, cached": partial(command, "run", cache="c"),
        "score": afresh(score, one, start=start),
        "factorsieve score": partial(command, "score"),
        "capacity": afresh(capacity, one, **options),
        "factorsieve capacity": partial(command, "capacity"),
        "decide": afresh(decide, one, cash=1e8, **options),
        "factorsieve decide": partial(command, "decide", "--strategy", "s", "--cash", "1e8"),
        "tune": afresh(tune, one, SPACE, until=until, trials=10, **options),
        "factorsieve tune": partial(command, "tune"),
    }
    for label in only or work:
        if (name, label) == ("wide", "sparse_pca") and not in_full:
            window, rng = panel.until(start, window=120), np.random.default_rng(0)
            # The last date has a decision too, though no return follows it.
            seconds = (tested + 1) * timed(partial(SparsePCA().fit, window, None, rng))
            yield label, seconds, f"  extrapolated to {tested + 1} fits from one"
        else:
            yield label, timed(work[label]), ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", action="append", choices=MARKETS)
    parser.add_argument("--only", action="append")
    parser.add_argument("--tested", type=int, help="periods to test, in place of the market's own")
    parser.add_argument("--in-full", action="store_true", help="extrapolate nothing")
    given = parser.parse_args()
    for name in given.market or MARKETS:
        tested = given.tested or MARKETS[name][3]
        with tempfile.TemporaryDirectory() as folder:
            for label, seconds, note in timings(
                Path(folder), name, tested, given.only, given.in_full
            ):
                print(f"{name:7}{label:22}{seconds[0]:8.2f}{seconds[1]:8.2f}{note}", flush=True)
