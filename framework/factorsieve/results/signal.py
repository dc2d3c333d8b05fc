"""How well the expected returns of assets foretold their outcomes."""

from functools import cached_property

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.data.cross_section import scaled_ranks
from factorsieve.results.metrics import regress

LAGS = (0, 1, 2, 3, 6, 12)
_DECILES = 10


class Signal:
    """One strategy's expected returns. A period runs from one of its trades to the next."""

    def __init__(self, rows: pd.DataFrame) -> None:
        (down, dates), (across, assets) = rows["date"].factorize(True), rows["asset"].factorize()
        self._dates = pd.DatetimeIndex(dates, name="date")
        values = np.full((2, len(dates), len(assets)), np.nan, np.float32)
        values[:, down, across] = rows[["expected", "outcome"]].to_numpy(np.float32).T
        self._known = ~np.isnan(values.sum(axis=0))
        self._values = np.where(self._known, values, np.nan)

    @cached_property
    def information_coefficient(self) -> "pd.Series[float]":
        """By date, Spearman's correlation of the expected returns with their outcomes."""
        values = self._correlations(0)
        return pd.Series(values, self._dates, name="information_coefficient").dropna()

    @cached_property
    def deciles(self) -> pd.DataFrame:
        """Dates × decile of expected return, from 1 to the highest, 10: the mean excess return."""
        counts = self._known.sum(axis=1, keepdims=True)
        ranks = (self._ranks[0] + 1) * (counts + 1) / 2
        deciles = (_DECILES * (ranks - 0.5) / np.maximum(counts, 1)).astype(int)
        cells = (deciles + _DECILES * np.arange(len(counts))[:, None])[self._known]
        sums, sizes = (
            np.bincount(cells, each, _DECILES * len(counts)).reshape(-1, _DECILES)
            for each in (self._values[1][self._known], None)
        )
        columns = pd.RangeIndex(1, _DECILES + 1, name="decile")
        table = pd.DataFrame(sums / np.where(sizes > 0, sizes, np.nan), self._dates, columns)
        return table.dropna(how="all")

    @cached_property
    def decay(self) -> "pd.Series[float]":
        """By lag, the mean correlation of the ranks with those of outcomes that much later."""
        lags = pd.Index([lag for lag in LAGS if lag < len(self._dates)], name="lag")
        return pd.Series([pd.Series(self._correlations(lag)).mean() for lag in lags], lags).dropna()

    def summary(self) -> "pd.Series[float]":
        """The coefficient's `mean`, its Newey–West `t_statistic`, the share of dates on which it
        was `positive`, and the mean `spread` of the top decile over the bottom one.
        """
        own = self.information_coefficient
        error = regress(own.to_numpy(), np.empty((len(own), 0)))[1]
        return pd.Series(
            {
                "mean": own.mean(),
                "t_statistic": own.mean() / error if error > 1e-12 else np.nan,
                "positive": (own > 0).mean(),
                "spread": (self.deciles[_DECILES] - self.deciles[1]).mean(),
            }
        )

    @cached_property
    def _ranks(self) -> list[Floats]:
        return [scaled_ranks(each.T).T for each in self._values]

    def _correlations(self, lag: int) -> Floats:
        early, late = slice(len(self._dates) - lag), slice(lag, None)
        both = self._known[early] & self._known[late]
        x, y, count = self._ranks[0][early] * both, self._ranks[1][late] * both, both.sum(axis=1)

        def moment(a: Floats, b: Floats) -> Floats:
            return np.asarray(count * np.vecdot(a, b) - a.sum(axis=1) * b.sum(axis=1))

        spread = moment(x, x) * moment(y, y)
        return np.asarray(moment(x, y) / np.sqrt(np.where(spread > 1e-12, spread, np.nan)))
