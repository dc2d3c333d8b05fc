"""The desk, which takes a strategy's or an ensemble's target through its trader to its account."""

from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve.arrays import Bools, Floats, Ints
from factorsieve.contracts.feasibility import verify
from factorsieve.contracts.kinds import Allocator
from factorsieve.contracts.labelled import finite_values
from factorsieve.contracts.limits import Limits
from factorsieve.contracts.mandate import Mandate
from factorsieve.contracts.outlook import Notes, Outlook
from factorsieve.contracts.trading import CostRates, Inputs, Member, Trader, TradingInputs
from factorsieve.contracts.weights import keep_largest
from factorsieve.engine.account import Account
from factorsieve.engine.exchange import CASH, Positions
from factorsieve.engine.tariff import Tariff
from factorsieve.errors import PluginError
from factorsieve.repairs import record_repair
from factorsieve.work.calls import Caller, recording


class Order(NamedTuple):
    """A target, and what it was decided from."""

    target: Positions
    inputs: Inputs
    members: tuple[Member, ...] = ()
    decided: int | None = None
    """The date of the decision, if that can be before the trade."""


class Expectation(NamedTuple):
    """What the trader expected on one date."""

    codes: Ints
    """Of the assets, or −1 for an unknown one. Names would be slow to send from a worker."""
    returns: Floats
    risk: float | None
    active_risk: float | None


