"""`decide`: from data up to today and a user's holdings to orders."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.limits import aligned
from factorsieve.contracts.registry import hooks, installed
from factorsieve.contracts.trading import trading_costs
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
from factorsieve.orders.reasons import reasons
from factorsieve.orders.rounding import rounded
from factorsieve.orders.today import Ticket, TodaysPlan
from factorsieve.orders.valuation import NO_PRICES, Amounts, Book, require_prices, valued
from factorsieve.work.cache import Cache

_DUST = 1e-5
_NARROW = 1e-6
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
    plan = _plan(panel, _needed_by(name, strategies), settings, cache, observers)
    today, market = plan.times[-1], plan.market
    amounts = next((each for each in (shares, weights) if each is not None), {})
    book = valued(
        plan.exchange, today, amounts, shares is not None and len(amounts) > 0, cash, wealth
    )
    if np.isnan(book.wealth) and plan.settings.capital:
        book = book._replace(wealth=plan.settings.capital)
    checkpoint = Checkpoint(plan)
    ticket = plan.tickets([name], book.positions, checkpoint, executor)[name]
    digests = market.digests[: today + 1]
    earlier = (logged_history(Path(out)) if out is not None else []) or checkpoint.history
    notes = list(_notes_on_data(plan, earlier, digests))
    decision = Decision(
        date=market.dates[today],
        strategy=name,
        settings=({"data": dict(source)} if source else {}) | checkpoint.settings,
        digests=digests,
        **_orders(plan, ticket, book, lot, min_order, notes),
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
) -> TodaysPlan:
    # A delay stands in for the time that real orders take.
    checked = Backtest(**settings | {"delay": 0, "controls": False, "explain": False})
    store = cache if cache is None or isinstance(cache, Cache) else Cache(cache)
    return TodaysPlan(panel, strategies, checked, hooks([*installed().plugins, *observers]), store)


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
    if any(calendar.scheduled[-1] < today for calendar in plan.calendars.values()):
        yield f"{date:%F} is not on the strategy's schedule. The time since counts as one period."


def _orders(
    plan: TodaysPlan,
    ticket: Ticket,
    book: Book,
    lot: float,
    min_order: float | None,
    notes: list[str],
) -> dict[str, Any]:
    """The fields of a `Decision` that follow from rounding the ticket's trades."""
    exchange, today, desk = plan.exchange, plan.times[-1], ticket.desk
    limits = desk.limits
    assert limits
    codes, held = exchange.names.get_indexer(limits.assets), limits.held
    wanted = exchange.labelled(ticket.final)
    target, rates = aligned(wanted, limits.assets), desk.account.rates[:, codes]
    prices, stocks = book.prices[codes], codes != exchange.benchmark
    least = _DUST if min_order is None else np.nan_to_num(min_order / book.wealth, nan=_DUST)
    in_shares = exchange.market.prices is not None and not np.isnan(book.wealth)
    if in_shares:
        moving = (np.abs(target - held) >= least) | (target == 0) & (held != 0)
        require_prices(exchange, today, book.prices, codes[moving & stocks])
        lots = np.nan_to_num(lot * prices / book.wealth, nan=_DUST)
        trades = rounded(limits, target, lots, rates, least)
    else:
        remedy = NO_PRICES if exchange.market.prices is None else "Give the wealth."
        notes.append(f"The orders are in weights, and not in shares. {remedy}")
        trades = np.where((np.abs(target - held) >= least) | (target == 0), target - held, 0)
    final = pd.Series(held + trades, limits.assets)
    costs, values = trading_costs(trades, rates).sum(axis=0) * book.wealth, trades * book.wealth
    columns = {
        "shares": np.round(values / prices, 6) if in_shares else np.nan,
        "price": prices,
        "value": values,
        "cost": costs,
        "current": held,
        "target": target,
        "final": final,
    }
    table = pd.DataFrame(columns, limits.assets)[trades != 0]
    why = reasons(ticket.order.inputs, desk.notes.outlook, wanted, table.index)
    table = table.join(why).assign(limit=_binding(ticket, wanted)[table.index])
    table = table.iloc[np.argsort(trades[trades != 0], kind="stable")]
    if (table["shares"] % 1 == 0).all():
        table = table.astype({"shares": int})
    notes += _notes_on_limits(ticket, final.to_numpy())
    return {
        "orders": table.rename_axis("asset").reset_index(),
        "target": wanted,
        "weights": final[final != 0],
        "limits": limits.status(wanted).assign(value=limits.status(final)["value"]),
        "wealth": book.wealth,
        "cash": float(book.wealth * (1 - final.sum()) - costs.sum()),
        "notes": notes,
    }


def _binding(ticket: Ticket, wanted: "pd.Series[float]") -> "pd.Series[str]":
    """Each asset's own bound if it is at one, and else the binding totals that it is part of."""
    limits = ticket.desk.limits
    assert limits
    own, states = limits.binding(wanted), limits.status(wanted)["state"]
    shared = [name for name in ("turnover", "gross", "positions") if states.get(name) == "binding"]
    rows = [
        each for each in limits.totals if each.name != "net" and states.get(each.name) == "binding"
    ]
    totals = [
        "; ".join([*(each.name for each in rows if each.values[i]), *shared])
        for i in range(len(own))
    ]
    return own.where(own != "", pd.Series(totals, own.index))


def _notes_on_limits(ticket: Ticket, final: Floats) -> Iterator[str]:
    limits = ticket.desk.limits
    assert limits
    held = limits.held
    if len(frozen := limits.assets[limits.frozen]):
        yield (
            f"{len(frozen)} holdings have no quote today, such as {frozen[0]!r}. They stay as they "
            f"are, at their last prices: {np.abs(held[limits.frozen]).sum():.1%} of wealth."
        )
    # Whole lots and their costs leave an exact net exposure a little short.
    exact = [each.limit for each in limits.totals if each.high - each.low < _NARROW * each.scale]
    if held.any() and (before := [limit for limit in limits.broken(held) if limit not in exact]):
        yield f"Before the orders, the holdings break {' and '.join(before)}."
    missed = limits.broken(
        aligned(ticket.desk.account.exchange.labelled(ticket.final), limits.assets)
    )
    if after := [limit for limit in limits.broken(final) if limit in missed or limit not in exact]:
        yield f"After the orders, the holdings are still outside {' and '.join(after)}."
    for message in dict.fromkeys(repair.message for repair in ticket.repairs):
        yield f"Note: {message}."
