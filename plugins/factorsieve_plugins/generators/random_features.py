"""Non-linear signals from a network of random units, as factors with an out-of-sample history."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from factorsieve import CrossSection, Factors, Floats, Panel, Schedule, scale_to_gross
from factorsieve_plugins.generators.managed import ManagedModel, OnManagedPortfolios

SIGNALS = pd.Index(["nonlinear_curves", "nonlinear_pairs", "nonlinear_network"], dtype=object)
_FOLDS = 10


@dataclass(frozen=True)
class Units:
    """ReLU units max(0, z·a) that read one characteristic, two, or all of them."""

    weights: Floats
    """P × units, signal after signal. The constant's row holds the biases."""

    @staticmethod
    def drawn(columns: int, count: int, rng: np.random.Generator) -> "Units":
        """`count` units for each signal."""
        characteristics, each = columns - 1, np.arange(count)
        weights = np.zeros((columns, len(SIGNALS), count), np.float32)
        first = np.resize(rng.permutation(characteristics), count)
        weights[first, 0, each] = 1
        weights[first, 1, each] = rng.normal(size=count)
        weights[rng.integers(characteristics, size=count), 1, each] += rng.normal(size=count)
        weights[:-1, 2] = rng.normal(size=(characteristics, count))
        weights /= np.linalg.norm(weights, axis=0)
        # Ranks lie between −1 and 1, so these put each kink among the assets.
        weights[-1] = rng.uniform(-0.6, 0.6, (len(SIGNALS), count))
        return Units(weights.reshape(columns, -1))

    def values(self, section: CrossSection) -> Floats:
        """Assets × units."""
        values = section.ranked @ self.weights
        return np.asarray(np.maximum(values, 0, out=values))


def beyond_linear(section: CrossSection, values: Floats) -> Floats:
    """What a regression on the characteristics leaves of `values`, which have a row per asset."""
    z = section.ranked.astype(np.float64)
    gram = z.T @ z + 1e-6 * (len(z) + 1) * np.eye(z.shape[1])
    return np.asarray(values - z @ np.linalg.solve(gram, z.T @ values))


@dataclass(frozen=True)
class RandomFeaturesModel:
    """The managed portfolios, and a portfolio of the units for each signal."""

    linear: ManagedModel | None
    units: Units
    unit_returns: pd.DataFrame
    """Periods × units, kept for the next refit."""
    mix: Floats
    """Units × signals."""
    held_out: pd.DataFrame
    """The signals' returns up to the fit, each from a mix that had not seen its period."""
    shrinkage: float
    _portfolios: "WeakKeyDictionary[CrossSection, Floats]" = field(
        default_factory=WeakKeyDictionary, init=False, repr=False, compare=False
    )

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self.linear, self.units, self.unit_returns, self.mix, self.held_out, self.shrinkage
        return RandomFeaturesModel, parts

    def portfolios(self, section: CrossSection) -> Floats:
        """Assets × signals, each at gross exposure 1."""
        if section not in self._portfolios:
            scores = self.units.values(section) @ self.mix.astype(np.float32)
            self._portfolios[section] = scale_to_gross(beyond_linear(section, scores), 1)
        return self._portfolios[section]

    def factors(self, panel: Panel) -> Factors:
        periods, section = panel.periods, panel.section
        dates = pd.DatetimeIndex([period.date for period in periods], name=panel.dates.name)
        values = self.held_out.reindex(dates).to_numpy(copy=True)
        for i in np.flatnonzero(np.isnan(values[:, 0])):
            values[i] = np.nan_to_num(periods[i].returns) @ self.portfolios(periods[i].section)
        returns = pd.DataFrame(values, dates, SIGNALS)
        linear = self.linear.factors(panel) if self.linear else None
        if linear:
            returns = pd.concat([linear.returns, returns.set_axis(linear.dates)], axis=1)

        def portfolios() -> pd.DataFrame:
            own = pd.DataFrame(self.portfolios(section), section.assets, SIGNALS)
            return pd.concat([linear.portfolios, own], axis=1) if linear else own

        def loadings() -> pd.DataFrame:
            # Each signal's portfolio has a loading of 1 on it, and none on the linear factors.
            weights = self.portfolios(section)
            own = pd.DataFrame(np.linalg.pinv(weights).T, section.assets, SIGNALS)
            return pd.concat([linear.loadings, own], axis=1) if linear else own

        def covariance() -> pd.DataFrame:
            table = np.cov(returns.to_numpy(), rowvar=False)
            own = np.arange(len(table) - len(SIGNALS), len(table))
            table[own, own] *= 1 + self.shrinkage
            if linear:
                table[: own[0], : own[0]] = linear.covariance.to_numpy()
            return pd.DataFrame(table, returns.columns, returns.columns)

        return Factors(
            returns,
            portfolios=portfolios,
            loadings=loadings,
            residuals=lambda: panel.returns.loc[dates] - returns @ loadings().T,
            covariance=covariance,
        )


