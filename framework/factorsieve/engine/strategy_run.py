"""One strategy's way from the past to its next holdings."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.contracts.answers import checked_candidates, checked_selection
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.kinds import Inputs
from factorsieve.contracts.labelled import finite_values, positions_of
from factorsieve.contracts.weights import keep_largest
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Timeline
from factorsieve.engine.account import Account, Positions
from factorsieve.engine.record import Record
from factorsieve.engine.strategy import Strategy
from factorsieve.errors import InputError, PluginError
from factorsieve.repairs import record_repair
from factorsieve.work.calls import Caller
from factorsieve.work.feeds import FactorFeed, ForecastFeed

_NO_FACTORS = pd.Index([], dtype=object)


class Decision(NamedTuple):
    """What each step gave on one date, under the kind of the component that took it."""

    generator: Factors | None
    forecaster: Forecast | None
    ranker: pd.Index | None
    allocator: tuple[Ints, Floats]
    selector: int | None


@dataclass
class StrategyRun:
    """A strategy in progress."""

    strategy: Strategy
    panel: Panel
    timeline: Timeline
    account: Account
    callers: dict[str, Caller]
    factor_feed: FactorFeed | None
    forecast_feed: ForecastFeed | None
    record: Record | None = None
    kappas: dict[int, int] = field(default_factory=dict)
    latest: Decision | None = None
    _selector_state: Any = None

    def decide(self, t: int) -> Positions:
        """The holdings after date t, from what was known on it."""
        past = self.timeline.past(self.panel, t)
        if self.factor_feed is None:
            return self._without_factors(t, past)
        factors = self.factor_feed.at(t, past)
        if self.forecast_feed is None:
            return self.act(t, Inputs(past, factors, cast(Forecast, None), factors.names))
        forecast = self.forecast_feed.at(t, past.date, factors)
        return self.act(t, Inputs(past, factors, forecast, self.ranked(past, factors, forecast)))

    def ranked(self, past: Panel, factors: Factors, forecast: Forecast) -> pd.Index:
        """The factors, best first."""
        caller = self.callers["ranker"]
        with caller.on(past.date):
            order = self.strategy.ranker.rank(
                forecast.copy(), factors.returns, caller.rng(past.date)
            )
            ranks = positions_of(factors.names, pd.Index(order), "the order")
        return factors.names.take(np.argsort(ranks))

    def act(self, t: int, inputs: Inputs) -> Positions:
        """The holdings after date t, given all the factors in their order."""
        past, factors, forecast, order = inputs
        candidates = self._candidates(past, factors)
        codes, weights = self._allocate(t, inputs, candidates)
        kappa = self.kappas[t] = self._select(past, candidates)
        self._keep_record(t, codes, weights)
        self.latest = Decision(factors, forecast, order, (codes, weights), kappa)
        target = Positions.netted(codes, weights[:, candidates.index(kappa)])
        return self._rebalance(t, target, Inputs(past, factors, forecast, order[:kappa]))

    @property
    def position_limit(self) -> int | None:
        """The most assets that it may hold."""
        return self.strategy.allocator.position_limit

    def _without_factors(self, t: int, past: Panel) -> Positions:
        inputs = Inputs(past, cast(Factors, None), cast(Forecast, None), _NO_FACTORS)
        codes, weights = self._allocate(t, inputs, [0])
        self.latest = Decision(None, None, None, (codes, weights), None)
        return self._rebalance(t, Positions.netted(codes, weights[:, 0]), inputs)

    def _candidates(self, past: Panel, factors: Factors) -> list[int]:
        with self.callers["selector"].on(past.date):
            kappas = checked_candidates(self.strategy.selector, len(factors.names))
        columns = pd.Index(kappas, name="kappa")
        self.record = self.record or Record(self.account.exchange.market.dates, columns)
        self.record.follow(columns)
        return kappas

    def _allocate(self, t: int, inputs: Inputs, candidates: list[int]) -> tuple[Ints, Floats]:
        """Every candidate's target: asset codes, and weights as assets × κ."""
        past, factors, forecast, order = inputs
        with self.callers["allocator"].on(past.date):
            if not len(past.assets):
                raise InputError(
                    "no asset passes the universe's rules. Loosen them or start later."
                )
            table = self.strategy.allocator.allocate_nested(
                past, factors, forecast, order, candidates
            )
            weights = finite_values(table, pd.DataFrame, "the weights")
            if not np.array_equal(table.columns, candidates):
                raise PluginError(f"allocate_nested must give a column for each of {candidates}.")
            return self.account.exchange.codes_of(t, table.index, weights), weights

    def _select(self, past: Panel, candidates: list[int]) -> int:
        assert self.record
        with self.callers["selector"].on(past.date):
            answer = self.strategy.selector.select(self.record.table(), self._selector_state)
            kappa, self._selector_state = checked_selection(answer, candidates)
        return kappa

    def _keep_record(self, t: int, codes: Ints, weights: Floats) -> None:
        """What each κ goes on to earn. The selector first sees it on the next date."""
        assert self.record
        exchange = self.account.exchange
        if exchange.pays_after(t):
            total = exchange.portfolio_return(t, weights, exchange.next_returns(t, codes)[0])
            self.record.append(t + 1, total - exchange.market.risk_free[t + 1])

    def _rebalance(self, t: int, target: Positions, inputs: Inputs) -> Positions:
        allocator, exchange = self.strategy.allocator, self.account.exchange
        with self.callers["allocator"].on(inputs.panel.date):
            if allocator.minds_holdings:
                codes, weights = self.account.holdings
                listed = exchange.is_listed(t, codes)
                holdings = exchange.labelled(Positions(codes[listed], weights[listed]))
                final = allocator.rebalance(exchange.labelled(target), holdings, inputs)
                weights = finite_values(final, pd.Series, "the rebalanced weights")
                target = Positions.netted(
                    exchange.codes_of(t, final.index, weights[:, None]), weights
                )
            if self.position_limit is not None and len(target.codes) > self.position_limit:
                record_repair("the smallest positions were dropped to meet the position limit")
                return Positions.netted(
                    target.codes, keep_largest(target.weights, self.position_limit)
                )
        return target
