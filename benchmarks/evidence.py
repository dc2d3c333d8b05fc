"""What controls, R² and importance add to a run, in processor time.

OMP_NUM_THREADS=1 python benchmarks/evidence.py

Each run has its fits cached, and a cost of its own so that the run itself is not.
"""

import tempfile
import time
from itertools import count

from factorsieve import Strategy, backtest, simulate_market
from factorsieve_adapters import read_panel

TESTED, DRAWS = 36, 19
CASES = {
    "300 assets, managed": ((300, 120, 12), "managed"),
    "2,000 assets, cae": ((2000, 120, 153), {"use": "cae", "factors": 50, "max_epochs": 2}),
}

for name, (shape, generator) in CASES.items():
    table = simulate_market(*shape)
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    strategies, costs = {"s": Strategy(generator=generator, selector="adaptive")}, count(1)
    with tempfile.TemporaryDirectory() as cache:
        seconds = []
        for options in ({}, {}, {"controls": DRAWS}, {"explain": True}):
            options |= {"start": panel.dates[-TESTED], "cost_bps": next(costs), "cache": cache}
            start = time.process_time()
            backtest(panel, strategies, **options)
            seconds.append(time.process_time() - start)
    _, plain, controlled, explained = seconds
    print(
        f"{name}: the strategy {1e3 * plain / TESTED:.1f} ms a date, "
        f"a control {1e3 * (controlled - plain) / (DRAWS + 2) / TESTED:.1f} ms a date, "
        f"R² and importance {explained - plain:.1f} s in all",
        flush=True,
    )
