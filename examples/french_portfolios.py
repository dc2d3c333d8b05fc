"""Minimum-variance portfolios of Kenneth French's 49 industries, under several risk models.

python examples/french_portfolios.py [--start 2000-01] [--end 2020-12] [--base-url URL]

The first run downloads two small files into your cache folder.
"""

import argparse

from factorsieve import InputError, Strategy, backtest, risk_table
from factorsieve_adapters import read_panel
from factorsieve_adapters.french import LIBRARY, download_french


def strategies(long_only):
    allocator = {"use": "min_variance", "covariance": "factor", "long_only": long_only}
    return {
        name: Strategy(generator=name, selector="all", allocator=allocator)
        for name in ("asymmetric_ae", "pca", "observed")
    } | {"equal_weight": Strategy(allocator="equal_weight")}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--base-url", default=LIBRARY, help="the library, or a mirror of it")
    parser.add_argument("--start", default="2000-01", help="the first month held")
    parser.add_argument("--end", help="the last month held")
    parser.add_argument("--window", type=int, default=120, help="months in each fit")
    options = parser.parse_args()
    try:
        industries = download_french("49_Industry_Portfolios", base_url=options.base_url)
        factors = download_french("F-F_Research_Data_Factors", base_url=options.base_url)
        panel = read_panel(
            industries,
            kind="returns",
            table="Average Value Weighted Returns -- Monthly",
            risk_free={"path": factors, "column": "RF"},
            factors={"path": factors, "columns": ["Mkt-RF", "SMB", "HML"]},
        )
        # One file may have been downloaded months after the other.
        end = options.end or f"{panel.observed.dropna().index[-1]:%Y-%m}"
        schedule = {"start": options.start, "end": end, "window": options.window}
        results = {
            scenario: backtest(panel, strategies(long_only), cost_bps=0, **schedule)
            for scenario, long_only in (("long only", True), ("long-short", False))
        }
    except InputError as error:
        parser.exit(2, f"error: {error}\n")
    print(risk_table(results, baseline="equal_weight").to_string())
    print("\nSD is yearly volatility in percent, RK its rank and SR the Sharpe ratio.")
    print("Stars mark a variance that differs from equal_weight's at 10%, 5% and 1%.")


if __name__ == "__main__":
    main()
