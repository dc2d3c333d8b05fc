"""How often the controls find that selection by uncertainty helped, where the truth is known.

PYTHONPATH=tests python benchmarks/selection_power.py [--allocator tangency] [--market calm]
"""

import argparse

import pandas as pd

from premia import FACTORS, MARKETS, PRICED, selection_study

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("--allocator", help="a registered name; by default that of Strategy")
parser.add_argument("--selector", help="likewise")
parser.add_argument("--market", choices=MARKETS, action="append", help="by default all")
parser.add_argument("--seeds", type=int, default=20, help="seeds 0, 1, ... of each market (20)")
parser.add_argument("--premium", type=float, default=0.4, help="monthly Sharpe ratio (0.4)")
parser.add_argument("--draws", type=int, default=39, help="random rankings (39)")
options = parser.parse_args()
parts = {kind: name for kind in ("allocator", "selector") if (name := getattr(options, kind))}

print(f"{PRICED} of {FACTORS} factors are priced; {options.draws} draws; medians over the seeds")
for market in options.market or MARKETS:
    runs = pd.DataFrame(
        selection_study(market, seed, options.premium, options.draws, **parts)
        for seed in range(options.seeds)
    )
    rejected, median = runs["p_value"] <= 0.05, runs.median()
    print(
        f"{market}: {MARKETS[market]}\n"
        f"  p ≤ 0.05 in {rejected.sum()} of {len(runs)} ({rejected.mean():.0%}); "
        f"p {median['p_value']:.3f}\n"
        f"  κ {median['kappa']:g}; priced factors kept {median['priced_kept']:.0%}; "
        f"kept factors priced {median['kept_priced']:.0%}\n"
        f"  net Sharpe {median['sharpe']:.2f}; random {median['random_sharpe']:.2f}; "
        f"all factors {median['all_sharpe']:.2f}; volatility {median['volatility_sharpe']:.2f}\n"
        f"  turnover {median['turnover']:.2f}; random {median['random_turnover']:.2f}",
        flush=True,
    )
