"""The second paper's study at full size, on a simulated market, with the time of each stage.

python benchmarks/full_study.py [--chronos FOLDER] [--scale 0.1]
"""

import argparse
import resource
import time
from collections import Counter

from factorsieve import backtest, hookimpl, recommended, simulate_market
from factorsieve_adapters import read_panel
from factorsieve_plugins import CAE, Chronos


class Stopwatch:
    """Charges the time since the last event to whatever has just finished."""

    def __init__(self):
        self.seconds, self.last = Counter(), time.perf_counter()

    def charge(self, stage):
        now = time.perf_counter()
        self.seconds[stage] += now - self.last
        self.last = now

    @hookimpl
    def factorsieve_run_started(self):
        self.charge("checks, imports, ranking and loading Chronos")

    @hookimpl
    def factorsieve_fit_done(self, strategies):
        self.charge("control" if strategies == ("control",) else "CAE fits")

    @hookimpl
    def factorsieve_decision_made(self, strategy):
        self.charge(strategy)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chronos", default=Chronos().model)
    parser.add_argument("--scale", type=float, default=1.0, help="of stocks, experts and dates")
    options = parser.parse_args()
    stocks, experts, tested = (max(2, round(n * options.scale)) for n in (2000, 50, 300))

    table = simulate_market(round(stocks * 1.12), 455 + tested, 153)
    watch = Stopwatch()
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    del table
    watch.charge("reading")
    result = backtest(
        panel,
        recommended(CAE(experts=experts), Chronos(model=options.chronos)),
        start=panel.dates[-tested],
        cost_bps=10,
        universe={"largest": stocks, "by": "c153"},
        observers=[watch],
    )
    watch.charge("collecting")
    print(result)
    for stage, seconds in [*watch.seconds.items(), ("total", watch.seconds.total())]:
        print(f"{stage:46}{seconds:8.1f} s")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
