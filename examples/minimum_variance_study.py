"""Huynh and Lenhard's minimum-variance study on your own long table of monthly stock returns.

python examples/minimum_variance_study.py stocks.parquet french_factors.parquet \\
    --asset id --value ret --size me --price prc --start 1983-01 --cache cache

It prints the paper's Tables 2 and 3 with factorsieve's default beside them, and its Figure 2 as a
table. The second file needs the columns Mkt-RF, SMB, HML, RMW, CMA and RF.
"""

import argparse

from factorsieve import InputError, Strategy, Universe, backtest, risk_table, top_loadings
from factorsieve_adapters import read_panel
from factorsieve_plugins import (
    PCA,
    AsymmetricAE,
    MinVariance,
    Observed,
    RankAE,
    SparsePCA,
    SymmetricAE,
    ValueWeight,
)

FRENCH = ["Mkt-RF", "SMB", "HML", "RMW", "CMA"]
WINDOW = 120
TESTED = ["AE", "AE-SYM", "PCA", "SPCA", "CCK", "default", "default with PCA"]


def strategies(assets, long_only, options):
    def least_risk(generator, **covariance):
        allocator = MinVariance(long_only=long_only, **covariance)
        return Strategy(generator=generator, selector="all", allocator=allocator)

    network = {"long_only": long_only, "max_epochs": options.epochs, "precision": options.precision}
    papers = {
        "FF5": Observed(),
        "AE": AsymmetricAE(average=False, **network),
        "AE-SYM": SymmetricAE(**network),
        "PCA": PCA(),
        "SPCA": SparsePCA(long_only=long_only),
        "CCK": RankAE(**network),
    }
    rows = {name: least_risk(generator, covariance="factor") for name, generator in papers.items()}
    if assets < WINDOW:  # otherwise the sample covariance is singular
        rows["Sample"] = least_risk(None, covariance="sample")
    rows["EW"] = Strategy(allocator="equal_weight")
    if not options.no_value_weights:
        rows["VW"] = Strategy(allocator=ValueWeight(by=options.size))
    return rows | {
        "linear shrinkage": least_risk(None, covariance="linear_shrinkage"),
        "nonlinear shrinkage": least_risk(None, covariance="nonlinear_shrinkage"),
        "default": least_risk(AsymmetricAE()),
        "default with PCA": least_risk(PCA()),
    }


def add_study_options(parser):
    """The size of the study. The defaults are the paper's."""
    parser.add_argument("--end", help="the last month held")
    parser.add_argument("--assets", type=int, nargs="+", default=[50, 100, 200])
    parser.add_argument("--epochs", type=int, default=3500)
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--cache", help="a folder, from which an interrupted study resumes")


def study(stocks, french, options):
    """Print the tables. `stocks` is a path or a frame."""
    panel = read_panel(
        stocks,
        kind="returns",
        asset=options.asset,
        value=options.value,
        characteristics=[],
        price=options.price,
        risk_free={"path": french, "column": "RF"},
        factors={"path": french, "columns": FRENCH},
    )
    floors = {options.price: 5} if options.price else {}
    results = {"GMV": {}, "GMV+": {}}
    for assets in options.assets:
        universe = Universe(largest=assets, by=options.size, history=WINDOW, at_least=floors)
        for portfolio, by_size in results.items():
            by_size[f"N = {assets}"] = backtest(
                panel,
                strategies(assets, portfolio == "GMV+", options),
                start=options.start,
                end=options.end,
                window=WINDOW,
                cost_bps=0,
                universe=universe,
                cache=options.cache,
            )
    for portfolio, by_size in results.items():
        print(f"\n{portfolio}\n{risk_table(by_size, 'FF5', TESTED).to_string()}")
    loadings = results["GMV"][f"N = {options.assets[-1]}"].loadings("AE")
    sectors = panel.column(options.sector) if options.sector else None
    print(f"\nTop loadings of AE\n{top_loadings(loadings, sectors).to_string(index=False)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("stocks")
    parser.add_argument("french")
    parser.add_argument("--asset", default="id")
    parser.add_argument("--value", default="ret", help="each row's own month's return")
    parser.add_argument("--size", default="me", help="the column that picks the largest stocks")
    parser.add_argument("--price", help="a column that must be 5 or more")
    parser.add_argument("--sector", help="a column to show beside the top loadings")
    parser.add_argument(
        "--no-value-weights", action="store_true", help="if size is no market value"
    )
    parser.add_argument("--start", required=True, help="the first month held")
    add_study_options(parser)
    options = parser.parse_args()
    try:
        study(options.stocks, options.french, options)
    except InputError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
