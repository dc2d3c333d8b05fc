"""How much of a forecaster's skill reaches the default portfolio, on simulated factors.

PYTHONPATH=tests python benchmarks/trust.py [--seeds 5] [--case NAME] [--cost-bps 10]
"""

import argparse

import numpy as np
import pandas as pd

from factorsieve import Forecaster, Strategy, backtest
from factorsieve_adapters import read_panel
from planted import Autoregressive, Moving, normal_forecast, planted_returns

CENTERS = {
    "8 factors": {"rho": 0.25},
    "3 factors": {"rho": 0.25, "factors": 3},
    "30 factors, weak": {"rho": 0.1, "factors": 30},
    "8 factors, weak": {"rho": 0.1, "periods": 480},
    "correlated": {"rho": 0.25, "correlation": 0.8},
    "no premium": {"rho": 0.25, "sharpe": 0},
    "covariate": {},
}
SPREADS = {"volatility": {"clustering": 0.5}}


class OnCovariate(Forecaster):
    """Regresses each factor on the previous value of the one covariate."""

    needs = frozenset({"covariates"})
    guessing: bool = False

    def forecast(self, history, rng, covariates):
        values, x = history.to_numpy(), covariates.iloc[:, 0].to_numpy()
        slopes, means = np.polyfit(x[:-1], values[1:], 1)
        center = means + slopes * (rng.normal() if self.guessing else x[-1])
        return normal_forecast(center, values.std(axis=0), history.columns)


def sharpe_ratios(case, seed, cost_bps):
    table, options = planted_returns(seed, **(CENTERS | SPREADS)[case]), {}
    rho, plain = CENTERS.get(case, {}).get("rho"), {"allocator": "tangency", "selector": "all"}
    if case in SPREADS:
        forecasters = {"skilled": Moving(), "random": Moving(guessing=True)}
    elif rho:
        forecasters = {
            "skilled": Autoregressive(rho=rho),
            "too bold": Autoregressive(rho=4 * rho),
            "timid, no mean": Autoregressive(rho=rho / 4, with_mean=False),
            "random": Autoregressive(rho=rho, guessing=True),
        }
    else:
        x = pd.Series(np.random.default_rng([seed, 1]).normal(size=len(table)), table.index)
        slopes = 0.2 * table.std() * np.resize([1, -1], table.shape[1])
        table += np.outer(x.shift(fill_value=0), slopes)
        options = {"covariates": {"path": x.to_frame("x"), "lag": 0}}
        forecasters = {"skilled": OnCovariate(), "random": OnCovariate(guessing=True)}
    parts = {name: {"forecaster": each} for name, each in forecasters.items()}
    mean = {"forecaster": Autoregressive(rho=0)}
    parts |= {"none": mean, "tangency": plain | mean, "tangency, skilled": plain | parts["skilled"]}
    # With no costs the default trader holds the target, and this one gets there sooner.
    trader = None if cost_bps else "direct"
    strategies = {
        name: Strategy(generator="series", trader=trader, **each) for name, each in parts.items()
    }
    panel = read_panel(table, kind="returns", **options)
    return backtest(panel, strategies, cost_bps=cost_bps).summary()["sharpe"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--case", choices=CENTERS | SPREADS, action="append")
    parser.add_argument("--cost-bps", type=float, default=0)
    options = parser.parse_args()
    for case in options.case or CENTERS | SPREADS:
        runs = pd.DataFrame(
            [sharpe_ratios(case, s, options.cost_bps) for s in range(options.seeds)]
        )
        gains = runs.filter(regex="^(?!tangency|none)").sub(runs["none"], axis=0)
        worth = (runs["tangency, skilled"] - runs["tangency"]).mean()
        table = {"sharpe": runs.mean(), "gain": gains.mean(), "±": gains.sem()}
        table["of the defaults'"] = gains.mean() / runs["none"].mean()
        if case in CENTERS:
            table["of tangency's gain"] = gains.mean() / worth
        print(f"\n{case}\n{pd.DataFrame(table).round(3).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
