"""The recommended set against the same trader on the managed portfolios, and against the control.

python benchmarks/defaults.py DATA_FOLDER [--panel us] [--seeds 3] [--chronos none] [--cache DIR]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from factorsieve import Ensemble, Strategy, backtest, recommended
from factorsieve_adapters import read_panel

LONG = {"date": "date", "asset": "id"}
PLAIN = "no network"


def china(folder):
    path = folder / "china_stocks.parquet"
    panel = read_panel(path, kind="forward_returns", value="ret_lead1m", **LONG)
    # Its rows stop when a stock is suspended, and the file does not say what it then earned.
    return panel, {"start": "2010-02", "sell_on_exit": True}


def in_dollars(folder, name):
    rate = {"path": str(folder / "french_factors.parquet"), "column": "RF"}
    return read_panel(folder / name, kind="returns", value="ret", risk_free=rate, **LONG)


def us(folder):
    settings = {"start": "2007-02", "universe": {"largest": 1500, "by": "dolvol_12m"}}
    return in_dollars(folder, "us_stocks.parquet"), settings


def us_all(folder):
    return us(folder)[0], {"start": "2007-02"}


def accounting(folder):
    return in_dollars(folder, "us_accounting.parquet"), {"start": "2000-01"}


PANELS = {"china": china, "us": us, "accounting": accounting, "us_all": us_all}


def papers_way(chronos):
    """Fifty factors, adaptive κ*, truncated tangency and a tangency mix, on the default CAE."""
    parts = {"generator": {"use": "cae", "factors": 50}, "selector": "adaptive"}
    forecasters = {"bootstrap": "bootstrap", "quantile_boost": "quantile_boost", "chronos": chronos}
    members = {
        name: Strategy(**parts, forecaster=forecaster, allocator="tangency")
        for name, forecaster in forecasters.items()
        if forecaster
    }
    mix = {"combiner": "tangency", "before_costs": True, "trader": "rescaled"}
    return members | {"ensemble": Ensemble(members=list(members), **mix)}


def figures(result):
    """Strategies × figures."""
    net = result.summary()
    columns = {
        "gross": result.summary(gross=True)["sharpe"],
        "net": net["sharpe"],
        "ratio": net["sharpe"] / net["sharpe"][PLAIN],
        "to 2014": result.summary(end="2014-12")["sharpe"],
        "2015-17": result.summary("2015-01", "2017-12")["sharpe"],
        "turnover": net["turnover"],
        "drawdown": net["max_drawdown"],
        "correlation": result.returns.corr()[PLAIN],
    }
    trust = result.trusts.groupby(["strategy", "part"])["trust"].mean().unstack()
    return pd.DataFrame(columns).join(trust).loc[result.returns.columns]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--panel", choices=PANELS, action="append", help="by default not us_all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--chronos", default="amazon/chronos-bolt-base", help="a model, or none")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--paper", action="store_true", help="the paper's way instead")
    options = parser.parse_args()
    chronos = None if options.chronos == "none" else {"use": "chronos", "model": options.chronos}
    strategies = papers_way(chronos) if options.paper else recommended(chronos=chronos)
    strategies["control"] = recommended()["control"]
    strategies[PLAIN] = Strategy(generator="managed", selector="all")
    for name in options.panel or list(PANELS)[:3]:
        (panel, settings), tables = PANELS[name](options.folder), []
        for seed in range(options.seeds):
            result = backtest(panel, strategies, seed=seed, cache=options.cache, **settings)
            tables.append(figures(result))
            test = result.compare(PLAIN, "sharpe", ["ensemble"]).round(3)
            print(f"{name}, seed {seed}\n{tables[-1].round(2).to_string()}\n{test}", flush=True)
        leads = np.round([each["net"]["ensemble"] - each["net"][PLAIN] for each in tables], 2)
        print(f"{name}, mean\n{(sum(tables) / len(tables)).round(2).to_string()}")
        print(f"the ensemble's lead by seed: {leads}", flush=True)


if __name__ == "__main__":
    main()
