"""How often the bootstrap tests reject a true null at 5%, with their block size calibrated.

PYTHONPATH=tests python benchmarks/significance_size.py
"""

import numpy as np

from factorsieve.significance import difference
from markets import null_pair

SAMPLES, PERIODS = 400, 120

rng = np.random.default_rng(0)
for process in ("normal", "heavy tails", "autoregressive", "shared garch", "separate garch"):
    pairs = [null_pair(rng, process, PERIODS) for _ in range(SAMPLES)]
    for statistic in ("variance", "sharpe"):
        rejected = [
            difference(*pair, statistic, rng, resamples=499).p_value <= 0.05 for pair in pairs
        ]
        print(f"{process:16}{statistic:10}{np.mean(rejected):7.1%}", flush=True)
