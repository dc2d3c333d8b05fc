"""Processor time for two years of daily decisions and for twenty, on made-up stocks.

python benchmarks/growth.py [--assets 50] [--years 20] [--only NAME ...]

Each run starts after half a year of history, on an expanding window. Work that starts afresh on
every date would cost up to a hundred times as much for ten times the dates; steady work, ten times.
"""

import argparse
import time

import numpy as np
import pandas as pd

from factorsieve import Strategy, backtest
from factorsieve_adapters import read_panel

HISTORY = 126


def least_risk(covariance, **parts):
    return {"allocator": {"use": "min_variance", "covariance": covariance}, **parts}


CASES = {
    "equal_weight": {"allocator": "equal_weight"},
    "managed": {"generator": "managed"},
    "ipca": {"generator": {"use": "ipca", "factors": 3}},
    "pca": {"generator": "pca"},
    "series": {"generator": "series", "selector": "all"},
    "factor": least_risk("factor", generator="pca", selector="all"),
    "blend": least_risk("blend", generator="pca", selector="all"),
    "sample": least_risk("sample"),
    "linear_shrinkage": least_risk("linear_shrinkage"),
    "nonlinear_shrinkage": least_risk("nonlinear_shrinkage"),
    "dynamic": least_risk("dynamic"),
}


def market(assets, days, characteristics=5):
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(1, assets, characteristics))
    traits = traits + 0.3 * rng.normal(size=(days, assets, characteristics))
    premia = rng.normal(2e-4, 2e-3, (days, characteristics, 1))
    returns = (traits @ premia)[..., 0] + rng.normal(3e-4, 0.01, (days, 1))
    returns += rng.normal(0, 0.015, (days, assets))
    dates, names = pd.bdate_range("1995-01-02", periods=days), [f"S{i:04}" for i in range(assets)]
    rows = pd.MultiIndex.from_product([dates, names], names=["date", "id"])
    table = pd.DataFrame(traits.reshape(len(rows), -1), rows).add_prefix("c")
    table = table.assign(ret=returns.ravel()).reset_index()
    return read_panel(table, kind="forward_returns", asset="id", value="ret")


def seconds(name, assets, decisions):
    # A new panel each time, so that no run finds another's work in it.
    panel, strategy = market(assets, HISTORY + decisions), Strategy(**CASES[name])
    start = time.process_time()
    backtest(panel, {name: strategy}, start=panel.dates[HISTORY], window="expanding")
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=50)
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    days = 252 * options.years
    print(f"{options.assets} assets{'':10}{days // 10:6} days{days:6} days   ratio")
    for name in options.only:
        seconds(name, 10, 5)
        short, long = (seconds(name, options.assets, count) for count in (days // 10, days))
        print(f"{name:20}{short:8.1f} s{long:9.1f} s{long / short:8.1f}", flush=True)
