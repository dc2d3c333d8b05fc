"""From a ticket to the table of orders, with notes on the limits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.limits import aligned
from factorsieve.contracts.trading import trading_costs
from factorsieve.data.market import BENCHMARK_ASSET
from factorsieve.engine.account import Account
from factorsieve.engine.tariff import Tariff
from factorsieve.orders.reasons import reasons
from factorsieve.orders.rounding import rounded
from factorsieve.orders.today import Ticket, TodaysPlan
from factorsieve.orders.valuation import NO_PRICES, Book, require_prices

_DUST = 1e-5
_NARROW = 1e-6
_FAR = 0.05


def orders_of(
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
    target, rates = aligned(wanted, limits.assets), _rates(plan, ticket, book, notes)[:, codes]
    prices, stocks = book.prices[codes], codes != exchange.benchmark
    least = _DUST if min_order is None else np.nan_to_num(min_order / book.wealth, nan=_DUST)
    in_shares = exchange.market.prices is not None and not np.isnan(book.wealth)
    # What `sell_on_exit` sells has no row today, and so no place among the limits.
    gone = book.positions.where(~np.isin(book.positions.codes, codes))
    usual = np.median(rates[:, ~limits.frozen], axis=1, keepdims=True)
    fees = trading_costs(-gone.weights, usual).sum(axis=0)
    if in_shares:
        moving = (np.abs(target - held) >= least) | (target == 0) & (held != 0)
        require_prices(exchange, today, book.prices, codes[moving & stocks])
        lots = np.nan_to_num(lot * prices / book.wealth, nan=_DUST)
        trades = rounded(limits, target, lots, rates, least, fees.sum())
        if trades[~stocks].any():
            notes.append(f"{BENCHMARK_ASSET} is the index, which has no price. Trade its value.")
        notes += _notes_on_rounding(target, held + trades, lot)
    else:
        remedy = NO_PRICES if exchange.market.prices is None else "Give the wealth."
        notes.append(f"The orders are in weights, and not in shares. {remedy}")
        trades = np.where((np.abs(target - held) >= least) | (target == 0), target - held, 0)
    final = pd.Series(held + trades, limits.assets)
    columns = {
        "price": prices,
        "cost": trading_costs(trades, rates).sum(axis=0),
        "current": held,
        "target": target,
        "final": final,
    }
    table = pd.DataFrame(columns, limits.assets)[trades != 0]
    why = reasons(ticket.order.inputs, desk.notes.outlook, wanted, table.index)
    table = table.join(why).assign(limit=_binding(ticket, wanted)[table.index])
    if len(gone.codes):
        sales = {"price": book.prices[gone.codes], "cost": fees, "current": gone.weights}
        rows = pd.DataFrame(sales, exchange.names[gone.codes])
        table = pd.concat([table, rows.assign(target=0.0, final=0.0, drivers="", limit="")])
    moved = np.concatenate([trades[trades != 0], -gone.weights])
    table["cost"] *= book.wealth
    table.insert(1, "value", moved * book.wealth)
    table.insert(0, "shares", (table["value"] / table["price"]).round(6) if in_shares else np.nan)
    table = table.iloc[np.argsort(moved, kind="stable")]
    if (table["shares"] % 1 == 0).all():
        table = table.astype({"shares": int})
    notes += _notes_on_limits(ticket, final.to_numpy())
    if (borrowed := final.sum() - 1) > _NARROW:
        notes.append(f"The portfolio borrows {borrowed:.1%} of wealth. A mandate's net caps that.")
    return {
        "orders": table.rename_axis("asset").reset_index(),
        "target": wanted,
        "weights": final[final != 0],
        "limits": limits.status(wanted).assign(value=limits.status(final)["value"]),
        "wealth": book.wealth,
        "cash": float(book.wealth * (1 - final.sum()) - table["cost"].sum()),
        "notes": notes,
    }


def _rates(plan: TodaysPlan, ticket: Ticket, book: Book, notes: list[str]) -> Floats:
    """Each asset's cost rates for this portfolio's size, which need not be `capital`."""
    assumed, tariff = ticket.desk.account.rates, plan.tariff
    if not tariff.capital or np.isnan(book.wealth):
        return assumed
    account = Account(plan.exchange, Tariff(tariff.model, book.wealth, tariff.panel, tariff.caller))
    account.note_rates(plan.times[-1])
    if assumed[2].any() and not 0.5 <= book.wealth / tariff.capital <= 2:
        notes.append(
            f"The trader weighed impact for a capital of {tariff.capital:,.0f}. Set it near your "
            "wealth, for which the costs are estimated."
        )
    return account.rates


def _notes_on_rounding(target: Floats, final: Floats, lot: float) -> Iterator[str]:
    if (strayed := np.abs(final - target).sum()) > _FAR:
        yield (
            f"The account is small for orders in multiples of {lot:g}: rounding leaves "
            f"{strayed:.0%} of wealth away from the target."
        )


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
            f"are, at their last known value: {np.abs(held[limits.frozen]).sum():.1%} of wealth."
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
