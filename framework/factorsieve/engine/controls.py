"""Controls: a strategy again with all factors, ranked by volatility, and ranked at random."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.factors import Factors, is_constant
from factorsieve.engine.loop import StrategyRun
from factorsieve.engine.strategy import Strategy
from factorsieve.repairs import Repair
from factorsieve.results.control_tests import ALL, CONTROL_COLUMNS, RANDOM, VOLATILITY
from factorsieve.work.calls import Caller


def selects(strategy: Strategy) -> bool:
    """Whether it chooses among ranked factors, and so has controls."""
    return strategy.generator is not None and not strategy.selector.keeps_all


def controls_of(strategy: Strategy, draws: int) -> range:
    """Their numbers: all factors, the ranking by volatility, and then the random draws."""
    return range(2 + draws if draws and selects(strategy) else 0)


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
    """Some controls of one strategy. They act after it, on its factors and its forecast.

    For as long as a control has chosen the same factors and target as the strategy, it has made
    the same trades. It gets a desk of its own, the costly part, only when it first differs.
    """

    def __init__(self, name: str, leader: StrategyRun, numbers: Collection[int]) -> None:
        self._name, self._leader = name, leader
        self._repairs: list[Repair] = []
        seed = leader.steps.callers["ranker"].seed
        self._runs = {ALL: self._follower(ALL, selector="all")} if 0 in numbers else {}
        if 1 in numbers:
            self._runs[VOLATILITY] = self._follower(VOLATILITY, ranker="volatility")
        draws = {f"{RANDOM} {number - 1}": number - 2 for number in numbers if number > 1}
        self._runs |= {label: self._follower(RANDOM) for label in draws}
        self._relabellings = {label: Relabelling(seed, draw) for label, draw in draws.items()}
        self._numbers: dict[object, int] = {}
        self._alike = set(self._runs)
        self._before = leader.desk.copied(leader.desk.caller)
        """The strategy's desk as it stood before the latest date."""
        self._earned: list[int] = []
        self._outcomes: list[list[tuple[float, float]]] = []

    def step(self, t: int) -> None:
        """Decide and trade on date t, as the strategy just has."""
        leader, outcomes = self._leader, []
        if t in leader.decided and leader.seen:
            past, factors, forecast, order, weighed = leader.seen
            orders = {ALL: order} | self._random_orders(factors, order)
            if ranked := self._runs.get(VOLATILITY):
                orders[VOLATILITY] = ranked.steps.rank(past, factors, forecast)
        for label, run in self._runs.items():
            if t in leader.decided:
                run.act(t, past, factors, forecast, orders[label], weighed)
                run.answers = {}
                if label in self._alike and not self._agrees(run):
                    self._alike.remove(label)
                    orders_due, run.desk = run.desk.orders, self._before.copied(run.desk.caller)
                    run.desk.orders |= orders_due
            if label in self._alike:
                booking = leader.desk.account.bookings[-1]
                run.desk.account.holdings, run.desk.orders = leader.desk.account.holdings, {}
            else:
                run.desk.work(t)
                # Every draw's positions and targets would outweigh the rest of the run.
                booking = run.desk.account.bookings.pop()
            outcomes.append((booking.net, booking.turnover))
        if self._alike:
            self._before = leader.desk.copied(leader.desk.caller)
        if leader.desk.account.exchange.pays_after(t):
            self._earned.append(t + 1)
            self._outcomes.append(outcomes)
        self._repairs.clear()

    def _agrees(self, run: StrategyRun) -> bool:
        """Whether its order is the strategy's, but for the factors' order and for rounding."""
        mine, theirs = run.order, self._leader.order
        if mine is None or theirs is None:
            return mine is theirs
        return (
            set(mine.inputs.chosen) == set(theirs.inputs.chosen)
            and np.array_equal(mine.target.codes, theirs.target.codes)
            and np.allclose(mine.target.weights, theirs.target.weights, rtol=0, atol=1e-10)
        )

    def table(self) -> pd.DataFrame:
        """A row for each control and period."""
        dates = self._leader.desk.account.exchange.market.dates[self._earned]
        net, turnover = np.array(self._outcomes).T.reshape(2, -1)
        labels = np.repeat(list(self._runs), len(dates))
        values = np.tile(dates, len(self._runs)), self._name, labels, net, turnover
        return pd.DataFrame(dict(zip(CONTROL_COLUMNS, values, strict=True)))

    def _follower(self, label: str, **changes: Any) -> StrategyRun:
        leader = self._leader
        strategy = Strategy(**dict(leader.steps.strategy) | changes)
        whose, seed = [f"{self._name} ({label} control)"], leader.steps.callers["ranker"].seed
        parts = strategy.ranker, strategy.selector, strategy.allocator, strategy.trader
        callers = {part.kind: Caller(part, whose, seed, self._repairs) for part in parts if part}
        desk = leader.desk.like(callers.get("trader", callers["allocator"]))
        steps = replace(leader.steps, strategy=strategy, callers=callers)
        return replace(leader, steps=steps, desk=desk, decided={})

    def _random_orders(self, factors: Factors, order: pd.Index) -> dict[str, pd.Index]:
        """The strategy's order under each relabelling, and then any constant factors."""
        names = factors.names
        numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
        places = {number: place for place, number in enumerate(numbers)}
        ranked = names.get_indexer(order)
        constant = is_constant(factors.returns)[ranked]
        moving, last = [numbers[place] for place in ranked[~constant]], ranked[constant].tolist()
        return {
            label: names.take([places[number] for number in relabel(moving)] + last)
            for label, relabel in self._relabellings.items()
        }
