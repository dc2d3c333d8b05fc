"""The walk-forward loop. It owns time, and hands each plugin only the past.

history ─▶ generator ─▶ forecaster ─▶ ranker ─▶ allocator ─▶ selector ─▶ trader ─▶ account
                                        members ─▶ combiner ─────────────▲
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import pandas as pd

from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Calendar, Timeline
from factorsieve.engine.desk import Desk, Order
from factorsieve.engine.steps import Steps


class Run(Protocol):
    """A strategy, an ensemble or a saved result on its way through the dates."""

    desk: Desk
    calendar: Calendar
    decided: dict[int, int]
    """The dates on which it has decided, each with its κ*, or 0 without factors."""
    answers: dict[str, object]
    """What each component gave in the latest decision, by its label."""

    def decide(self, t: int) -> None:
        """Hand the desk an order, if date t is one of its decision dates."""


class Follower(Protocol):
    """Measures something of the runs after each date, and bears on no decision."""

    def step(self, t: int, /) -> None:
        """Date t is done."""


def walk_forward(runs: Iterable[Run], times: Iterable[int]) -> Iterator[int]:
    """On each date every run decides and trades, members before their ensembles."""
    for t in times:
        for run in runs:
            run.decide(t)
            run.desk.work(t)
        yield t


@dataclass
class StrategyRun:
    """A strategy in progress."""

    CARRIED = ("decided",)

    steps: Steps
    desk: Desk
    calendar: Calendar
    timeline: Timeline
    delay: int
    decided: dict[int, int] = field(default_factory=dict)
    answers: dict[str, object] = field(default_factory=dict)
    seen: tuple[Panel, Factors, Forecast, pd.Index, Forecast] | None = None
    """The latest decision's past, factors, forecast, order and weighed forecast, for controls."""
    order: Order | None = None
    """What the latest decision handed the desk."""

    def decide(self, t: int) -> None:
        """From what was known on date t to an order for the desk."""
        if (now := self.calendar.decision_at.get(t)) is None:
            return
        past = self.timeline.past(self.calendar.panel, now)
        factors = self.steps.generate(now, past)
        forecast = self.steps.forecast(now, past, factors)
        order = self.steps.rank(past, factors, forecast)
        weighed = self.steps.weigh(past, factors, forecast)
        self.act(t, past, factors, forecast, order, weighed)

    def act(
        self,
        t: int,
        past: Panel,
        factors: Factors,
        forecast: Forecast,
        order: pd.Index,
        weighed: Forecast,
    ) -> None:
        """The rest of a decision, given all the factors in their order."""
        now, self.seen = self.calendar.decision_at[t], (past, factors, forecast, order, weighed)
        if not len(past.assets) and self.desk.account.is_all_frozen(t):  # its market is closed
            self.decided[t] = self.decided[max(self.decided)]
            self.order = self.desk.orders[t + self.delay] = None
            return
        inputs = self.steps.inputs(past, factors, weighed, order)
        targets = self.steps.allocate(now, inputs)
        kappa = self.decided[t] = self.steps.select(now, past, targets)
        chosen = replace(inputs, chosen=order[:kappa])
        self.order = self.desk.orders[t + self.delay] = Order(targets.of(kappa), chosen, decided=t)
        self.answers = self.steps.labelled(factors, forecast, order, targets, kappa)
