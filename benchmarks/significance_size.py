"""How often the bootstrap tests reject a true null at 5%, on 120 periods.

PYTHONPATH=tests python benchmarks/significance_size.py
"""

import numpy as np

from factorsieve.results.significance import BLOCK_SIZES, difference
from markets import null_pair

PROCESSES = ("normal", "heavy tails", "autoregressive", "shared garch", "separate garch")
rng = np.random.default_rng(0)


def size(processes, samples, statistic, block_sizes):
    pairs = (null_pair(rng, process) for process in processes for _ in range(samples))
    tests = [difference(*p, statistic, rng, block_sizes=block_sizes, resamples=499) for p in pairs]
    return np.mean([test.p_value <= 0.05 for test in tests])


for statistic in ("variance", "sharpe"):
    for process in PROCESSES:
        print(f"{statistic:10}{process:16}blocks of 6 {size([process], 2000, statistic, [6]):7.1%}")
    calibrated = size(PROCESSES[:4], 100, statistic, BLOCK_SIZES)
    print(f"{statistic:10}{'the first four':16}calibrated  {calibrated:7.1%}", flush=True)
