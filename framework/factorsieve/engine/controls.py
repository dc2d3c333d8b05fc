"""Controls: a strategy again with all factors, ranked by volatility, and ranked at random."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.factors import is_constant
from factorsieve.contracts.kinds import Inputs
from factorsieve.engine.account import CASH, Account
from factorsieve.engine.strategy import Strategy
from factorsieve.engine.strategy_run import StrategyRun
from factorsieve.repairs import Repair, collected_repairs
from factorsieve.results.control_tests import ALL, CONTROL_COLUMNS, RANDOM, VOLATILITY
from factorsieve.work.calls import Caller


def selects(strategy: Strategy) -> bool:
    """Whether it chooses among ranked factors, and so has controls."""
    return strategy.generator is not None and not strategy.selector.keeps_all


class Relabelling:
    """One uniform random permutation of the factors, which are numbered as they first appear.

    A newcomer is spliced into a cycle, and an absent factor is stepped over, as in the Chinese
    restaurant process. Either moves one other factor at most, so a change in K adds no churn.
    """

    def __init__(self, seed: int, draw: int) -> None:
        self._rng = np.random.default_rng([seed, draw])
        self._images: list[int] = []

    def __call__(self, order: list[int]) -> list[int]:
        """The same factors, each in the place of another."""
        images, present = self._images, set(order)
        for new in range(len(images), max(order, default=-1) + 1):
            images.append(new)
            other = int(self._rng.integers(new + 1))
            images[new], images[other] = images[other], new

        def image(factor: int) -> int:
            while (factor := images[factor]) not in present:
                pass
            return factor

        return [image(factor) for factor in order]


class Controls:
    """The controls of one strategy. They act after it, on its factors and its forecast."""

    def __init__(self, name: str, leader: StrategyRun, draws: int) -> None:
        self._name, self._leader = name, leader
        self._repairs: list[Repair] = []
        seed = leader.callers["ranker"].seed
        self._runs = {
            ALL: self._follower(ALL, selector="all"),
            VOLATILITY: self._follower(VOLATILITY, ranker="volatility"),
        }
        self._runs |= {f"{RANDOM} {i + 1}": self._follower(RANDOM) for i in range(draws)}
        self._relabellings = [Relabelling(seed, draw) for draw in range(draws)]
        self._numbers: dict[object, int] = {}
        self._earned: list[int] = []
        self._outcomes = np.empty((len(leader.timeline.decisions), len(self._runs), 2))

    def step(self, t: int) -> None:
        """Decide and trade on date t, as the strategy just has."""
        leader, exchange = self._leader, self._leader.account.exchange
        if not exchange.pays_after(t):
            return
        assert leader.latest
        factors, forecast, order = leader.latest[:3]
        assert factors
        assert forecast
        assert order is not None
        own = Inputs(leader.timeline.past(leader.panel, t), factors, forecast, order)
        orders = [order, self._runs[VOLATILITY].ranked(*own[:3]), *self._random_orders(own)]
        for i, (run, chosen) in enumerate(zip(self._runs.values(), orders, strict=True)):
            positions = run.act(t, own._replace(forecast=forecast.copy(), chosen=chosen))
            with collected_repairs():
                run.account.trade(t, CASH if run.account.ruined else positions)
            # Every draw's positions and targets would outweigh the rest of the run.
            booking, run.latest = run.account.bookings.pop(), None
            self._outcomes[len(self._earned), i] = booking.net, booking.turnover
        self._earned.append(t + 1)
        self._repairs.clear()

    def table(self) -> pd.DataFrame:
        """A row for each control and period."""
        dates = self._leader.account.exchange.market.dates[self._earned]
        net, turnover = self._outcomes[: len(dates)].T.reshape(2, -1)
        labels = np.repeat(list(self._runs), len(dates))
        values = np.tile(dates, len(self._runs)), self._name, labels, net, turnover
        return pd.DataFrame(dict(zip(CONTROL_COLUMNS, values, strict=True)))

    def _follower(self, label: str, **changes: Any) -> StrategyRun:
        leader = self._leader
        strategy = Strategy(**dict(leader.strategy) | changes)
        whose, seed = [f"{self._name} ({label} control)"], leader.callers["ranker"].seed
        parts = strategy.ranker, strategy.selector, strategy.allocator
        return replace(
            leader,
            strategy=strategy,
            account=Account(leader.account.exchange, leader.account.cost),
            callers={part.kind: Caller(part, whose, seed, self._repairs) for part in parts},
            kappas={},
        )

    def _random_orders(self, own: Inputs) -> list[pd.Index]:
        """The strategy's order under each relabelling, and then any constant factors."""
        names = own.factors.names
        numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
        places = {number: place for place, number in enumerate(numbers)}
        ranked = names.get_indexer(own.chosen)
        constant = is_constant(own.factors.returns)[ranked]
        moving, last = [numbers[place] for place in ranked[~constant]], ranked[constant].tolist()
        return [
            names.take([places[number] for number in relabel(moving)] + last)
            for relabel in self._relabellings
        ]
