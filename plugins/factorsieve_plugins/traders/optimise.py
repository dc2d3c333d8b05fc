"""The trader that holds the best portfolio within the mandate, net of costs."""

from contextvars import Context
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import (
    BENCHMARK_ASSET,
    Floats,
    Limits,
    Trader,
    TradingInputs,
    aligned,
    record_repair,
    some_portfolio,
)
from factorsieve_plugins.solvers.best_holdings import Solution
from factorsieve_plugins.solvers.mandated import Mandated
from factorsieve_plugins.traders.beliefs import Beliefs, beliefs_of
from factorsieve_plugins.traders.learning import Memory, learned, noted, over_time
from factorsieve_plugins.traders.sizing import at_best_ratio, at_risk

# The best information ratio may lie at a vanishing tracking error. This much a year is kept.
_LEAST_RISK = 0.02


class Optimise(Trader):
    """Maximises expected return less risk and costs, within the mandate.

    It uses the allocator's expected returns and risk model, or implies them from the target.
    """

    look_ahead: bool = True
    """Weigh a trade against all the periods that it will last, and favour signals that persist."""
    cost_multiplier: float = Field(default=1.0, ge=0)
    """How many times over the costs are weighed. At 0 it is blind to them."""
    cost_bps: float | None = Field(default=None, ge=0)
    """A flat cost to weigh against one period's gain, in place of the backtest's cost model."""

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        limits, notes = inputs.limits, inputs.notes
        if limits.mandate.max_turnover is not None and not limits.held.any():
            record_repair("a purchase from cash was not held to max_turnover")
        wanted = np.where(limits.frozen, limits.held, aligned(target, limits.assets))
        rates = self._rates(inputs)
        mixed = any(member.outlook for member in inputs.members)
        seeking = mixed or limits.mandate.aim or rates.any() or inputs.outlook()
        if not seeking and not limits.broken(wanted):
            return target
        beliefs = beliefs_of(wanted, limits, inputs)
        memory = learned(notes.state or Memory(), inputs)
        problem = _problem(wanted, beliefs, limits, rates, mixed)
        slowed = rates.any() or limits.mandate.max_turnover is not None
        if self.look_ahead and self.cost_bps is None and slowed:
            problem, memory = over_time(problem, beliefs, memory, inputs)
        # Sales that would use up the turnover, with the purchases that replace them, must wait.
        leaving = np.abs(limits.held[~beliefs.covered & ~limits.frozen]).sum()
        solved = None if 2 * leaving > limits.turnover else _sized(problem, beliefs, memory, inputs)
        if solved is None or limits.broken(solved[0].weights):
            solved = _widened(problem, beliefs, memory, inputs)
        found, later = solved
        notes.state = noted(found, beliefs, problem, later, inputs)
        traded = np.flatnonzero((found.weights != 0) & ~limits.frozen)
        return pd.Series(found.weights[traded], limits.assets[traded])

    def _rates(self, inputs: TradingInputs) -> Floats:
        """Buy, sell, impact and a period's borrow fee × the limits' assets."""
        rates = np.zeros((4, len(inputs.limits.assets)))
        if self.cost_bps is not None:
            rates[:2] = self.cost_bps / 1e4
        elif self.cost_multiplier:
            rates[:, : len(inputs.tradable)] = [np.asarray(rate) for rate in inputs.costs]
            rates[3] /= inputs.panel.frequency.exact_per_year * self.cost_multiplier
        return rates * self.cost_multiplier


def _problem(
    wanted: Floats, beliefs: Beliefs, limits: Limits, rates: Floats, mixed: bool
) -> Mandated:
    """One period's problem. What has left the universe is sold."""
    mandate, held = limits.mandate, limits.held
    anchor: Floats = np.zeros(len(held))
    seeks_return = beliefs.implied or beliefs.ideal.any()
    if limits.benchmark is not None and not mandate.volatility and seeks_return:
        anchor = limits.benchmark
    lower, upper = (np.where(beliefs.covered, bound, 0) for bound in (limits.lower, limits.upper))
    free = not (mandate.aim or mandate.benchmark)
    net = gross = None
    # Whether the mandate allows the kind of portfolio that the target is.
    alike = mandate.budget[1] > 0 if wanted.min(initial=0) >= 0 else not mandate.long_only
    if beliefs.implied and free and alike:
        # Weights alone say nothing of the assets that they leave out, nor of the other side.
        upper = np.minimum(upper, np.where(wanted > 0, np.inf, np.maximum(held, 0)))
        lower = np.maximum(lower, np.where(wanted < 0, -np.inf, np.minimum(held, 0)))
        lower = np.minimum(lower, upper)
    if beliefs.implied and not mandate.volatility and wanted.min(initial=0) >= 0:
        net = float(wanted.sum())
    if free and not mandate.long_only and beliefs.ideal.any():
        size = float(np.abs(wanted).sum())
        if beliefs.aversion is None:
            gross = size if mixed else mandate.gross or size
        elif beliefs.implied and net is None:
            gross = size
    if gross is not None:
        gross = max(gross, mandate.budget[0], -mandate.budget[1])
    if len(held) and limits.assets[-1] == BENCHMARK_ASSET:
        lower[-1] = upper[-1] = wanted[-1]
    alpha = beliefs.risk.times(beliefs.ideal)
    return Mandated(limits, beliefs.risk, alpha, anchor, rates, lower, upper, net, gross)


