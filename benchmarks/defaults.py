"""The recommended set against the control, on the two stock panels of docs/results.md.

python benchmarks/defaults.py DATA_FOLDER [--panel us] [--seeds 3]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from factorsieve import Ensemble, Strategy, backtest, recommended
from factorsieve_adapters import read_panel

MEMBERS = ["bootstrap", "quantile_boost", "chronos"]
LONG = {"date": "date", "asset": "id"}


def china(folder):
    path = folder / "china_stocks.parquet"
    panel = read_panel(path, kind="forward_returns", value="ret_lead1m", **LONG)
    return panel, {"start": "2010-02"}


def us(folder):
    rate = {"path": str(folder / "french_factors.parquet"), "column": "RF"}
    panel = read_panel(
        folder / "us_stocks.parquet", kind="returns", value="ret", risk_free=rate, **LONG
    )
    return panel, {"start": "2007-02", "universe": {"largest": 1500, "by": "dolvol_12m"}}


def us_all(folder):
    return us(folder)[0], {"start": "2007-02"}


PANELS = {"china": china, "us": us, "us_all": us_all}


def papers_way():
    """Fifty factors, adaptive κ*, truncated tangency and a tangency mix, on the default CAE."""
    parts = {"generator": {"use": "cae", "factors": 50}, "selector": "adaptive"}
    members = {
        f"paper's {name}": Strategy(**parts, forecaster=name, allocator="tangency")
        for name in MEMBERS
    }
    return members | {"paper's ensemble": Ensemble(members=list(members), combiner="tangency")}


def figures(result):
    """Strategies × figures. No default looks at the cost charged, so 30 bp needs no rerun."""
    gross, rate = result.gross_returns, result.market[["risk_free"]].to_numpy()
    dear = (1 - 0.003 * result.turnover) * (1 + gross) - 1 - rate
    held = result.positions.assign(size=result.positions["weight"].abs())
    held = held.groupby(["strategy", "date"])["size"].agg(["count", "sum"])
    columns = {
        "gross": result.summary(gross=True)["sharpe"],
        "net": result.summary()["sharpe"],
        "30 bp": dear.mean() / dear.std() * np.sqrt(12),
        "to 2014": result.summary(end="2014-12")["sharpe"],
        "2015-17": result.summary("2015-01", "2017-12")["sharpe"],
        "turnover": result.summary()["turnover"],
        "drawdown": result.summary()["max_drawdown"],
        "kappa": result.kappa.mean(),
        "most names": held["count"].groupby("strategy").max(),
        "gross error": (held["sum"] - 2).abs().groupby("strategy").max(),
    }
    return pd.DataFrame(columns).loc[gross.columns]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--panel", choices=PANELS, action="append", help="by default china and us")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--paper", action="store_true", help="the paper's way instead")
    options = parser.parse_args()
    strategies = recommended() | {"no network": Strategy(generator="managed", selector="all")}
    if options.paper:
        strategies = papers_way() | {"control": strategies["control"]}
    for name in options.panel or ["china", "us"]:
        (panel, settings), tables = PANELS[name](options.folder), []
        for seed in range(options.seeds):
            result = backtest(panel, strategies, cost_bps=10, seed=seed, **settings)
            tables.append(figures(result))
            mix = [each for each in strategies if each.endswith("ensemble")]
            test = result.compare("control", "sharpe", mix).round(3)
            print(f"{name}, seed {seed}\n{tables[-1].round(2).to_string()}\n{test}", flush=True)
        print(f"{name}, mean\n{(sum(tables) / len(tables)).round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main()
