"""The desk, which takes a strategy's or an ensemble's target through its trader to its account."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve.contracts.kinds import Allocator
from factorsieve.contracts.labelled import finite_values
from factorsieve.contracts.trading import CostRates, Inputs, Trader, TradingInputs
from factorsieve.contracts.weights import keep_largest
from factorsieve.engine.account import Account
from factorsieve.engine.exchange import Positions
from factorsieve.repairs import record_repair
from factorsieve.work.calls import Caller, recording


class Order(NamedTuple):
    """A target, and what it was decided from."""

    target: Positions
    inputs: Inputs


@dataclass
class Desk:
    """Works each order on the date that it is due. Without a trader it goes to the target."""

    account: Account
    trader: Trader | Allocator | None
    caller: Caller
    position_limit: int | None
    orders: dict[int, Order | None] = field(default_factory=dict)
    """By the date on which they are due. None is a decision to keep what is held."""

    def work(self, t: int) -> None:
        """Trade on date t if an order is due, and book the period that follows."""
        exchange, kept = self.account.exchange, self.account.holdings if t in self.orders else None
        wanted = self.wanted(t, order) if (order := self.orders.pop(t, None)) else kept
        with recording(
            self.caller.repairs, "accounting", self.caller.strategies, exchange.market.dates[t]
        ):
            self.account.book(t, wanted)
        if order and not exchange.pays_after(t):
            self.orders.setdefault(t + 1, order)

    def wanted(self, t: int, order: Order) -> Positions:
        """The weights to hold after date t in the assets that can be traded on it."""
        exchange, holdings = self.account.exchange, self.account.holdings
        if self.account.ruined:
            return holdings
        frozen = holdings.where(exchange.is_frozen(t, holdings.codes))
        places = self.position_limit and max(self.position_limit - len(frozen.codes), 0)
        quoted = exchange.quoted[t, order.target.codes]
        with self.caller.on(exchange.market.dates[t]):
            unfilled = np.setdiff1d(order.target.codes[~quoted], frozen.codes, assume_unique=True)
            record_repair(
                "a target's asset had no quote, so its weight stayed in cash", len(unfilled)
            )
            wanted = order.target.where(quoted)
            if len(frozen.codes):
                wanted = _beside(frozen, order.target, wanted, None if self.trader else places)
            if self.trader:
                held = holdings.where(exchange.quoted[t, holdings.codes])
                answer = self.trader.rebalance(
                    exchange.labelled(wanted),
                    exchange.labelled(held),
                    self._inputs(t, order.inputs, frozen),
                )
                weights = finite_values(answer, pd.Series, "the rebalanced weights")
                codes = exchange.codes_of(t, answer.index, weights[:, None])
                wanted = Positions.netted(codes, weights)
            if places is not None and len(wanted.codes) > places:
                record_repair("the smallest positions were dropped to meet the position limit")
                return Positions.netted(wanted.codes, keep_largest(wanted.weights, places))
        return wanted

    def _inputs(self, t: int, decided: Inputs, frozen: Positions) -> TradingInputs:
        exchange, market = self.account.exchange, self.account.exchange.market
        rows = slice(*market.offsets[t : t + 2])
        tradable = market.names[market.codes[rows]]
        rates = (pd.Series(row, tradable, copy=False) for row in self.account.tariff.rates(t))
        return TradingInputs(
            decided.panel,
            decided.factors,
            decided.forecast,
            decided.chosen,
            tradable=tradable,
            shortable=tradable[market.shortable[rows]],
            frozen=exchange.labelled(frozen),
            costs=CostRates(*rates),
        )


def _beside(
    frozen: Positions, target: Positions, tradable: Positions, places: int | None
) -> Positions:
    """The tradable part of a target, within the places and the budget that frozen positions leave.

    Each side's budget is its size in the target. A target with no short side may also use cash.
    """

    def sides(positions: Positions) -> np.ndarray:
        return np.array([np.maximum(sign * positions.weights, 0).sum() for sign in (1, -1)])

    budget = sides(target)
    if not budget[1]:
        budget[0] = max(budget[0], 1)
    room = budget - sides(frozen)
    room = np.clip(room + np.minimum(room[::-1], 0) * (budget[::-1] > 0), 0, sides(tradable))
    kept = Positions(tradable.codes, keep_largest(tradable.weights, places))
    scales = room / np.where(sides(kept) > 0, sides(kept), 1)
    scales[np.abs(scales - 1) < 1e-12] = 1  # rounding is no reason to trade
    return Positions.netted(kept.codes, kept.weights * np.where(kept.weights > 0, *scales))
