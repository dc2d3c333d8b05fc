"""How much of each period's return a strategy earned through each of its factors."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.contracts.factors import Factors
from factorsieve.engine.exchange import Exchange
from factorsieve.engine.loop import StrategyRun
from factorsieve.work.feeds import FactorFeed

_RIDGE = 1e-5
"""Of the mean squared size of the factor portfolios, which may be collinear."""


class FactorAttribution:
    """Follows the strategies that share a fit, and regresses their holdings on its portfolios.

    With w ≈ P·a, factor k adds aₖ·Pₖᵀr. Factors that cannot be traded stand in by the portfolios
    that mimic them, P = B(BᵀB)⁻¹. P is that of the latest decision.
    """

    def __init__(self, feed: FactorFeed, runs: Mapping[str, StrategyRun], exchange: Exchange):
        self._feed, self._runs, self._exchange = feed, runs, exchange
        self._factors: Factors | None = None
        self._rows: list[tuple[int, pd.Index, Floats]] = []

    def step(self, t: int) -> None:
        """Split what the holdings after date t went on to earn."""
        exchange, runs = self._exchange, self._runs.values()
        seen = [run.seen for run in runs if run.seen]
        if not seen or not exchange.pays_after(t):
            return
        past, factors = max(seen, key=lambda each: each[0].date)[:2]
        if not (factors.has("portfolios") or factors.has("loadings")):
            return
        if factors is not self._factors:
            with self._feed.caller.collecting(past.date):  # repairs here bear on no decision
                self._factors, self._basis = factors, self._basis_of(factors)
        codes, basis, inverse = self._basis
        weights = np.zeros((len(runs), len(exchange.names)))
        for row, run in zip(weights, runs, strict=True):
            held = run.desk.account.bookings[-1].positions
            row[held.codes] = held.weights
        excess = exchange.payoffs(t, codes).returns - exchange.market.risk_free[t + 1]
        earned = excess @ basis
        # A strategy at a time, so that sharing a fit moves no last digit.
        sizes = np.array([row[codes] @ basis for row in weights])
        if factors.has("portfolios"):
            sizes = np.array([inverse @ row for row in sizes])
        else:
            earned = inverse @ earned
        self._rows.append((t + 1, factors.names, sizes * earned))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each strategy's rows of `Result.attributions`."""
        if not self._rows:
            return {}
        times, names, values = zip(*self._rows, strict=True)
        dates = self._exchange.market.dates[list(times)].repeat([len(each) for each in names])
        parts = pd.Index(np.concatenate(names)).astype(str)
        shared = pd.DataFrame({"date": dates, "by": "factor", "part": parts})
        return {
            name: shared.assign(**{"return": row})
            for name, row in zip(self._runs, np.hstack(values), strict=True)
        }

    def _basis_of(self, factors: Factors) -> tuple[Ints, Floats, Floats]:
        table = factors.portfolios if factors.has("portfolios") else factors.loadings
        codes = self._exchange.names.get_indexer(table.index)
        basis = table.to_numpy(np.float64)[codes >= 0]
        gram = basis.T @ basis
        gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() or 1.0
        return codes[codes >= 0], basis, np.linalg.inv(gram)


def factor_attributions(
    runs: Mapping[str, StrategyRun], exchange: Exchange
) -> list[FactorAttribution]:
    """One for each fit."""
    sharing: dict[FactorFeed, dict[str, StrategyRun]] = {}
    for name, run in runs.items():
        if feed := run.steps.factor_feed:
            sharing.setdefault(feed, {})[name] = run
    return [FactorAttribution(feed, users, exchange) for feed, users in sharing.items()]
