"""How much of the next returns a generator explains, and through which characteristics."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, read_only
from factorsieve.contracts.answers import factors_of
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.kinds import Model
from factorsieve.data.cross_section import CrossSection
from factorsieve.data.timeline import Calendar
from factorsieve.results.control_tests import IMPORTANCE_COLUMNS, SQUARES_COLUMNS
from factorsieve.work.feeds import FactorFeed

_SAMPLE, _SAMPLE_A_DATE = 30_000, 500
"""The most returns on which importance is measured: in all, and on one date."""
_ROWS_A_CALL = 4096


class _Pending(NamedTuple):
    """What was known on a decision date."""

    model: Model | None
    factors: Factors
    section: CrossSection


class Explanation:
    """Scores each date's loadings on the next returns, with the factors of the same fit."""

    def __init__(self, feed: FactorFeed, calendar: Calendar) -> None:
        self._decision_at = calendar.decision_at
        self._feed, self._market = feed, feed.panel._market
        self._name = feed.caller.strategies[0]
        self._sample = int(np.clip(_SAMPLE // len(feed.timeline.decisions), 1, _SAMPLE_A_DATE))
        self._pending: _Pending | None = None
        self._rows: list[tuple[object, ...]] = []
        self._sampled_squares = 0.0
        self._added_errors = np.zeros(len(self._market.characteristic_names))

    def step(self, time: int) -> None:
        """On a decision date, score the last one's loadings on the returns since."""
        if (t := self._decision_at.get(time)) is None:
            return
        feed = self._feed
        past = feed.timeline.past(feed.panel, t)
        factors = feed.at(t, past)
        before, self._pending = self._pending, _Pending(feed.model, factors, past.section)
        if before is None or not self._market.earned[t]:
            return
        # Repairs are dropped: they bear on no decision.
        with feed.caller.collecting(past.date):
            outcome = factors if before.model is feed.model else factors_of(before.model, past)
            if outcome.dates[-1] == past.date and outcome.names.equals(before.factors.names):
                realised = outcome.returns.to_numpy()[-1]
                self._score(t, before.factors, realised)
                if before.factors.has_loadings_from:
                    self._knock_out(t, before, realised)

    def squares(self) -> pd.DataFrame:
        """A row for each period scored."""
        return pd.DataFrame(self._rows, columns=SQUARES_COLUMNS)

    def importances(self) -> pd.DataFrame:
        """A row for each characteristic, or none if the loadings are no function of them."""
        if not self._sampled_squares:
            return pd.DataFrame(columns=IMPORTANCE_COLUMNS)
        names = self._market.characteristic_names.astype(str)
        values = self._name, names, self._added_errors / self._sampled_squares
        return pd.DataFrame(dict(zip(IMPORTANCE_COLUMNS, values, strict=True)))

    def _excess(self, t: int, assets: pd.Index) -> Floats:
        market = self._market
        codes = market.names.get_indexer(assets)
        return np.where(codes < 0, np.nan, market.returns[t, codes] - market.risk_free[t])

    def _score(self, t: int, factors: Factors, realised: Floats) -> None:
        """Σr², Σ(r − βᵀf)² and Σ(r − βᵀf̄)², with f̄ the mean of the history."""
        returns = self._excess(t, factors.loadings.index)
        known = ~np.isnan(returns)
        returns, loadings = returns[known], factors.loadings.to_numpy()[known]
        expected = factors.returns.to_numpy().mean(axis=0)
        errors = returns, returns - loadings @ realised, returns - loadings @ expected
        sums = (float(each @ each) for each in errors)
        self._rows.append((self._market.dates[t], self._name, len(returns), *sums))

    def _knock_out(self, t: int, before: _Pending, realised: Floats) -> None:
        """On a sample of assets, the squared error that is added by setting each rank to 0."""
        returns = self._excess(t, before.section.assets)
        rng = np.random.default_rng([self._feed.caller.seed, t])
        rows = np.sort(rng.permutation(np.flatnonzero(~np.isnan(returns)))[: self._sample])
        if not len(rows):
            return
        z, returns = before.section.ranked[rows], returns[rows]

        def errors(stack: Floats) -> Floats:
            loadings = before.factors.loadings_from(read_only(stack.reshape(-1, z.shape[1])))
            fitted = (loadings @ realised).reshape(len(stack), -1)
            return np.asarray(np.square(returns - fitted).sum(axis=1))

        intact, width = errors(z[None])[0], _ROWS_A_CALL // len(rows)
        for first in range(0, len(self._added_errors), width):
            columns = np.arange(len(self._added_errors))[first : first + width]
            stack = np.repeat(z[None], len(columns), axis=0)
            stack[np.arange(len(columns)), :, columns] = 0
            self._added_errors[columns] += errors(stack) - intact
        self._sampled_squares += float(returns @ returns)
