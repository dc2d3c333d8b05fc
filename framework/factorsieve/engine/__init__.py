"""The plan of an experiment, the walk-forward loop, and the account."""

from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.plan import Plan, Strategies
from factorsieve.engine.result_tables import collect
from factorsieve.engine.run_cache import is_self_contained, replay_cached
from factorsieve.engine.strategy import BENCHMARK

__all__ = [
    "BENCHMARK",
    "Backtest",
    "Plan",
    "Strategies",
    "collect",
    "is_self_contained",
    "replay_cached",
]
