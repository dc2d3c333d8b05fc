"""A long-only fund and a market-neutral one on a simulated market, and how large each can grow.

python examples/two_funds.py [--out two-funds]
"""

import argparse
from pathlib import Path

import numpy as np

from factorsieve import Strategy, backtest, capacity, simulate_market
from factorsieve_adapters import read_panel, write_report

LONG_ONLY = {
    "long_only": True,
    "max_positions": 60,
    "max_weight": 0.03,
    "max_turnover": 0.3,
    "benchmark": "equal_weight",
    # With a benchmark, each sector stays within three points of its weight there.
    "exposures": [{"column": "sector", "min": -0.03, "max": 0.03}],
}
MARKET_NEUTRAL = {
    "net": 0,
    "gross": 3,
    "max_weight": 0.04,
    "volatility": 0.08,
    "exposures": [{"column": "sector", "min": -0.02, "max": 0.02}],
}


def simulated(assets, months):
    """A market with sectors and traded values. Read your own file in its place."""
    table = simulate_market(assets, months)
    codes = table["asset"].factorize()[0]
    table["sector"] = np.array(["Banks", "Energy", "Food", "Health", "Tech"])[codes % 5]
    table["traded"] = np.random.default_rng(0).lognormal(17, 1, assets)[codes]
    columns = {"asset": "asset", "value": "next_return", "attributes": ["sector", "traded"]}
    return read_panel(table, kind="forward_returns", **columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--out", type=Path, default="two-funds")
    parser.add_argument("--assets", type=int, default=400)
    parser.add_argument("--months", type=int, default=180, help="the later half is tested")
    options = parser.parse_args()

    panel = simulated(options.assets, options.months)
    funds = {
        "long only": Strategy(generator="managed", mandate=LONG_ONLY),
        "market neutral": Strategy(generator="managed", mandate=MARKET_NEUTRAL),
    }
    settings = {
        "start": panel.dates[options.months // 2],
        "costs": {"use": "impact", "volume": "traded", "spread_bps": 5, "borrow_bps": 50},
    }
    result = backtest(panel, funds, capital=1e8, **settings)
    shown = ["sharpe", "volatility", "information_ratio", "tracking_error", "turnover"]
    print(result.summary()[shown].round(2).to_string())
    result.save(options.out)
    write_report(result, options.out / "report.html")

    table = capacity(panel, funds, sizes=[1e7, 1e9, 1e10], **settings)
    print(f"\n{table[['sharpe', 'information_ratio', 'turnover', 'impact']].round(3).to_string()}")


if __name__ == "__main__":
    main()
