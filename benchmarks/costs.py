"""What weighing market impact wins back, at fund sizes where it hurts.

python benchmarks/costs.py DATA_FOLDER [--generator cae] [--panel us_stocks]

The rival is the same optimiser with no look ahead. Each January it takes the cost multiplier
whose net Sharpe ratio has been highest so far, and it switches at no cost. The first two years
only tune it, so every figure leaves them out.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from factorsieve import Strategy, backtest
from factorsieve_adapters import read_panel

MULTIPLIERS = (0.03, 0.1, 0.3, 1, 3)
IMPACT = {"use": "impact", "spread_bps": 5, "borrow_bps": 50}
PANELS = {
    "us_stocks": {
        "start": "2007-02",
        "universe": {"largest": 1500, "by": "dolvol_12m"},
        "costs": IMPACT | {"volume": "dolvol_1m", "volume_unit": 1 / 21},
        "sizes": (2e7, 2e8),
    },
    "us_accounting": {
        "start": "2000-02",
        "costs": IMPACT | {"volume": "dolvol_126d", "volatility": "rvol_252d"},
        "sizes": (2e8, 2e9),
    },
}


def read(folder, name):
    rate = {"path": str(folder / "french_factors.parquet"), "column": "RF"}
    columns = {"date": "date", "asset": "id", "value": "ret"}
    return read_panel(folder / f"{name}.parquet", kind="returns", risk_free=rate, **columns)


def sharpe(returns):
    return returns.mean() / returns.std() * np.sqrt(12)


def tuned(grid):
    """Each year's returns under the multiplier that was best before it."""
    years = grid.index.year
    return pd.concat(
        grid.loc[years == year, sharpe(grid[years < year]).idxmax()] for year in years.unique()[2:]
    )


def figures(result):
    excess = result.excess_returns()
    rival = tuned(excess[list(map(str, MULTIPLIERS))])
    net = sharpe(excess.loc[rival.index])
    impact = result.ledger.query("strategy == 'blind'").set_index("date")["impact"]
    before = sharpe((excess["blind"] + impact)[rival.index])
    return {
        "blind, before impact": before,
        "blind": net["blind"],
        "share lost": 1 - net["blind"] / before,
        "aware": net["aware"],
        "share won back": (net["aware"] - net["blind"]) / (before - net["blind"]),
        "one period, tuned": sharpe(rival),
        "one period, best in hindsight": net[list(map(str, MULTIPLIERS))].max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--generator", default="managed")
    parser.add_argument("--panel", choices=PANELS, action="append")
    options = parser.parse_args()
    traders = {"aware": None, "blind": {"use": "optimise", "cost_multiplier": 0}} | {
        str(m): {"use": "optimise", "look_ahead": False, "cost_multiplier": m} for m in MULTIPLIERS
    }
    strategies = {n: Strategy(generator=options.generator, trader=t) for n, t in traders.items()}
    rows = {}
    with tempfile.TemporaryDirectory() as cache:
        for name in options.panel or PANELS:
            panel, settings = read(options.folder, name), dict(PANELS[name])
            for size in settings.pop("sizes"):
                result = backtest(panel, strategies, capital=size, cache=cache, **settings)
                rows[name, f"{size:.0e}"] = figures(result)
    print(pd.DataFrame(rows).round(2).to_string())


if __name__ == "__main__":
    main()
