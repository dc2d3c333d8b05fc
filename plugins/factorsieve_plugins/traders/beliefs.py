"""Expected returns and risk for every asset on the desk: as stated, mixed, or implied."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve import Bools, Floats, Limits, Outlook, TradingInputs, aligned
from factorsieve_plugins.covariances.statistical import Statistical
from factorsieve_plugins.solvers.mandated import FactorRisk
from factorsieve_plugins.solvers.risk import Risk

# The yearly volatility of the market, and of what is a stock's own.
_PLAIN_RISK = 0.16, 0.3


class Beliefs(NamedTuple):
    """Arrays in the order of the limits' assets. The expected returns are Σ·ideal."""

    risk: FactorRisk
    ideal: Floats
    """The best portfolio at a risk aversion of 1, with no limits and no costs."""
    covered: Bools
    """The assets that may be bought."""
    aversion: float | None
    """The risk aversion at which the target is the best portfolio, if there is one."""
    implied: bool = False


def beliefs_of(target: Floats, limits: Limits, inputs: TradingInputs) -> Beliefs:
    """From the members' outlooks, from the allocator's, or else from the target's weights."""
    per_year = inputs.panel.frequency.exact_per_year
    members = [(m.share, _stated(m.outlook, limits.assets)) for m in inputs.members if m.outlook]
    if any(share for share, _ in members):
        return _mixed([(share, each) for share, each in members if share])
    if (outlook := inputs.outlook()) is not None:
        stated = _stated(outlook, limits.assets)
        if stated.ideal.any() or not (limits.mandate.aim or stated.aversion is None):
            return stated
        risk, covered = stated.risk, stated.covered
    elif inputs.members and not (limits.mandate.aim or limits.mandate.benchmark):
        # This needs nothing but the members' weights, so saved results give the same ensemble.
        market, own = (each / np.sqrt(per_year) for each in _PLAIN_RISK)
        risk = FactorRisk(np.full((len(target), 1), market), np.full(len(target), own**2))
        covered = target != 0
    else:
        panel = inputs.panel
        covered = (aligned(pd.Series(1.0, panel.assets), limits.assets) > 0) | (target != 0)
        known = np.flatnonzero(covered | (limits.held != 0))
        estimate = Statistical().of_assets(panel, limits.assets[known])
        parts = FactorRisk(estimate.root.to_numpy(), estimate.specific.to_numpy())
        risk = parts.spread(known, len(target))
    if limits.benchmark is not None and not limits.mandate.volatility:
        target = target - target.sum() * limits.benchmark
    # Until its record says otherwise, a target is taken to have a Sharpe ratio of 1.
    yearly = risk.variance(target) * per_year
    aversion = 1 / np.sqrt(max(yearly, 1e-4))
    return Beliefs(risk, aversion * target, covered, aversion, implied=True)


def _stated(outlook: Outlook, assets: pd.Index) -> Beliefs:
    estimate = Risk.of(outlook.covariance)
    risk = FactorRisk(*estimate.low_rank())
    places = assets.get_indexer(estimate.assets)
    ideal, covered = np.zeros(len(assets) + 1), np.zeros(len(assets) + 1, dtype=bool)
    ideal[places] = risk.ideal(aligned(outlook.expected_returns, estimate.assets))
    covered[places] = True
    spread = risk.spread(places, len(assets))
    return Beliefs(spread, ideal[:-1], covered[:-1], outlook.risk_aversion)


def _mixed(members: list[tuple[float, Beliefs]]) -> Beliefs:
    """The members' ideal portfolios at equal sizes, under the average of their risk models."""
    shares = np.array([share for share, _ in members])
    parts, weights = [each for _, each in members], np.abs(shares) / np.abs(shares).sum()
    sizes = np.array([np.abs(each.ideal).sum() for each in parts])
    scales = shares * (weights @ sizes) / np.where(sizes > 0, sizes, 1)
    # Members on the same factors have one root, and the solver's work grows with the rank.
    roots = [each.risk.root for each in parts]
    firsts = [next(i for i, r in enumerate(roots) if np.array_equal(r, own)) for own in roots]
    totals = np.bincount(firsts, weights)
    root = np.hstack([np.sqrt(totals[i]) * roots[i] for i in sorted(set(firsts))])
    risk = FactorRisk(root, weights @ np.array([each.risk.specific for each in parts]))
    ideal = scales @ np.array([each.ideal for each in parts])
    return Beliefs(risk, ideal, np.any([each.covered for each in parts], axis=0), None)
