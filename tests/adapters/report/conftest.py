from dataclasses import replace

import numpy as np
import pytest

from factorsieve import Ensemble, Strategy, backtest
from markets import returns_panel, returns_table, stock_panel, stock_table
from pages import EQUAL, IMAGE, SCRIPT


@pytest.fixture(scope="package")
def result():
    """Every section, with markup and formulas wherever a user can type a name."""
    table = stock_table(assets=20, periods=72, characteristics=3)
    first, second = table["asset"].unique()[:2]
    table["asset"] = table["asset"].replace({first: SCRIPT, second: "=1+1"})
    table = table.rename(columns={"c3": IMAGE})
    table["sector"] = np.where(table["asset"] == SCRIPT, SCRIPT, "=2+2")
    series = returns_table(assets=3, periods=80).set_axis(["index", SCRIPT, "value"], axis=1)
    panel = stock_panel(table, benchmark=series["index"], factors=series[[SCRIPT, "value"]])
    pca = {"use": "pca", "factors": 3}
    strategies = {
        SCRIPT: Strategy(generator=pca, forecaster={"use": "quantile_boost", "trees": 2}),
        "=1+1": Strategy(generator=pca),
        IMAGE: Strategy(generator="observed", selector="all", allocator="min_variance"),
        "control": EQUAL,
        "mix": Ensemble(members=[SCRIPT, "=1+1"]),
    }
    done = backtest(panel, strategies, start="2003-07", cost_bps=10, refit_every=12)
    return replace(done, data=done.data | {"notes": [f"SIMULATED {SCRIPT}"]})


@pytest.fixture(scope="package")
def low_risk():
    table = returns_table(periods=110)
    panel = returns_panel(table, factors=returns_table(assets=2, periods=110, seed=1))
    strategies = {
        name: Strategy(generator=name, selector="all", allocator="min_variance")
        for name in ("pca", "observed")
    }
    return backtest(panel, strategies | {"equal": EQUAL}, start="2004-01", window=48)
