"""Time and peak memory with ten times the assets, and with ten times the experts.

python benchmarks/scaling.py

Each case is a whole `backtest` of a CAE strategy at five epochs a fit, in a process of its own.
What the libraries take before it starts is subtracted.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from cae_epoch import market

from factorsieve import Strategy, backtest
from factorsieve_plugins import CAE


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run(stocks, experts, periods=96):
    panel, start = market(stocks, periods), time.perf_counter()
    strategy = Strategy(generator=CAE(experts=experts, max_epochs=5, batch_size=10_000))
    backtest(panel, {"s": strategy}, start=panel.dates[-24], universe=panel._universe)
    return time.perf_counter() - start


def case(stocks, experts):
    run(50, 1, periods=40)
    before = peak_mb()
    return run(stocks, experts), peak_mb() - before


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        cases = [(1000, 10), (10_000, 10), (1000, 100)]
        measured = list(pool.map(case, *zip(*cases, strict=True)))
    for (stocks, experts), (seconds, mb) in zip(cases, measured, strict=True):
        ratios = f"{seconds / measured[0][0]:6.1f}x{mb / measured[0][1]:6.1f}x"
        print(f"{stocks:6} stocks{experts:4} experts{seconds:7.1f} s{mb:7.0f} MB{ratios}")
