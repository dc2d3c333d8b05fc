"""The data's own columns as factors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Factors, Floats, Generator, InputError, Panel, record_repair
from factorsieve_plugins.generators.backfill import backfilled

_ENTRY_YEARS, _PRIOR_YEARS = 2, 5


@dataclass(frozen=True)
class SeriesModel:
    """The series of one fit, with what stands in for their gaps."""

    names: pd.Index
    first: pd.Timestamp
    """The first date on which any of them has a return."""
    patches: pd.DataFrame
    """The dates and series that had gaps, filled."""
    means: Floats
    """These stand in for a gap that opens after the fit."""
    ridge: float
    """What is added to each variance."""

    def factors(self, panel: Panel) -> Factors:
        names, history = self.names, panel.returns_of(self.names).loc[self.first :]
        values = history.to_numpy()
        if (gaps := np.isnan(values)).any():
            patches = self.patches.reindex(index=history.index, columns=names).to_numpy()
            values = np.where(gaps, np.where(np.isnan(patches), self.means, patches), values)
        present = names.isin(panel.assets)
        identity = pd.DataFrame(np.eye(len(names))[present], names[present], names, copy=False)
        return Factors(
            pd.DataFrame(values, history.index, names, copy=False),
            portfolios=identity,
            loadings=identity,
            residuals=lambda: history.loc[:, present] * 0,
            covariance=lambda: pd.DataFrame(
                np.cov(values, rowvar=False) + self.ridge * np.eye(len(names)), names, names
            ),
        )


class Series(Generator):
    """Each column of returns is a factor that can be traded. They may start and end apart."""

    factor_kind = "named"

    min_history: int | None = Field(default=None, ge=2)
    """The returns that a series needs to enter, at a refit. By default, two years of them."""
    shrinkage: float = Field(default=1.0, ge=0)
    """The multiple of m in the factor covariance S + mI, with m the median variance that the first
    principal component leaves."""

    def fit(
        self, panel: Panel, previous: SeriesModel | None, rng: np.random.Generator
    ) -> SeriesModel:
        per_year, names = panel.frequency.per_year, panel.assets
        if previous:
            # One that happens to lack today's return is not out until the next refit.
            lately = panel.returns_of(previous.names).tail(max(2, per_year // 4)).notna().any()
            names = names.union(previous.names[lately.to_numpy()])
        history = panel.returns_of(names)
        counts = history.count()
        if not (counts >= 2).any():
            raise InputError("no series in the universe has two returns yet. Start later.")
        needed = min(self.min_history or max(2, _ENTRY_YEARS * per_year), counts.max())
        history = history.loc[:, counts >= needed]
        history = history.loc[history.first_valid_index() :]
        gaps = history.isna()
        record_repair(
            "a series' missing past was filled from the others and its own residuals",
            gaps.any().sum(),
        )
        values = backfilled(history.to_numpy(), _PRIOR_YEARS * per_year)
        filled = pd.DataFrame(values, history.index, history.columns)
        patches = filled.loc[gaps.any(axis=1), gaps.any()]
        ridge = self.shrinkage * _specific_variance(values)
        return SeriesModel(history.columns, history.index[0], patches, values.mean(axis=0), ridge)


def _specific_variance(returns: Floats) -> float:
    """A market that all the series share would otherwise set the ridge far too high."""
    sample = np.atleast_2d(np.cov(returns, rowvar=False))
    values, vectors = np.linalg.eigh(sample)
    return max(float(np.median(np.diag(sample) - values[-1] * vectors[:, -1] ** 2)), 0)
