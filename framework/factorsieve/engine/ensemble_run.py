"""An ensemble's way from its members' holdings to its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.answers import checked_mix
from factorsieve.contracts.outlook import Outlook
from factorsieve.contracts.trading import Inputs, Member
from factorsieve.contracts.undeclared import NO_FACTORS, NO_FORECAST
from factorsieve.data.timeline import Calendar
from factorsieve.data.universe import Universe
from factorsieve.engine.desk import Desk, Order
from factorsieve.engine.exchange import Positions
from factorsieve.engine.loop import Run
from factorsieve.engine.record import Record
from factorsieve.engine.strategy import BENCHMARK, Ensemble
from factorsieve.repairs import record_repair
from factorsieve.work.calls import Caller


@dataclass
class EnsembleRun:
    """An ensemble in progress. It decides whenever a member does, and trades when they trade."""

    CARRIED = "record", "_state", "_ruined", "_unrecorded"

    ensemble: Ensemble
    desk: Desk
    caller: Caller
    runs: Mapping[str, Run]
    """Its members, but for the benchmark."""
    calendar: Calendar
    """That of the member which decides most often."""
    universe: Universe | None
    """Its members', if they share one."""
    delay: int
    decided: dict[int, int] = field(default_factory=dict)
    answers: dict[str, object] = field(default_factory=dict)
    shares: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.members = pd.Index(self.ensemble.members, dtype=object)
        self.record = Record(self.members)
        self._state: object = None
        self._ruined = np.zeros(len(self.members), dtype=bool)
        self._unrecorded: tuple[pd.Timestamp, Floats] | None = None
        """The total returns of the members and of cash since the last decision, and their end."""

    def decide(self, t: int) -> None:
        """Weight the members on a decision date, and net their holdings once they have traded."""
        if not self.runs or any(t in run.decided for run in self.runs.values()):
            self.decided[t], self.shares[t] = 0, self._combine(t)
            self.answers = {self.caller.label: self.shares[t]}
        if (shares := self.shares.get(t - self.delay)) is not None:
            self.desk.orders[t] = self._order(shares, t - self.delay)
        self._accrue(t)

    def _combine(self, t: int) -> Floats:
        if self._unrecorded:
            (date, total), self._unrecorded = self._unrecorded, None
            self.record.append(date, total[:-1] - total[-1])
        shares, solvent = np.zeros(len(self.members)), ~self._ruined
        with self.caller.on(self.desk.account.exchange.market.dates[t]):
            record_repair("a ruined member was left out", self._ruined.sum())
            if solvent.any():
                returns = self.record.table().loc[:, solvent]
                answer = self.ensemble.combiner.update(returns, self._state)
                shares[solvent], self._state = checked_mix(answer, returns.columns)
        return shares

    def _order(self, shares: Floats, t: int) -> Order:
        """The members' positions, weighted and netted, with what was known on date t."""
        exchange, held = self.desk.account.exchange, [self._positions(m) for m in self.members]
        codes = np.concatenate([each.codes for each in held])
        weights = np.concatenate([s * each.weights for s, each in zip(shares, held, strict=True)])
        parts = zip(shares.tolist(), map(exchange.labelled, held), self._outlooks(), strict=True)
        past = self.calendar.panel._cut(self.calendar.latest(t), None, self.universe)
        inputs = Inputs(past, NO_FACTORS, NO_FORECAST, pd.Index([], dtype=object))
        return Order(Positions.netted(codes, weights), inputs, tuple(Member(*p) for p in parts), t)

    @property
    def reads_outlooks(self) -> bool:
        """Whether it has a trader, and members that all hold to one mandate."""
        mandates = [run.desk.mandate for run in self.runs.values()]
        alike = len(mandates) == len(self.members) and all(m == mandates[0] for m in mandates)
        return alike and bool(self.desk.traders)

    def _outlooks(self) -> list[Outlook | None]:
        """The members' outlooks, where one mandate turns each of them into its holdings."""
        stated = [run.desk.stated for run in self.runs.values()]
        usable = self.reads_outlooks and all(s and s.risk_aversion is None for s in stated)
        return stated if usable else [None] * len(self.members)

    def _positions(self, member: str) -> Positions:
        if member == BENCHMARK:
            return Positions(np.array([self.desk.account.exchange.benchmark]), np.ones(1))
        return self.runs[member].desk.account.bookings[-1].positions

    def _accrue(self, t: int) -> None:
        """What each member goes on to earn. The combiner first sees it at the next decision."""
        exchange = self.desk.account.exchange
        if not exchange.pays_after(t):
            return
        total = np.full(len(self.members) + 1, exchange.market.risk_free[t + 1])
        for i, member in enumerate(self.members):
            if member == BENCHMARK:
                total[i] = exchange.payoffs(t, self._positions(member).codes).returns[0]
            else:
                account = self.runs[member].desk.account
                booking, self._ruined[i] = account.bookings[-1], account.ruined
                total[i] = booking.gross if self.ensemble.before_costs else booking.net
        if self._unrecorded:
            total = (1 + self._unrecorded[1]) * (1 + total) - 1
        self._unrecorded = exchange.market.dates[t + 1], total
