"""The steps of a strategy's decision: each calls one plugin, and checks its answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.contracts.answers import checked_candidates, checked_selection, checked_weighing
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.labelled import finite_values, positions_of
from factorsieve.contracts.trading import Inputs
from factorsieve.contracts.undeclared import NO_FACTORS, NO_FORECAST
from factorsieve.data.panel import Panel
from factorsieve.engine.exchange import Exchange, Positions, floored
from factorsieve.engine.record import Record
from factorsieve.engine.strategy import Strategy
from factorsieve.errors import InputError, PluginError
from factorsieve.work.calls import Caller
from factorsieve.work.feeds import FactorFeed, ForecastFeed


class Targets(NamedTuple):
    """A target for each candidate κ."""

    kappas: list[int]
    codes: Ints
    weights: Floats
    """Assets × κ."""

    def of(self, kappa: int) -> Positions:
        """The target that keeps κ factors."""
        return Positions.netted(self.codes, self.weights[:, self.kappas.index(kappa)])


@dataclass
class Steps:
    """A strategy's parts. `now` is a position in its own panel, which has only decision dates."""

    CARRIED = "record", "_allocator_state", "_selector_state"

    strategy: Strategy
    exchange: Exchange
    callers: dict[str, Caller]
    factor_feed: FactorFeed | None
    forecast_feed: ForecastFeed | None
    record: Record | None = None
    trust: dict[pd.Timestamp, Mapping[str, float]] = field(default_factory=dict)
    _allocator_state: Any = None
    _selector_state: Any = None

    def generate(self, now: int, past: Panel) -> Factors:
        """The factors, from the latest fit."""
        return self.factor_feed.at(now, past) if self.factor_feed else NO_FACTORS

    def forecast(self, now: int, past: Panel, factors: Factors) -> Forecast:
        """Each factor's next return, if anything could come of it."""
        return self.forecast_feed.at(now, past, factors) if self.forecast_feed else NO_FORECAST

    def rank(self, past: Panel, factors: Factors, forecast: Forecast) -> pd.Index:
        """The factors, best first."""
        if not forecast:
            return factors.names if factors else pd.Index([], dtype=object)
        caller, ranker = self.callers["ranker"], self.strategy.ranker
        with caller.on(past.date):
            order = ranker.rank(forecast.copy(), factors.returns, caller.rng(past.date))
            ranks = positions_of(factors.names, pd.Index(order), "the order")
        return factors.names.take(np.argsort(ranks))

    def weigh(self, past: Panel, factors: Factors, forecast: Forecast) -> Forecast:
        """The forecast as far as the allocator believes it."""
        allocator = self.strategy.allocator
        if "forecast" not in allocator.needs:
            return forecast
        with self.callers["allocator"].on(past.date):
            answer = allocator.weigh(past, factors, forecast.copy(), self._allocator_state)
            forecast, self._allocator_state = checked_weighing(answer)
            if forecast.trust:
                self.trust[past.date] = {str(k): float(v) for k, v in forecast.trust.items()}
        return forecast

    def inputs(self, past: Panel, factors: Factors, forecast: Forecast, order: pd.Index) -> Inputs:
        """What the allocator is handed. It has a forecast only if it says that it needs one."""
        needed = "forecast" in self.strategy.allocator.needs
        return Inputs(past, factors, forecast.copy() if needed else NO_FORECAST, order)

    def allocate(self, now: int, inputs: Inputs) -> Targets:
        """A target for each κ that the selector considers."""
        past, kappas = inputs.panel, self._candidates(inputs)
        with self.callers["allocator"].on(past.date):
            if not len(past.assets):
                raise InputError(
                    "no asset passes the universe's rules. Loosen them or start later."
                )
            table = self.strategy.allocator.allocate_nested(
                past, inputs.factors, inputs.forecast, inputs.chosen, kappas
            )
            weights = finite_values(table, pd.DataFrame, "the weights")
            if not np.array_equal(table.columns, kappas):
                raise PluginError(f"allocate_nested must give a column for each of {kappas}.")
            return Targets(kappas, self.exchange.codes_of(now, table.index, weights), weights)

    def select(self, now: int, past: Panel, targets: Targets) -> int:
        """κ*, from what each κ's earlier targets went on to earn; 0 without factors."""
        if self.record is None:
            return 0
        with self.callers["selector"].on(past.date):
            answer = self.strategy.selector.select(self.record.table(), self._selector_state)
            kappa, self._selector_state = checked_selection(answer, targets.kappas)
        if (exchange := self.exchange).pays_after(now):
            # The selector first sees this row on the next date.
            returns = exchange.payoffs(now, targets.codes).returns
            total = floored(exchange.portfolio_return(now, targets.weights, returns))
            market = exchange.market
            self.record.append(market.dates[now + 1], total - market.risk_free[now + 1])
        return kappa

    def labelled(
        self, factors: Factors, forecast: Forecast, order: pd.Index, targets: Targets, kappa: int
    ) -> dict[str, object]:
        """Each part's answer under its label, in the order in which they acted."""
        kinds = "generator", "forecaster", "ranker", "allocator", "selector"
        answers = zip(kinds, (factors, forecast, order, targets, kappa), strict=True)
        return {self.callers[kind].label: each for kind, each in answers if kind in self.callers}

    def _candidates(self, inputs: Inputs) -> list[int]:
        if not inputs.factors:
            return [0]
        with self.callers["selector"].on(inputs.panel.date):
            kappas = checked_candidates(self.strategy.selector, len(inputs.factors.names))
        columns = pd.Index(kappas, name="kappa")
        self.record = self.record or Record(columns)
        self.record.follow(columns)
        return kappas
