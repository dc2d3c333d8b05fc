"""Markets in which it is known which factors carry a premium, and what selection makes of them."""

import numpy as np
import pandas as pd

from factorsieve import Strategy, backtest
from markets import month_ends, stock_panel

MARKETS = {
    "calm": "the priced factors are the calm ones",
    "alike": "all factors are equally volatile",
    "unrelated": "some factors are calm, and the priced ones are drawn regardless",
}
FACTORS, PRICED = 24, 4


def premium_market(market, seed, premium, assets=200, periods=180):
    """A panel with a factor for each characteristic, and the names of the priced ones.

    A priced factor's mean is `premium` times its standard deviation. The others have none.
    """
    rng = np.random.default_rng(seed)
    names = np.array([f"c{i + 1}" for i in range(FACTORS)])
    priced, others = (rng.permutation(FACTORS) < PRICED for _ in range(2))
    calm = {"calm": priced, "alike": np.zeros(FACTORS, bool), "unrelated": others}[market]
    factors = np.where(calm, 0.01, 0.04) * rng.normal(premium * priced, 1, (periods, FACTORS))
    loadings = rng.uniform(-1, 1, (assets, FACTORS))
    returns = factors @ loadings.T + rng.normal(0, 0.04, (periods, assets))
    returns += rng.normal(0, 0.04, (periods, 1))
    table = pd.DataFrame(np.tile(loadings, (periods, 1)), columns=names)
    table.insert(0, "date", month_ends(periods).repeat(assets))
    table.insert(1, "asset", np.tile([f"A{i:03d}" for i in range(assets)], periods))
    table.insert(2, "next_return", returns.ravel())
    return stock_panel(table), names[priced]


def selection_study(market, seed, premium, draws, **parts):
    """A strategy's row of `Result.controls`, with what it kept on the average date."""
    panel, priced = premium_market(market, seed, premium)
    strategy = Strategy(generator="managed", **parts)
    result = backtest(panel, {"s": strategy}, cost_bps=10, seed=seed, controls=draws)
    rows, kappa = result.forecasts, result.kappa["s"]
    distance = (rows["quantile"] - rows["center"]).abs()
    ranks = distance.groupby([rows["date"], rows["factor"]]).mean().unstack().rank(axis=1)
    found = ranks[priced].le(kappa, axis=0).sum(axis=1)
    return result.controls().loc["s"].to_dict() | {
        "kappa": kappa.median(),
        "priced_kept": (found / PRICED).mean(),
        "kept_priced": (found / kappa).mean(),
    }
