"""The asymmetric autoencoder on wide windows: trained on their span, and on the assets themselves.

python benchmarks/wide_autoencoder.py DATA_FOLDER [--assets 10000]

It times one fit of each on a simulated market. Then it holds the minimum-variance portfolio of all
the US stocks that have ten clean years, refitted yearly, and prints the risk that each one had.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from factorsieve import Strategy, backtest, simulate_market
from factorsieve_adapters import read_panel
from factorsieve_plugins import AsymmetricAE

GENERATORS = {"on the span": AsymmetricAE(), "on the assets": AsymmetricAE(widest=None)}


def one_fit(assets):
    table = simulate_market(assets, 120, 4, seed=7)
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    AsymmetricAE().placement()  # imports PyTorch
    for name, generator in GENERATORS.items():
        start = time.perf_counter()
        generator.fit(panel, None, np.random.default_rng(0))
        print(f"{assets} assets, {name:14}{time.perf_counter() - start:7.2f} s a fit", flush=True)


def risks(folder):
    panel = read_panel(folder / "us_returns.parquet", kind="returns", asset="id", value="ret")
    strategies = {
        f"{name}, {covariance}": Strategy(
            generator=generator,
            selector="all",
            allocator={"use": "min_variance", "covariance": covariance},
        )
        for covariance in ("factor", "blend")
        for name, generator in GENERATORS.items()
    }
    universe = {"largest": 2000, "by": "priority"}
    options = {"window": 120, "refit_every": 12, "cost_bps": 0, "universe": universe}
    result = backtest(panel, strategies, start="2003-01", **options)
    held = result.positions.groupby(["strategy", "date"]).size()
    print(f"{held.min()} to {held.max()} stocks")
    print(result.summary()[["volatility", "sharpe"]].round(4))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--assets", type=int, default=10_000)
    options = parser.parse_args()
    one_fit(options.assets)
    risks(options.folder)