@dataclass
class Desk:
    """Works each order on the date that it is due, and verifies the mandate after every trade."""

    CARRIED = ("notes",)

    account: Account
    traders: tuple[Trader | Allocator, ...]
    """Each is handed the answer of the one before. Without any, the desk goes to the target."""
    caller: Caller
    mandate: Mandate
    """The user's limits, with the allocator's or the members'."""
    given: Mandate | None = None
    """The user's alone."""
    allocator: Allocator | None = None
    keeps_history: bool = True
    orders: dict[int, Order | None] = field(default_factory=dict)
    """By the date on which they are due. None is a decision to keep what is held."""
    limits: Limits | None = None
    """Those of the latest trade."""
    notes: Notes = field(default_factory=Notes)
    """The trader's, from the latest trade."""
    stated: Outlook | None = None
    """The allocator's latest outlook, if the trader asked for it."""
    expectations: dict[int, Expectation] = field(default_factory=dict)
    benchmark: "Desk | None" = None
    """Holds the mandate's benchmark under the same rules, at no cost."""

    def __post_init__(self) -> None:
        if self.mandate.benchmark and self.keeps_history and not self.benchmark:
            caller, paid = copy(self.caller), self.account.tariff
            caller.repairs = []
            account = Account(self.account.exchange, Tariff(None, None, paid.panel, caller))
            self.benchmark = Desk(account, (), caller, Mandate())

    def like(self, caller: Caller, tariff: Tariff | None = None) -> "Desk":
        """A new desk under the same mandate, which starts from cash and keeps no history."""
        account = Account(self.account.exchange, tariff or self.account.tariff)
        return Desk(account, self.traders, caller, self.mandate, self.given, self.allocator, False)

    def copied(self, caller: Caller) -> "Desk":
        """As `like`, but it goes on from this one's holdings, orders and trader's state."""
        desk, account = self.like(caller), copy(self.account)
        account.bookings, account.rates = [], account.rates.copy()
        desk.account, desk.orders = account, dict(self.orders)
        desk.notes = Notes(deepcopy(self.notes.state))
        return desk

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
        if order and self.keeps_history and (outlook := self.notes.outlook):
            expected = outlook.expected_returns
            self.expectations[t] = Expectation(
                exchange.names.get_indexer(expected.index).astype(np.int32),
                expected.to_numpy(np.float32),
                self.notes.risk,
                self.notes.active_risk,
            )
        if self.benchmark:
            if order:
                weights = self.mandate.benchmark_weights(order.inputs.panel)
                self.benchmark.orders[t] = order._replace(target=self._positions(t, weights))
            self.benchmark.work(t)
            self.benchmark.caller.repairs.clear()
            bookings = self.benchmark.account.bookings
            bookings[-1] = bookings[-1]._replace(positions=CASH, asset_returns=CASH.weights)

    def wanted(self, t: int, order: Order) -> Positions:
        """The weights to hold after date t in the assets that can be traded on it."""
        exchange, holdings = self.account.exchange, self.account.holdings
        self.notes, self.stated = Notes(self.notes.state), None
        if self.account.ruined:
            return holdings
        is_frozen = exchange.is_frozen(t, holdings.codes)
        if order.decided is not None:
            # A delayed decision could take no view of what was frozen when it was made.
            is_frozen |= (
                exchange.is_frozen(order.decided, holdings.codes)
                & exchange.quoted[t, holdings.codes]
            )
        frozen, is_open = holdings.where(is_frozen), exchange.quoted[t].copy()
        is_open[frozen.codes] = False
        limit = self.mandate.max_positions
        places = limit and max(limit - len(frozen.codes), 0)
        quoted = is_open[order.target.codes]
        with self.caller.on(exchange.market.dates[t]):
            unfilled = np.setdiff1d(order.target.codes[~quoted], frozen.codes, assume_unique=True)
            record_repair(
                "a target's asset had no quote, so its weight stayed in cash", len(unfilled)
            )
            wanted = order.target.where(quoted)
            if len(frozen.codes):
                wanted = _beside(frozen, order.target, wanted, None if self.traders else places)
            codes, limits = self._limits(t, order, frozen, is_open)
            if self.traders:
                inputs = self._inputs(t, order, frozen, is_open, limits)
                held = exchange.labelled(holdings.where(is_open[holdings.codes]))
                for trader in self.traders:
                    answer = trader.rebalance(exchange.labelled(wanted), held, inputs)
                    wanted = self._positions(t, answer)
            # A limit that the user set is verified. An allocator's own is met by cutting.
            own = not (self.given and self.given.max_positions)
            if own and places is not None and len(wanted.codes) > places:
                record_repair("the smallest positions were dropped to meet the position limit")
                wanted = Positions.netted(wanted.codes, keep_largest(wanted.weights, places))
            final = np.where(limits.frozen, limits.held, self._dense(wanted)[codes])
            if not self.given:
                # The account refuses these sales, whatever a plugin asked for.
                barred = limits.lower > self.mandate.bounds[0]
                limits = replace(limits, lower=np.where(barred, -np.inf, limits.lower))
            verify(limits, final)
        reopened = frozen.where(exchange.quoted[t, frozen.codes])
        return wanted.where(~np.isin(wanted.codes, reopened.codes)).plus(reopened)

    def _positions(self, t: int, answer: "pd.Series[float]") -> Positions:
        weights = finite_values(answer, pd.Series, "the rebalanced weights")
        codes = self.account.exchange.codes_of(t, answer.index, weights[:, None])
        return Positions.netted(codes, weights)

    def _dense(self, positions: Positions) -> Floats:
        weights = np.zeros(len(self.account.exchange.names))
        weights[positions.codes] = positions.weights
        return weights

    def _listings(self, t: int, is_open: Bools) -> Ints:
        market = self.account.exchange.market
        return (rows := market.listings(t))[is_open[market.codes[rows]]]

    def _limits(
        self, t: int, order: Order, frozen: Positions, is_open: Bools
    ) -> tuple[Ints, Limits]:
        """For the listed assets, the frozen ones, and the index if an ensemble holds it."""
        exchange, holdings = self.account.exchange, self.account.holdings
        rows = self._listings(t, is_open)
        listed = exchange.market.codes[rows]
        index = [exchange.benchmark] * any(
            exchange.benchmark in each.codes[-1:] for each in (order.target, holdings)
        )
        codes = np.concatenate([listed, frozen.codes, np.array(index, dtype=np.intp)])
        is_frozen, shortable = np.zeros(len(codes), dtype=bool), np.ones(len(codes), dtype=bool)
        is_frozen[len(listed) : len(listed) + len(frozen.codes)] = True
        shortable[: len(listed)] = exchange.market.shortable[rows]
        assets, held = exchange.names[codes], self._dense(holdings)[codes]
        self.limits = Limits.of(
            self.mandate, order.inputs.panel, assets, held, is_frozen, shortable
        )
        return codes, self.limits

    def _inputs(
        self, t: int, order: Order, frozen: Positions, is_open: Bools, limits: Limits
    ) -> TradingInputs:
        exchange, decided = self.account.exchange, order.inputs
        shortable = exchange.market.shortable[rows := self._listings(t, is_open)]
        tradable = limits.assets[: len(shortable)]
        table = self.account.tariff.rates(t).take(rows - exchange.market.offsets[t], axis=1)
        rates = (pd.Series(row, tradable, copy=False) for row in table)

        @cache
        def outlook() -> Outlook | None:
            self.stated = answer = self.allocator.outlook(decided) if self.allocator else None
            if not isinstance(answer, Outlook | None):
                raise PluginError(f"outlook must give an Outlook or None, not {answer!r}.")
            if answer:
                finite_values(answer.expected_returns, pd.Series, "the expected returns")
            return answer

        return TradingInputs(
            **vars(decided),
            tradable=tradable,
            shortable=tradable if shortable.all() else tradable[shortable],
            frozen=exchange.labelled(frozen),
            costs=CostRates(*rates),
            limits=limits,
            notes=self.notes,
            outlook=outlook,
            members=order.members,
            has_mandate=self.given is not None,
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
