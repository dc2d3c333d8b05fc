"""`backtest`: plan an experiment, walk through its dates, and collect the result."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from os import PathLike
from typing import Any

from factorsieve.contracts.registry import hooks, installed
from factorsieve.data.frequency import When
from factorsieve.data.panel import Panel
from factorsieve.data.universe import Universe
from factorsieve.engine.controls import Controls, selects
from factorsieve.engine.explanation import Explanation
from factorsieve.engine.loop import walk
from factorsieve.engine.plan import Backtest, Plan, Strategies
from factorsieve.engine.result_tables import collect, describe
from factorsieve.engine.strategy import Window, recommended
from factorsieve.engine.strategy_run import StrategyRun
from factorsieve.results.result import Result
from factorsieve.work.cache import Cache


def backtest(
    panel: Panel,
    strategies: Strategies | None = None,
    *,
    start: When | None = None,
    end: When | None = None,
    cost_bps: float = 0.0,
    seed: int = 0,
    window: Window | None = None,
    refit_every: int | None = None,
    universe: Universe | Mapping[str, Any] | None = None,
    missing_return: float = 0.0,
    batch_fits: bool | None = None,
    controls: bool | int = False,
    explain: bool = False,
    observers: Iterable[object] = (),
    cache: Cache | str | PathLike[str] | None = None,
    executor: Executor | None = None,
) -> Result:
    """Walk strategies and ensembles forward through a panel.

    Args:
        panel: The data, from `read_panel`.
        strategies: Strategies and ensembles by name. By default, the recommended set.
        start: The first period whose return is earned. By default, five years into the data.
        end: The last such period. By default, the last with returns.
        cost_bps: The cost of trading, in basis points of the amount bought or sold.
        seed: Fixes every random draw.
        window: Periods in a rolling window, or `"expanding"`.
        refit_every: Periods between fits of the generator.
        universe: Which assets to consider. A strategy's own value overrides these three.
        missing_return: What a held asset earns when it has no next return.
        batch_fits: Let generators fit several dates in one call, which shows them later data.
            By default only built-in ones may.
        controls: Also run each strategy that selects factors with all of them, ranked by
            volatility, and under this many random rankings (True: 39). See `Result.controls`.
        explain: Also score each generator's loadings on the next returns. See
            `Result.r_squared` and `Result.importance`.
        observers: Objects that implement observer hooks, such as `ProgressBars()`.
        cache: Where to keep fits and forecasts for later runs. By default they are not kept.
        executor: Runs fits and forecasts side by side, such as `LocalWorkers(4)`. The result is
            the same with or without it.

    Raises:
        InputError: The data or the settings cannot work.
        PluginError: A plugin failed or broke its contract.
    """
    settings = Backtest(
        start=start,
        end=end,
        cost_bps=cost_bps,
        seed=seed,
        window=window,
        refit_every=refit_every,
        universe=universe,
        missing_return=missing_return,
        batch_fits=batch_fits,
        controls=controls,
        explain=explain,
    )
    relay = hooks([*installed().plugins, *observers])
    store = cache if cache is None or isinstance(cache, Cache) else Cache(cache)
    plan = Plan(panel, recommended() if strategies is None else strategies, settings, relay, store)
    relay.factorsieve_run_started(settings=describe(plan), dates=plan.market.dates[plan.decisions])
    rivals, explanations = _controls(plan), _explanations(plan)
    followers: list[Controls | Explanation] = [*rivals, *explanations]
    with closing(walk(plan, executor)) as dates:
        for t in dates:
            for follower in followers:
                follower.step(t)
    result = collect(plan, controls=rivals, explanations=explanations)
    relay.factorsieve_run_finished(result=result)
    return result


def _controls(plan: Plan) -> list[Controls]:
    draws, runs = plan.settings.draws, {name: plan.runs[name] for name in plan.names}
    return [
        Controls(name, run, draws)
        for name, run in runs.items()
        if draws and isinstance(run, StrategyRun) and selects(run.strategy)
    ]


def _explanations(plan: Plan) -> list[Explanation]:
    feeds = plan.feeds.values() if plan.settings.explain else ()
    return [Explanation(feed) for feed in feeds if "loadings" in feed.generator.provides]
