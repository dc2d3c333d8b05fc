"""Walks strategies up to the data's last date, and there trades from a user's holdings."""

from collections import abc
from concurrent.futures import Executor
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from factorsieve.data.timeline import Calendar
from factorsieve.engine.desk import Desk, Order
from factorsieve.engine.exchange import Positions
from factorsieve.engine.loop import Run
from factorsieve.engine.plan import Plan
from factorsieve.engine.strategy import Strategy
from factorsieve.errors import InputError
from factorsieve.orders.checkpoint import Checkpoint
from factorsieve.repairs import Repair


class Ticket(NamedTuple):
    """A run's last order, and the desk that worked it from the user's holdings."""

    order: Order
    desk: Desk
    final: Positions
    repairs: list[Repair]


class TodaysPlan(Plan):
    """A plan that decides on its last date, whatever the schedule."""

    _may_start_today = True

    def __init__(self, *parts: Any, as_one: bool = False) -> None:
        """If its runs serve one ensemble, it is enough that one of them is due to decide."""
        self._as_one = as_one
        super().__init__(*parts)

    def _add_runs(self) -> None:
        own = (
            each.rebalance_every for each in self.strategies.values() if isinstance(each, Strategy)
        )
        schedules = dict.fromkeys(every or self.settings.rebalance_every for every in own)
        due = [self._calendar(every).scheduled[-1] == self.times[-1] for every in schedules]
        if not (self._as_one and any(due)):
            for every in compress(schedules, np.logical_not(due)):
                self.calendars[every] = Calendar(self.panel, every, self.times, decide_last=True)
        super()._add_runs()

    def tickets(
        self,
        names: abc.Iterable[str],
        holdings: Positions,
        checkpoint: Checkpoint,
        executor: Executor | None = None,
    ) -> dict[str, Ticket]:
        """What each of these runs would do with `holdings`. Their own accounts stay simulated."""
        today, resumed = self.times[-1], checkpoint.restore()
        self.times = range(resumed or self.times.start, self.times.stop)
        self.hooks.factorsieve_run_started(
            settings=checkpoint.settings,
            dates=self.market.dates[[t for t in self.decisions if t in self.times]],
        )
        shadows = {name: _Shadowed(self.runs[name], today, holdings) for name in names}
        self.runs.update(shadows)
        with closing(self.walk(None if resumed else executor)) as dates:
            for t in dates:
                checkpoint.reached(t + 1)
        return {name: shadow.tickets[0] for name, shadow in shadows.items()}


@dataclass
class _Shadowed:
    """A run whose last order also goes to a copy of its desk that has the user's holdings."""

    run: Run
    today: int
    holdings: Positions
    tickets: list[Ticket] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.desk, self.calendar = self.run.desk, self.run.calendar
        self.decided, self.answers = self.run.decided, self.run.answers

    def decide(self, t: int) -> None:
        self.run.decide(t)
        if t < self.today:
            return
        if (order := self.desk.orders.get(t)) is None:
            raise InputError(
                f"Nothing in the strategy's universe has a quote on the data's last date, "
                f"{self.calendar.panel.date:%F}. End the data on a day when its market is open."
            )
        caller = deepcopy(self.desk.caller)  # which leaves its repairs behind
        desk = self.desk.like(caller)
        desk.notes = replace(desk.notes, state=deepcopy(self.desk.notes.state))
        desk.account.holdings, desk.orders[t] = self.holdings, order
        desk.work(t)
        self.tickets.append(
            Ticket(order, desk, desk.account.bookings[-1].positions, caller.repairs)
        )
