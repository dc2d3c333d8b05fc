"""`backtest`: plan an experiment, walk through its dates, and collect the result."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from os import PathLike
from typing import Any

from factorsieve.contracts.registry import hooks, installed
from factorsieve.contracts.trading import CostModel
from factorsieve.data.frequency import When
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Every
from factorsieve.data.universe import Universe
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.controls import controls_of
from factorsieve.engine.explanation import Explanation
from factorsieve.engine.followers import Followers
from factorsieve.engine.plan import Plan, Strategies
from factorsieve.engine.result_tables import collect, describe
from factorsieve.engine.run_cache import Keys
from factorsieve.engine.spreading import spread
from factorsieve.engine.strategy import Window, recommended
from factorsieve.engine.transcripts import (
    Transcript,
    has_foreign_work,
    replay,
    restore,
    transcribe,
)
from factorsieve.errors import InputError
from factorsieve.results.result import Result
from factorsieve.work.cache import Cache
from factorsieve.work.threads import one_blas_thread


def backtest(
    panel: Panel,
    strategies: Strategies | None = None,
    *,
    start: When | None = None,
    end: When | None = None,
    cost_bps: float = 10.0,
    costs: CostModel | Mapping[str, Any] | str | None = None,
    capital: float | None = None,
    rebalance_every: Every = 1,
    delay: int = 0,
    seed: int = 0,
    window: Window | None = None,
    refit_every: int | None = None,
    universe: Universe | Mapping[str, Any] | None = None,
    missing_return: float = 0.0,
    write_off_months: int = 3,
    sell_on_exit: bool = False,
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
        costs: A cost model, which takes the place of `cost_bps`.
        capital: The size of the fund, in the currency of the data, for costs that depend on it.
        rebalance_every: The time between decisions: `"weekly"`, `"monthly"`, `"quarterly"`,
            `"yearly"` or a number of periods. Positions drift in between.
        delay: Periods between a decision and its trades.
        seed: Fixes every random draw.
        window: Periods in a rolling window, or `"expanding"`.
        refit_every: Periods between fits of the generator.
        universe: Which assets to consider. A strategy's own value overrides these
            three, and `rebalance_every`.
        missing_return: What a held asset earns when its return is unknown for good.
        write_off_months: Months without a row until a position earns `missing_return`, and its
            value is released.
        sell_on_exit: An asset's rows stop because it left the file's universe, so it can be sold.
        batch_fits: Let generators fit several dates in one call, which shows them later data.
            By default only those that declare `independent_windows` may.
        controls: Also run each strategy that selects factors with all of them, ranked by
            volatility, and under this many random rankings (True: 39). See `Result.controls`.
        explain: Also score each generator's loadings on the next returns. See
            `Result.r_squared` and `Result.importance`.
        observers: Objects that implement observer hooks, such as `ProgressBars()`.
        cache: Where to keep fits, forecasts and finished runs. By default they are not kept.
        executor: Runs fits, forecasts, strategies and controls side by side, such as
            `LocalWorkers(4)`. The result is the same with or without it.

    Raises:
        InputError: The data or the settings cannot work.
        PluginError: A plugin failed or broke its contract.
    """
    arguments = locals()
    settings = Backtest(**{name: arguments[name] for name in Backtest.model_fields})
    relay = hooks([*installed().plugins, *observers])
    plan = Plan(panel, recommended() if strategies is None else strategies, settings, relay, cache)
    if not plan.exchange.pays_after(plan.times[0] + delay):
        raise InputError(f"delay = {delay} leaves nothing to test. Shorten it, or start earlier.")
    relay.factorsieve_run_started(settings=describe(plan), dates=plan.market.dates[plan.decisions])
    transcripts, explanations = _walk(plan, executor)
    rows = {name: transcript.rows for name, transcript in transcripts.items()}
    result = collect(plan, rows=rows, explanations=explanations)
    relay.factorsieve_run_finished(result=result)
    return result


def _walk(plan: Plan, executor: Executor | None) -> tuple[dict[str, Transcript], list[Explanation]]:
    """Every run comes from the cache, from a worker, or from this walk, which plays the others."""
    # A cluster's libraries and hardware are not those that the keys describe.
    cache = None if getattr(executor, "is_remote", False) else plan.cache
    keys = Keys(plan, plan.runs if cache else ())
    known = keys.cached(cache) if cache else {}

    def keep(transcripts: Mapping[str, Transcript]) -> None:
        if cache and not has_foreign_work(plan):
            keys.keep(cache, transcripts)

    if executor and (made := spread(plan, known, executor, keys if cache else None)):
        cache = cache if made.signed else None
        keep(made.transcripts)
        known, executor = known | made.transcripts, None
    replay(plan, known)
    controls = {
        name: controls_of(run.steps.strategy, plan.settings.draws)
        for name, run in plan.strategy_runs.items()
    }
    followers = Followers(plan, [name for name in plan.runs if name not in known], controls)
    explanations = _explanations(plan)
    with closing(plan.walk(executor)) as dates:
        for t in dates:
            followers.step(t)
            for explanation in explanations:
                explanation.step(t)
    with one_blas_thread():
        keep(walked := transcribe(plan, followers))
    if cache:
        cache.trim()
    restore(plan, known)
    return known | walked, explanations


def _explanations(plan: Plan) -> list[Explanation]:
    runs = plan.strategy_runs.values() if plan.settings.explain else ()
    feeds = {run.steps.factor_feed: run.calendar for run in runs}
    return [
        Explanation(feed, calendar)
        for feed, calendar in feeds.items()
        if feed and "loadings" in feed.generator.provides
    ]
