"""Which way of mixing three strategies does best, on a simulated market?

python examples/ensemble_experiment.py [--out ensemble-experiment]

The members run once and are saved. `combine` then replays their weights under each combiner, with
no data and no fit, netting the positions before it charges costs.
"""

import argparse
from pathlib import Path

from factorsieve import Ensemble, Result, Strategy, backtest, combine, simulate_market
from factorsieve_adapters import read_panel, write_report
from factorsieve_plugins import CAE, IPCA

COMBINERS = ["equal_weight", "min_variance", "tangency"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--out", type=Path, default="ensemble-experiment")
    parser.add_argument("--assets", type=int, default=400)
    parser.add_argument("--months", type=int, default=180, help="the later half is tested")
    options = parser.parse_args()

    table = simulate_market(options.assets, options.months)
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    cae = CAE(factors=10)  # two members have it, and share its fits
    members = {
        "bootstrap": Strategy(generator=cae, forecaster="bootstrap"),
        "quantile_boost": Strategy(generator=cae, forecaster="quantile_boost"),
        "ipca": Strategy(generator=IPCA(factors=5), forecaster="bootstrap"),
    }
    start = panel.dates[options.months // 2]
    backtest(panel, members, start=start, cost_bps=10).save(options.out / "members")

    mixes = {name: Ensemble(members=list(members), combiner=name) for name in COMBINERS}
    result = combine({"members": Result.load(options.out / "members")}, mixes)
    print(result.summary()[["sharpe", "volatility", "max_drawdown", "turnover"]].round(2))
    print(f"\nAgainst equal weights\n{result.compare('equal_weight').round(2).to_string()}")
    write_report(result, options.out / "report.html")


if __name__ == "__main__":
    main()
