"""The arguments with which the conformance kit calls a trader, taken from a short run."""

from typing import Any

import pandas as pd

from factorsieve.checks.scenes import PERIODS_AFTER_FIT, Scene
from factorsieve.contracts.registry import hooks
from factorsieve.contracts.trading import Trader, TradingInputs
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.plan import Plan
from factorsieve.engine.strategy import Strategy

Call = tuple["pd.Series[float]", "pd.Series[float]", TradingInputs]


def calls_to_a_trader(scene: Scene) -> list[Call]:
    """What the loop hands a trader after the scene's fit: first no holdings, and then some."""
    calls: list[Call] = []

    class Listening(Trader):
        def rebalance(
            self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
        ) -> "pd.Series[float]":
            calls.append((target.copy(), holdings.copy(), inputs))
            return target

    parts: dict[str, Any] = {"generator": "managed", "selector": "all", "trader": Listening()}
    settings = Backtest(start=scene.past(1).date)
    list(
        Plan(scene.past(PERIODS_AFTER_FIT), {"kit": Strategy(**parts)}, settings, hooks([])).walk()
    )
    return calls
