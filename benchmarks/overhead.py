"""What the framework itself costs per date and strategy, with plugins that do next to nothing.

python benchmarks/overhead.py
"""

import statistics
import time

import numpy as np
import pandas as pd

from factorsieve import (
    Allocator,
    Factors,
    Forecast,
    Forecaster,
    Generator,
    Ranker,
    Strategy,
    backtest,
)
from factorsieve_adapters import read_panel

ASSETS, FACTORS, PERIODS, WINDOW = 500, 10, 620, 120


class FirstAssets(Generator):
    def fit(self, panel, previous, rng):
        return self

    def factors(self, panel):
        return Factors(panel.returns_of(panel.assets[:FACTORS]))


class Latest(Forecaster):
    def forecast(self, history, rng):
        latest = history.to_numpy()[-1]
        quantiles = pd.DataFrame(np.array([latest - 1, latest + 1]), [0.1, 0.9], history.columns)
        return Forecast(pd.Series(latest, history.columns), quantiles)


class AsGiven(Ranker):
    def rank(self, forecast, history, rng):
        return history.columns


class Equal(Allocator):
    def allocate(self, panel, factors, forecast, chosen):
        return pd.Series(1 / ASSETS, panel.assets)


def main():
    dates = pd.date_range("1960-01-31", periods=PERIODS, freq="ME")
    table = pd.DataFrame(np.random.default_rng(0).normal(0, 0.05, (PERIODS, ASSETS)), dates)
    parts = {"generator": FirstAssets(), "forecaster": Latest(), "ranker": AsGiven()}
    for selector in ("all", "adaptive"):
        strategies = {"s": Strategy(**parts, allocator=Equal(), selector=selector)}
        seconds = []
        for _ in range(5):
            panel, start = read_panel(table, kind="returns"), time.perf_counter()
            result = backtest(panel, strategies, start=dates[WINDOW], window=WINDOW)
            seconds.append((time.perf_counter() - start) / len(result.kappa))
        print(
            f"selector {selector}: {1e3 * statistics.median(seconds):.2f} ms a date, all included"
        )


if __name__ == "__main__":
    main()
