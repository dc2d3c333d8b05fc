"""`series` with `pool`, against ridge tangency and universal portfolio shrinkage.

python benchmarks/factor_sets.py DATA_FOLDER [--set jkp] [--cost-bps 10]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from factorsieve import Allocator, Strategy, backtest
from factorsieve_adapters import read_panel

FRENCH = ["Mkt-RF", "SMB", "HML", "RMW", "CMA", "Mom"]
HELD_BACK = "2010"


def parquet(name, columns=slice(None)):
    def read(folder):
        table = pd.read_parquet(folder / f"{name}.parquet").set_index("date").loc[:, columns]
        return read_panel(table, kind="returns")

    return read


def portfolios(name):
    def read(folder):
        rate = {"path": str(folder / "french_factors.parquet"), "column": "RF"}
        table = read_panel(folder / "french" / name, kind="returns", percent=True).returns
        return read_panel(table["1970":"2025"], kind="returns", risk_free=rate)

    return read


SETS = {
    "jkp": parquet("jkp_factor_returns"),
    "kozak": parquet("kozak_anomalies"),
    "french": parquet("french_factors", FRENCH),
    "size_value": portfolios("25_Portfolios_5x5.csv"),
    "industries": portfolios("49_Industry_Portfolios.csv"),
}


class Ridge(Allocator):
    """(S + mI)⁻¹ × the mean, with m the median variance, at gross exposure 2."""

    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        weights = self.weights(panel.returns.to_numpy())
        return pd.Series(2 * weights / np.abs(weights).sum(), panel.assets)

    def weights(self, returns):
        sample = np.cov(returns, rowvar=False)
        penalty = np.median(np.diag(sample)) * np.eye(len(sample))
        return np.linalg.solve(sample + penalty, returns.mean(axis=0))


class UniversalShrinkage(Ridge):
    """Kelly, Malamud, Pourmohammadi and Trojani: the best long-only mix of ridge portfolios, by
    their leave-one-out returns."""

    def weights(self, returns):
        periods = len(returns)
        values, vectors = np.linalg.eigh(returns.T @ returns / periods)
        inverses = 1 / (values.clip(0)[:, None] + np.logspace(-10, -1, 10))
        rotated = returns @ vectors
        ridges = inverses * rotated.mean(axis=0)[:, None]
        leverage = rotated**2 @ inverses / periods
        left_out = (rotated @ ridges - leverage) / (1 - leverage)
        sizes = left_out.std(axis=0)
        mix = nnls(left_out / sizes, np.ones(periods))[0] / sizes
        return vectors @ (ridges @ mix if mix.any() else ridges[:, -1])


def compared(panel, cost_bps):
    """After ten years of history."""
    strategies = {
        "ridge": Strategy(allocator=Ridge()),
        "universal": Strategy(allocator=UniversalShrinkage()),
        "no forecast": Strategy(generator="series"),
        "pool": Strategy(generator="series", forecaster="pool"),
    }
    result = backtest(panel, strategies, start=panel.dates[120], cost_bps=cost_bps)
    whole = result.summary()
    table = pd.DataFrame(
        {
            "sharpe": whole["sharpe"],
            "ratio": whole["sharpe"] / whole["sharpe"][["ridge", "universal"]].max(),
            "earlier": result.summary(end=str(int(HELD_BACK) - 1))["sharpe"],
            f"from {HELD_BACK}": result.summary(HELD_BACK)["sharpe"],
            "turnover": whole["turnover"],
        }
    )
    return table.join(result.trusts.groupby(["strategy", "part"])["trust"].mean().unstack())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=SETS, action="append")
    parser.add_argument("--cost-bps", type=float, default=0)
    options = parser.parse_args()
    for name in options.set or SETS:
        table = compared(SETS[name](options.folder), options.cost_bps)
        print(f"\n{name}\n{table.round(2).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
