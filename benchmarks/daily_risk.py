"""The risk of minimum-variance portfolios, rebalanced monthly on daily returns, beside DCC-NL.

python benchmarks/daily_risk.py FOLDER [--assets 100 300] [--skip 0] [--clean] [--twelve-years]

FOLDER has us_daily.parquet, with date, id, ret and dollar_volume. The universe is the most traded
stocks of the last quarter, after the first `--skip`, among those with `--history` days of returns.
Beyond the most traded, price errors ruin DCC. `--clean` sets to 0 every return that more than
halves or doubles a price, for all methods alike.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from factorsieve import Strategy, backtest
from factorsieve_adapters import read_panel

STRATEGIES = {
    "dcc": {"allocator": {"use": "min_variance", "covariance": "dcc"}},
    # Fitted parameters are noisy, and these usual ones do better on this data.
    "dcc_fixed": {
        "allocator": {
            "use": "min_variance",
            "covariance": {"use": "dcc", "garch": [0.05, 0.93], "correlation": [0.01, 0.98]},
        }
    },
    "default": {"allocator": "min_variance"},
    "default_with_pca": {"allocator": "min_variance", "generator": "pca", "selector": "all"},
    "blend": {"allocator": {"use": "min_variance", "covariance": "blend"}, "generator": "pca"}
    | {"selector": "all", "window": 1260},
    "nonlinear_shrinkage": {
        "allocator": {"use": "min_variance", "covariance": "nonlinear_shrinkage"},
        "window": 1260,
    },
}


def daily_panel(folder, skip=0, clean=False):
    table = pd.read_parquet(folder / "us_daily.parquet")
    if clean:
        table["ret"] = table.ret.where(table.ret.between(-0.5, 1), 0)
    volume = table.pivot(index="date", columns="id", values="dollar_volume")
    volume = volume.rolling(63, min_periods=40).mean()
    if skip:
        volume = volume.where(volume.rank(axis=1, ascending=False) > skip)
    rows, columns = volume.index.get_indexer(table.date), volume.columns.get_indexer(table.id)
    table["dollar_volume"] = volume.to_numpy()[rows, columns]
    return read_panel(table, kind="returns", asset="id", value="ret")


def run(panel, name, assets, history, **dates):
    """Daily returns before costs, and the processor time."""
    universe = {"largest": assets, "by": "dollar_volume", "history": history}
    start = time.process_time()
    strategies = {name: Strategy(**STRATEGIES[name])}
    settings = {"rebalance_every": "monthly", "universe": universe, "cost_bps": 0}
    result = backtest(panel, strategies, **settings, **dates)
    return result.returns[name], time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--assets", type=int, nargs="+", default=[100, 300])
    parser.add_argument("--only", nargs="+", choices=STRATEGIES, default=list(STRATEGIES)[1:])
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--clean", action="store_true")
    parser.add_argument("--history", type=int, default=1250)
    parser.add_argument("--start", default="2010-03")
    parser.add_argument("--end")
    parser.add_argument("--twelve-years", action="store_true", help="also time N = 300 from 2005")
    options = parser.parse_args()
    panel = daily_panel(options.folder, options.skip, options.clean)
    print(f"{'N':>5} {'':20} daily %  vs DCC  monthly %  seconds")
    for assets in options.assets:
        for name in dict.fromkeys(["dcc", *options.only]):
            dates = {"start": options.start, "end": options.end}
            returns, seconds = run(panel, name, assets, options.history, **dates)
            daily = 100 * returns.std() * np.sqrt(252)
            monthly = 100 * (1 + returns).resample("ME").prod().std() * np.sqrt(12)
            if name == "dcc":
                rival = daily
            row = f"{daily:7.2f} {daily / rival - 1:+7.1%} {monthly:10.2f} {seconds:8.1f}"
            print(f"{assets:5} {name:20} {row}", flush=True)
    if options.twelve_years:
        seconds = run(panel, "default", 300, None, start="2005-11")[1]
        print(f"Twelve years of the default at N = 300: {seconds:.1f} s")
