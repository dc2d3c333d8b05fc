"""A long-only fund in China against the top 100 stocks of LightGBM, built as Qlib's users do.

python benchmarks/long_only_fund.py DATA_FOLDER [--generator managed] [--keep DIR]

Both go through the same account, with real halts and 20 bp a trade. The limits are checked here
again, from the saved weights. Last, the fund is run on US stocks.
"""

import argparse
from pathlib import Path

import defaults
import numpy as np
import pandas as pd

from factorsieve import Allocator, Mandate, Strategy, backtest
from factorsieve_adapters import read_panel

MANDATE = {"long_only": True, "max_positions": 100, "max_weight": 0.03, "benchmark": "equal_weight"}
# The settings that Qlib ships for its LightGBM baseline.
QLIB = {
    "objective": "mse",
    "learning_rate": 0.2,
    "colsample_bytree": 0.8879,
    "subsample": 0.8789,
    "lambda_l1": 205.6999,
    "lambda_l2": 580.9768,
    "max_depth": 8,
    "num_leaves": 210,
    "verbose": -1,
}


class TopK(Allocator):
    """Qlib's TopkDropout: of the 100 held, swap at most `drop` of the worst for better ones."""

    drop: int = 100

    @property
    def needs(self):
        return frozenset()

    def limits(self, mandate):
        return Mandate(max_positions=100, benchmark="equal_weight", net="free")

    def allocate(self, panel, factors, forecast, chosen):
        return pd.Series(0.01, panel.column("lightgbm").nlargest(100).index)

    def rebalance(self, target, holdings, inputs):
        scores, places = inputs.panel.column("lightgbm"), 100 - len(inputs.frozen)
        fresh = scores.drop(holdings.index).nlargest(self.drop + places - len(holdings))
        chosen = pd.concat([scores[holdings.index], fresh]).nlargest(places).index
        return pd.Series((1 - inputs.frozen.sum()) / places, chosen)


def lightgbm_scores(stocks):
    """Refitted each year on standardised returns, with the last year for early stopping."""
    import lightgbm

    features = stocks.columns.difference(["date", "id", "ret_lead1m"])
    returns = stocks.groupby("date")["ret_lead1m"]
    labels = (stocks["ret_lead1m"] - returns.transform("mean")) / returns.transform("std")
    years, scores = pd.to_datetime(stocks["date"]).dt.year, pd.Series(np.nan, stocks.index)
    for year in range(2010, years.max() + 1):
        train, valid = (
            lightgbm.Dataset(stocks.loc[rows & labels.notna(), features], labels[rows].dropna())
            for rows in (years < year - 1, years == year - 1)
        )
        stop = lightgbm.early_stopping(50, verbose=False)
        model = lightgbm.train(QLIB, train, 1000, [valid], callbacks=[stop])
        scores[years == year] = model.predict(stocks.loc[years == year, features])
    return scores


def read(folder, keep):
    stocks = pd.read_parquet(folder / "china_stocks.parquet")
    saved = keep and keep / "lightgbm.npy"
    scores = np.load(saved) if saved and saved.exists() else lightgbm_scores(stocks).to_numpy()
    if saved:
        keep.mkdir(exist_ok=True)
        np.save(saved, scores)
    halted = pd.read_parquet(folder / "china_halted.parquet").assign(open=0)
    table = pd.concat([stocks.assign(open=1, lightgbm=scores), halted], ignore_index=True)
    columns = {"date": "date", "asset": "id", "value": "ret_lead1m", "tradable": "open"}
    return table, read_panel(table, kind="forward_returns", attributes=["lightgbm"], **columns)


def limits(result, table):
    """The fund's extremes over all dates. A frozen position may drift past the cap."""
    held = result.positions.query("strategy == 'fund'")
    traded = table.query("open == 1")
    quoted = pd.MultiIndex.from_arrays(
        [pd.to_datetime(traded["date"]).dt.to_period("M"), traded["id"].astype(str)]
    )
    free = pd.MultiIndex.from_arrays([held["date"].dt.to_period("M"), held["asset"]]).isin(quoted)
    dates = held.groupby("date")["weight"]
    return {
        "most names": int(dates.count().max()),
        "least weight": float(held["weight"].min()),
        "largest tradable weight": float(held["weight"][free].max()),
        "frozen positions over the cap": int((held["weight"][~free] > 0.03 + 1e-9).sum()),
        "recorded": int(result.repairs.query("message.str.startswith('breach')")["times"].sum()),
        "largest error in the budget": float((dates.sum() - 1).abs().max()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--generator", default="cae")
    parser.add_argument("--keep", type=Path, help="a folder for the fits, to rerun quickly")
    options = parser.parse_args()
    table, panel = read(options.folder, options.keep)
    score = {"use": "score", "column": "lightgbm"}
    strategies = {
        "fund": Strategy(generator=options.generator, mandate=MANDATE),
        "LightGBM through the mandate": Strategy(allocator=score, mandate=MANDATE),
        **{f"LightGBM top 100, drop {n}": Strategy(allocator=TopK(drop=n)) for n in (100, 50, 10)},
    }
    result = backtest(panel, strategies, start="2010-02", cost_bps=20, cache=options.keep)
    columns = ["active_return", "tracking_error", "information_ratio", "turnover"]
    for start, end in (None, None), (None, "2014-12"), ("2015-01", None):
        figures = result.summary(start, end)[columns]
        ratios = figures["information_ratio"]
        print(f"\n{start or 'start'} to {end or 'end'}\n{figures.round(3).to_string()}")
        print(f"fund over the best top 100: {ratios['fund'] / ratios.filter(like='top').max():.2f}")
    print(limits(result, table))

    panel, settings = defaults.us(options.folder)
    fund = {"the same fund on US stocks": strategies["fund"]}
    print(backtest(panel, fund, cost_bps=20, **settings).summary()[columns].round(3).to_string())


if __name__ == "__main__":
    main()
