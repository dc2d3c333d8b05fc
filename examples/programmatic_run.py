"""One strategy from Python, on a simulated market: from a table to next month's portfolio.

python examples/programmatic_run.py [--out programmatic-run]
"""

import argparse
from pathlib import Path

from factorsieve import Strategy, backtest, recommended, simulate_market
from factorsieve_adapters import ProgressBars, read_panel, write_report
from factorsieve_plugins import CAE, Adaptive, Bootstrap, Tangency, Uncertainty


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--out", type=Path, default="programmatic-run")
    parser.add_argument("--assets", type=int, default=400)
    parser.add_argument("--months", type=int, default=180, help="the later half is tested")
    options = parser.parse_args()

    table = simulate_market(options.assets, options.months)  # or the path of your file
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    strategies = {
        "cae": Strategy(
            generator=CAE(factors=10),
            forecaster=Bootstrap(),
            ranker=Uncertainty(),
            selector=Adaptive(),
            allocator=Tangency(gross=2, max_positions=100),
        ),
        "control": recommended()["control"],
    }
    start = panel.dates[options.months // 2]
    with ProgressBars() as bars:
        result = backtest(panel, strategies, start=start, cost_bps=10, observers=[bars])

    print(result.summary()[["sharpe", "volatility", "max_drawdown", "turnover"]].round(2))
    print(f"\nAgainst the control\n{result.compare('control').round(2).to_string()}")
    latest = result.weights("cae").iloc[-1]
    print(f"\nThe largest positions on {latest.name:%F}\n{latest.nlargest(5).round(3).to_string()}")
    result.save(options.out)
    write_report(result, options.out / "report.html")


if __name__ == "__main__":
    main()