def _sized(
    problem: Mandated, beliefs: Beliefs, memory: Memory, inputs: TradingInputs
) -> tuple[Solution, Memory]:
    """The weights at the risk aversion that the mandate or the allocator calls for."""
    mandate, size = problem.limits.mandate, float(np.abs(beliefs.ideal).sum())
    stated = beliefs.aversion is not None and not (mandate.aim or problem.anchor.any())
    if stated or not size:
        return problem.solve(beliefs.aversion or 1.0, memory.prices), memory
    per_year = inputs.panel.frequency.exact_per_year
    start = size * memory.caution if memory.caution else size / (problem.gross or 1.0)
    if beliefs.implied and beliefs.aversion and not memory.caution:
        start = beliefs.aversion
    if mandate.aim:
        aim = mandate.aim / np.sqrt(per_year * memory.calibration.variance_scale)
        found, aversion = at_risk(problem, aim, start, memory.prices)
        return found, replace(memory, caution=aversion / size)
    free = not (problem.rates.any() or problem.anchor.any())
    if free and problem.gross and not problem.limits.broken(beliefs.ideal * problem.gross / size):
        # With no cost, and no limit in its way, the ideal itself has the best ratio.
        start, memory = size / problem.gross, replace(memory, prices=None)
    most = np.inf
    if problem.anchor.any():
        most = np.sqrt(per_year * beliefs.risk.variance(beliefs.ideal)) / _LEAST_RISK
        most = max(most, beliefs.aversion or 0) if beliefs.implied else most
    rounds = 1 if memory.caution else 6
    found, _, better = at_best_ratio(problem, start, memory.prices, rounds, most)
    return found, replace(memory, caution=better / size)


def _widened(
    problem: Mandated, beliefs: Beliefs, memory: Memory, inputs: TradingInputs
) -> tuple[Solution, Memory]:
    """Give up, step by step, what was only preferred, until the limits are met."""
    limits, held = problem.limits, problem.limits.held
    # What has left the universe is still sold first, as far as the turnover allows.
    leaving = ~beliefs.covered & ~limits.frozen & (held != 0)
    risk = (beliefs.aversion or 0) * beliefs.risk.specific.mean()
    urge = 10 * (np.abs(problem.alpha).max() + problem.rates[:2].max() + risk)
    pinned = (problem.lower == problem.upper) & (problem.upper != 0)
    lower = np.where(beliefs.covered, limits.lower, np.maximum(limits.lower, np.minimum(held, 0)))
    upper = np.where(beliefs.covered, limits.upper, np.minimum(limits.upper, np.maximum(held, 0)))
    lower = np.minimum(np.where(beliefs.covered, lower, np.minimum(lower, 0)), upper)
    rates = problem.rates.copy()
    rates[0, leaving & (held < 0)] = rates[1, leaving & (held > 0)] = -urge
    rates[0, leaving & (held > 0)] = rates[1, leaving & (held < 0)] = urge
    wide = replace(
        problem,
        lower=np.where(pinned, problem.lower, lower),
        upper=np.where(pinned, problem.upper, upper),
        rates=rates,
    )
    found, later = _sized(wide, beliefs, memory, inputs)
    if limits.broken(found.weights) and (wide.net is not None or wide.gross is not None):
        wide = replace(wide, net=None, gross=None)
        found, later = Context().run(_sized, wide, beliefs, memory, inputs)
    if not (broken := limits.broken(found.weights)):
        return found, later
    # The choice of names is a heuristic, and some portfolios need assets that are not covered.
    turnover = f"max_turnover = {limits.turnover}"
    weights = some_portfolio(limits)
    if weights is None and broken != [turnover]:
        weights = some_portfolio(limits, [turnover])
    if weights is None:
        return found, later
    found, later = Context().run(_sized, wide.among(weights), beliefs, memory, inputs)
    if len(limits.broken(found.weights)) > len(limits.broken(weights)):
        found = found._replace(weights=weights)
    return found, later
