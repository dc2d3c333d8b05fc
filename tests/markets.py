"""Small panels for tests."""

import numpy as np
import pandas as pd

from factorsieve import simulate_market
from factorsieve_adapters import read_panel


def month_ends(count, start="2000-01-31"):
    return pd.date_range(start, periods=count, freq="ME", name="date", unit="us")


def stock_table(assets=60, periods=48, characteristics=4, seed=0):
    return simulate_market(assets, periods, characteristics, seed)


def small_demo_market(**full_size):
    """In place of the demo's, which tests/installs.sh runs."""
    return simulate_market(assets=40, periods=90)


def stock_panel(table=None, **options):
    table = stock_table() if table is None else table
    return read_panel(table, kind="forward_returns", asset="asset", value="next_return", **options)


def returns_table(assets=12, periods=60, seed=0):
    """A wide table with three common factors."""
    rng = np.random.default_rng(seed)
    common = rng.normal(0.005, 0.03, (periods, 3)) @ rng.normal(0.6, 0.5, (3, assets))
    noise = rng.normal(0, rng.uniform(0.02, 0.06, assets), (periods, assets))
    return pd.DataFrame(common + noise, month_ends(periods), [f"A{i:03d}" for i in range(assets)])


def returns_panel(table=None, **options):
    """From a wide table, or from `{asset: returns}` starting in January 2000."""
    if isinstance(table, dict):
        table = pd.DataFrame(table)
        table.index = month_ends(len(table))
    return read_panel(returns_table() if table is None else table, kind="returns", **options)


def null_pair(rng, process, periods=120):
    """Two correlated series with the same law, so with equal variances and Sharpe ratios."""
    shocks = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], periods)
    if process == "heavy tails":
        shocks /= np.sqrt(rng.chisquare(6, (periods, 1)) / 6)
    elif process == "autoregressive":
        for t in range(1, periods):
            shocks[t] += 0.3 * shocks[t - 1]
    elif process.endswith("garch"):
        variance = np.ones(2)
        for t in range(periods):
            shocks[t] *= np.sqrt(variance)
            news = np.mean(shocks[t] ** 2) if process == "shared garch" else shocks[t] ** 2
            variance = 0.15 + 0.1 * news + 0.75 * variance
    return (0.01 + 0.04 * shocks).T


def assert_same(result, expected):
    """Every table of two results, to the last digit."""
    for name, value in vars(expected).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(result, name), value, check_exact=True, obj=name)
