"""The plan of an experiment, the walk-forward loop, and the account."""

from factorsieve.engine.loop import walk
from factorsieve.engine.plan import Backtest, Plan, Strategies
from factorsieve.engine.result_tables import collect
from factorsieve.engine.strategy import BENCHMARK

__all__ = ["BENCHMARK", "Backtest", "Plan", "Strategies", "collect", "walk"]
