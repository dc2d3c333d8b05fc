"""What the optimising trader carries from date to date, and how it looks ahead with it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from factorsieve import Floats, LowRankCovariance, Outlook, TradingInputs
from factorsieve_plugins.solvers.best_holdings import Solution
from factorsieve_plugins.solvers.mandated import Mandated
from factorsieve_plugins.traders.beliefs import Beliefs
from factorsieve_plugins.traders.calibration import Calibration, Claim
from factorsieve_plugins.traders.persistence import Persistence, followed

# In years: how long a trade is first taken to last, and how long at most.
_FIRST_HORIZON, _LONGEST_HORIZON = 0.25, 3


@dataclass(frozen=True)
class Memory:
    """What the trader carries from date to date."""

    date: pd.Timestamp | None = None
    persistence: Persistence | None = None
    calibration: Calibration = field(default_factory=Calibration)
    claim: Claim | None = None
    rate: float | None = None
    """The share of its gap to the ideal that it closes in a period."""
    caution: float | None = None
    """The risk aversion, over the gross exposure of the ideal portfolio."""
    prices: Floats | None = None


def learned(memory: Memory, inputs: TradingInputs) -> Memory:
    """With what the last date's portfolios went on to earn."""
    if memory.claim is None or memory.date == inputs.panel.date:
        return memory
    return replace(memory, calibration=memory.calibration.settled(memory.claim, inputs.panel))


def over_time(
    problem: Mandated, beliefs: Beliefs, memory: Memory, inputs: TradingInputs
) -> tuple[Mandated, Memory]:
    """Aim at the signal's expected path, and spread each trade's cost over the time it lasts."""
    panel, assets, ideal = inputs.panel, inputs.limits.assets, beliefs.ideal
    per_year = panel.frequency.per_year
    rate = memory.rate or min(1 / (_FIRST_HORIZON * per_year), 0.7)
    speeds = _speeds(problem, beliefs, rate)
    credit, persistence, alpha = 1.0, memory.persistence, problem.alpha.copy()
    if ideal.any():
        rows = np.flatnonzero(beliefs.covered)
        # Factor exposures are cheap to move, so only what each asset adds to them is faded.
        signal = (beliefs.risk.specific * ideal)[rows]
        size = np.sqrt(np.square(signal).mean()) or 1.0
        traits: Floats = np.ones((len(rows), 1))
        copied = inputs.members and beliefs.implied
        if not copied and 0 < 4 * len(panel.characteristic_names) <= len(rows):
            places = panel.assets.get_indexer(assets[rows])
            traits = panel.section.ranked[places] * (places >= 0)[:, None].astype(np.float64)
        persistence = followed(persistence, assets[rows], signal / size, traits, per_year)
        alpha[rows] += size * persistence.fading(speeds[rows])
        if beliefs.implied or beliefs.aversion is None:
            sharpe = np.sqrt(beliefs.risk.variance(ideal))
            credit = memory.calibration.credit(sharpe, per_year, beliefs.implied)
    rates = problem.rates / credit
    rates[:3] *= speeds
    later = replace(memory, persistence=persistence, rate=rate)
    return replace(problem, alpha=alpha, rates=rates), later


def _speeds(problem: Mandated, beliefs: Beliefs, rate: float) -> Floats:
    """Each asset's share of its gap: `rate` for the typical holding, less where trading is dear.

    Under quadratic costs its odds go with the square root of variance over cost.
    """
    stakes = np.abs(problem.limits.held) * ~problem.limits.frozen
    stakes = stakes if stakes.any() else beliefs.covered / max(beliefs.covered.sum(), 1)
    trade = rate * stakes.sum() / max(np.count_nonzero(stakes), 1)
    buy, sell, impact, _ = problem.rates
    marginal = (buy + sell) / 2 + 1.5 * impact * np.sqrt(trade)
    if not (priced := stakes * (marginal > 0)).any():
        return np.full(len(stakes), rate)
    dearness = np.log(np.maximum(marginal, 1e-12) / beliefs.risk.specific)
    relative = (dearness - priced @ dearness / priced.sum()).clip(-6, 6)
    return np.asarray(rate / (rate + (1 - rate) * np.exp(relative / 2)))


def noted(
    found: Solution, beliefs: Beliefs, problem: Mandated, memory: Memory, inputs: TradingInputs
) -> Memory:
    """Write down what is expected of the new holdings, and what to carry to the next date."""
    limits, notes, risk, weights = inputs.limits, inputs.notes, beliefs.risk, found.weights
    per_year, active = inputs.panel.frequency.exact_per_year, weights - problem.anchor
    rows = np.flatnonzero(beliefs.covered | (weights != 0) | (limits.held != 0))
    assets = limits.assets[rows]
    covariance = LowRankCovariance(
        pd.DataFrame(risk.root[rows], assets, copy=False), pd.Series(risk.specific[rows], assets)
    )
    notes.outlook = Outlook(pd.Series(risk.times(beliefs.ideal)[rows], assets), covariance)
    scale, variance = memory.calibration.variance_scale, risk.variance(active)
    notes.risk = np.sqrt(per_year * risk.variance(weights) * (1 if problem.anchor.any() else scale))
    if limits.benchmark is not None:
        relative = risk.variance(weights - limits.benchmark)
        notes.active_risk = np.sqrt(per_year * relative * (scale if problem.anchor.any() else 1))
    sharpe = np.sqrt(risk.variance(beliefs.ideal))
    claim = Claim(
        assets,
        beliefs.ideal[rows] / (sharpe or 1),
        active[rows] / (np.sqrt(variance) or 1),
        float(sharpe),
    )
    rate, stakes = memory.rate, (np.abs(weights) + np.abs(limits.held)) * ~limits.frozen
    if rate and limits.held.any() and stakes.any():
        # Small trades that only undo drift touch many assets, and say little of the pace.
        traded = 4 * np.abs(weights - limits.held).sum()
        closed = min(stakes @ (1 - found.inertia), traded) / stakes.sum()
        rate += (closed - rate) * max(2 / per_year, 0.05) / (1 + 2 / per_year)
        rate = max(rate, 1 / (_LONGEST_HORIZON * per_year))
    return replace(memory, date=inputs.panel.date, claim=claim, rate=rate, prices=found.prices)
