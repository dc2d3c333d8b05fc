"""The walk-forward loop."""

from collections.abc import Generator
from concurrent.futures import Executor
from contextlib import ExitStack

from factorsieve.engine.account import CASH
from factorsieve.engine.plan import Plan
from factorsieve.work.calls import recording
from factorsieve.work.dispatch import Dispatcher
from factorsieve.work.tasks import one_blas_thread


def walk(plan: Plan, executor: Executor | None = None) -> Generator[int, None, None]:
    """Go through the decision dates, and yield each when it is done."""
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        if plan.cache:
            stack.callback(plan.cache.trim)
        dispatcher = executor and stack.enter_context(Dispatcher(executor, plan.feeds.values()))
        for t in plan.decisions:
            _step(plan, t)
            if dispatcher:
                dispatcher.wait(timeout=0)
            yield t


def _step(plan: Plan, t: int) -> None:
    """Every strategy, and then every ensemble, decides and trades on date t."""
    date, decided = plan.market.dates[t], plan.hooks.factorsieve_decision_made
    for name, run in plan.runs.items():
        positions = run.decide(t)
        with recording(plan.repairs, "accounting", [name], date):
            run.account.trade(t, CASH if run.account.ruined else positions)
        if decided.get_hookimpls():
            weights = plan.exchange.labelled(run.account.bookings[-1].positions)
            kappa = getattr(run, "kappas", {}).get(t)
            decided(strategy=name, date=date, kappa=kappa, weights=weights)
