"""`decide`: from data up to today and a user's holdings to orders."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.registry import hooks, installed
from factorsieve.data.panel import Panel
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.plan import Strategies
from factorsieve.engine.strategy import Ensemble, Strategy
from factorsieve.errors import InputError, suggest
from factorsieve.orders.checkpoint import Checkpoint
from factorsieve.orders.decision import (
    Decision,
    check_decision_folder,
    first_revised,
    logged_history,
)
from factorsieve.orders.order_table import orders_of
from factorsieve.orders.today import TodaysPlan
from factorsieve.orders.valuation import Amounts, valued
from factorsieve.work.cache import Cache

_GRACE = pd.Timedelta(days=5)
"""Beyond one period, how old data may be: a long weekend, or a vendor's delivery."""


def decide(
    panel: Panel,
    strategies: Strategies | Strategy,
    *,
    strategy: str | None = None,
    shares: "Amounts | None" = None,
    weights: "Amounts | None" = None,
    cash: float | None = None,
    wealth: float | None = None,
    lot: float = 1,
    min_order: float | None = None,
    out: str | PathLike[str] | None = None,
    source: Mapping[str, Any] | None = None,
    cache: Cache | str | PathLike[str] | None = None,
    executor: Executor | None = None,
    observers: Iterable[object] = (),
    **settings: Any,
) -> Decision:
    """The orders that take your holdings to what a strategy wants on the data's last date.

    Args:
        panel: The data up to today, from `read_panel`. Orders in shares need its `price`.
        strategies: A strategy, or strategies and ensembles by name.
        strategy: The name of the one to trade, if there are several.
        shares: What you hold of each asset, negative where short.
        weights: The same as fractions of wealth, in place of `shares`.
        cash: Your cash, with the proceeds of short sales.
        wealth: Beside `weights`, the value of the portfolio. By default it is what `cash` implies,
            or else `capital`.
        lot: Orders are multiples of this many shares, unless they close a position.
        min_order: The smallest value worth an order. By default 0.001% of wealth.
        out: A folder for `orders.csv` and the log of decisions.
        source: How the data was read, for the log.
        cache: Where to keep the work, so that the next decision does not repeat it.
        executor: Runs the first call's fits and forecasts side by side.
        observers: Objects that implement observer hooks, such as `ProgressBars()`.
        **settings: Those of `backtest`. The strategy is walked forward from their `start`.

    Raises:
        InputError: The holdings, the data or the settings cannot work. Nothing is written.
    """
    if shares is not None and weights is not None:
        raise InputError("Give the holdings as shares or as weights, not as both.")
    if not 0 < lot < np.inf or not 0 <= (min_order or 0) < np.inf:
        raise InputError("lot must be a positive number of shares, and min_order not negative.")
    if out is not None:
        check_decision_folder(Path(out))
    strategies = {"strategy": strategies} if isinstance(strategies, Strategy) else strategies
    name = _chosen(strategies, strategy)
    plan = _plan(panel, _needed_by(name, strategies), settings, cache, observers, as_one=True)
    today, market = plan.times[-1], plan.market
    amounts = next((each for each in (shares, weights) if each is not None), {})
    in_shares = shares is not None and len(amounts) > 0
    book = valued(plan.exchange, today, amounts, in_shares, cash, wealth, plan.settings.capital)
    checkpoint = Checkpoint(plan)
    ticket = plan.tickets([name], book.positions, checkpoint, executor)[name]
    digests = market.digests[: today + 1]
    earlier = (logged_history(Path(out)) if out is not None else []) or checkpoint.history
    notes = [*_notes_on_data(plan, earlier, digests), *book.notes]
    decision = Decision(
        date=market.dates[today],
        strategy=name,
        settings=({"data": dict(source)} if source else {}) | checkpoint.settings,
        digests=digests,
        **orders_of(plan, ticket, book, lot, min_order, notes),
    )
    if out is not None:
        decision.save(out)
    return decision


def trades_from(
    weights: Amounts,
    panel: Panel,
    strategies: Strategies,
    *,
    cache: Cache | str | PathLike[str] | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """`Result.orders`: where each strategy's trader goes from these weights, before rounding.

    An asset that the data does not know is sold.
    """
    plan = _plan(panel, strategies, settings, cache, ())
    today, exchange = plan.times[-1], plan.exchange
    given = pd.Series(weights, dtype=float)
    held = valued(exchange, today, given[given.index.isin(exchange.names)], False, None, None)[0]
    tickets = plan.tickets(plan.names, held, Checkpoint(plan), executor)
    tables = {
        name: pd.concat({"current": given, "target": exchange.labelled(ticket.final)}, axis=1)
        for name, ticket in tickets.items()
    }
    table = pd.concat(tables, names=["strategy", "asset"]).fillna(0.0).reset_index()
    table.insert(0, "date", plan.market.dates[today])
    return table.astype({"asset": str})


def _plan(
    panel: Panel,
    strategies: Strategies,
    settings: dict[str, Any],
    cache: Cache | str | PathLike[str] | None,
    observers: Iterable[object],
    as_one: bool = False,
) -> TodaysPlan:
    # A delay stands in for the time that real orders take.
    checked = Backtest(**settings | {"delay": 0, "controls": False, "explain": False})
    listeners = hooks([*installed().plugins, *observers])
    return TodaysPlan(panel, strategies, checked, listeners, cache, as_one=as_one)


def _chosen(strategies: Strategies, name: str | None) -> str:
    if name is None and len(strategies) == 1:
        return next(iter(strategies))
    if name is None or name not in strategies:
        found = "Name the strategy to trade." if name is None else f"There is no strategy {name!r}."
        raise InputError(f"{found} {suggest(name, strategies)}")
    return name


def _needed_by(name: str, strategies: Strategies) -> Strategies:
    """The strategy, and an ensemble's members at any depth."""
    needed = [name]
    for each in needed:
        if isinstance(part := strategies[each], Ensemble):
            needed += [m for m in part.members if m in strategies and m not in needed]
    return {each: strategies[each] for each in reversed(needed)}


def _notes_on_data(plan: TodaysPlan, earlier: list[str], digests: list[str]) -> Iterator[str]:
    market, today = plan.market, plan.times[-1]
    date = market.dates[today]
    if (age := pd.Timestamp.now() - date) > market.frequency.following(date) - date + _GRACE:
        yield f"The data is stale: it ends on {date:%F}, {age.days:,} days ago. Update it."
    if plan.exchange.pays_after(today) or not plan.is_live:
        yield f"This is not a live decision: the data already has the return after {date:%F}."
    if len(earlier) > len(digests):
        yield "The data ends before the date of the last decision."
    if (revised := first_revised(earlier, digests)) is not None:
        yield (
            f"Past data was revised since the last decision, first on {market.dates[revised]:%F}. "
            "This decision rests on the revised data."
        )
    if all(calendar.scheduled[-1] < today for calendar in plan.calendars.values()):
        yield f"{date:%F} is not on the strategy's schedule. The time since counts as one period."