class RandomFeatures(OnManagedPortfolios):
    """The managed portfolios, and three non-linear signals whose history is out of sample."""

    units: int = Field(default=256, ge=1, le=4096)
    """The random units behind each signal."""
    penalty: PositiveFloat = 3.0
    """The ridge of each signal's tangency portfolio of its units, as a multiple of their median
    variance."""
    linear: bool = True
    """Keep the managed portfolios as factors too."""

    def default_schedule(self, periods_per_year: int) -> Schedule:
        return Schedule(window=None, refit_every=max(1, periods_per_year // 4))

    @property
    def min_periods(self) -> int:
        return 4

    def fit(
        self, panel: Panel, previous: RandomFeaturesModel | None, rng: np.random.Generator
    ) -> RandomFeaturesModel:
        section, names = panel.periods[-1].section, panel.section.columns
        units = previous.units if previous else Units.drawn(len(names), self.units, rng)
        returns = _unit_returns(panel, units, previous.unit_returns if previous else None)
        today = beyond_linear(section, units.values(section))
        sizes = today.std(axis=0)
        # A unit that is linear among these assets has nothing of its own.
        sizes = np.where(sizes > 1e-3, sizes, np.inf)
        mix, held_out = np.zeros((len(sizes), len(SIGNALS))), np.zeros((len(returns), len(SIGNALS)))
        for k in range(len(SIGNALS)):
            own = slice(k * self.units, (k + 1) * self.units)
            mix[own, k], held_out[:, k] = _cross_fitted(
                returns.to_numpy()[:, own] / sizes[own], today[:, own] / sizes[own], self.penalty
            )
        weights = self.normalised(panel, np.eye(len(names)), names)
        return RandomFeaturesModel(
            ManagedModel(weights, self.ridge, self.shrinkage) if self.linear else None,
            units,
            returns,
            mix / sizes[:, None],
            pd.DataFrame(held_out, returns.index, SIGNALS),
            self.shrinkage,
        )


def _unit_returns(panel: Panel, units: Units, known: pd.DataFrame | None) -> pd.DataFrame:
    """What each unit earned in each period, beyond the characteristics, per asset."""
    periods = panel.periods
    dates = pd.DatetimeIndex([period.date for period in periods])
    values = np.full((len(dates), units.weights.shape[1]), np.nan)
    if known is not None:
        values[:] = known.reindex(dates).to_numpy()
    for i in np.flatnonzero(np.isnan(values[:, 0])):
        _, section, returns = periods[i]
        left = beyond_linear(section, np.nan_to_num(returns)).astype(np.float32)
        values[i] = left @ units.values(section) / len(left)
    return pd.DataFrame(values, dates)


def _cross_fitted(returns: Floats, today: Floats, penalty: float) -> tuple[Floats, Floats]:
    """The ridge tangency mix of the units; and its returns, each block's from the other blocks.

    `today` is assets × units. Each mix is scaled to a gross exposure of 1 in it.
    """
    variances = returns.var(axis=0)
    if not variances.any():
        return np.zeros(len(variances)), np.zeros(len(returns))
    ridge = penalty * np.median(variances[variances > 0]) * np.eye(len(variances))
    gram, total = returns.T @ returns, returns.sum(axis=0)

    def without(block: Floats) -> Floats:
        moments = gram - block.T @ block + (len(returns) - len(block)) * ridge
        mix = np.linalg.solve(moments, total - block.sum(axis=0))
        return np.asarray(mix * len(today) / (np.abs(today @ mix).sum() or 1))

    edges = np.linspace(0, len(returns), min(_FOLDS, len(returns)) + 1).astype(int)
    blocks = [returns[start:stop] for start, stop in pairwise(edges)]
    return without(returns[:0]), np.concatenate([block @ without(block) for block in blocks])
