"""Several forecasters, weighted by their past loss and calibrated on their record."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Floats, Forecast, Forecaster, Issued, TrackRecord
from factorsieve_plugins.forecasters.levels import DECILES, Levels, labelled, normal_scores
from factorsieve_plugins.forecasters.moving import over

_MEMBERS: Any = ("scaled", "momentum")
_CENTER_PRIOR, _SPREAD_PRIOR = 4.0, 0.2
"""Ridge penalties towards equal weights, in dates. Centres are far harder to tell apart."""
_CLIP = 2
_WIDTH_DATES, _SHIFT_DATES = 60, 240
"""About how many dates it takes to mend an interval's width, and its position."""


class _Lessons(NamedTuple):
    """Running sums of the two regressions, for centres and spreads, and each level's offset."""

    dates: int
    squares: Floats
    products: Floats
    offsets: Floats


class Pool(Forecaster):
    """Forecasters weighted by their past loss, with quantiles calibrated to their levels."""

    members: tuple[Forecaster, ...] = Field(default=_MEMBERS, min_length=1, validate_default=True)
    """Any forecasters, at any levels. One whose quantiles are not predictive, or are a single
    point, gives its centre and stands for the long-run volatility."""
    levels: Levels = DECILES
    """The levels of the quantiles."""

    @property
    def builds_on(self) -> Sequence[Forecaster]:
        return self.members

    @property
    def min_periods(self) -> int:
        return max(member.min_periods for member in self.members)

    def forecast(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        members: Sequence[Forecast] | None = None,
        record: TrackRecord | None = None,
    ) -> Forecast:
        members = members or [member.once(history, rng) for member in self.members]
        issued = [
            each.record.latest or Issued.of(each.center, each.quantiles, history, member.predictive)
            for each, member in zip(members, self.members, strict=True)
        ]
        count = len(issued)
        start = _Lessons(0, np.zeros((2, count, count)), np.zeros((2, count)), np.zeros(1))
        lessons = record.fold(_learn, start) if record else start
        moves, spreads = _regressors(issued)
        center_weights, spread_weights = _weights(lessons, issued)
        center = issued[0].mean + center_weights @ moves
        quantiles = center + np.outer(lessons.offsets, spread_weights @ spreads)
        quantiles = quantiles + sum(
            weight * _widths(each, self.levels)
            for weight, each in zip(spread_weights, issued, strict=True)
        )
        forecast = labelled(center, np.sort(quantiles, axis=0), self.levels, history)
        joint = _joint(members, spread_weights, spread_weights @ spreads)
        return Forecast(forecast.center, forecast.quantiles, joint)


def _regressors(members: Sequence[Issued]) -> tuple[Floats, Floats]:
    """Members × factors: each centre's distance from the long-run mean, and each spread."""
    moves = np.array([each.center - each.mean for each in members])
    moves *= np.abs(moves) > 1e-9 * members[0].volatility
    return moves, np.array([each.spread for each in members])


def _weights(lessons: _Lessons, members: Sequence[Issued]) -> tuple[Floats, Floats]:
    """The non-negative weights of least past squared error, for the centres and the spreads.

    Today counts as one more date, on which the long-run mean and volatility came true, as in the
    rule of Vovk, Azoury and Warmuth. That restrains a wild member before it has any record.
    """
    (moves, spreads), volatility = _regressors(members), members[0].volatility
    moves, spreads = over(moves, volatility), over(spreads, volatility)
    today = np.array([moves @ moves.T, spreads @ spreads.T]) / len(volatility)
    squares = lessons.squares + today / (1 + lessons.dates)
    products = lessons.products[1] + spreads.mean(axis=1) / (1 + lessons.dates)
    # A member whose centre is the long-run mean takes nothing from the others.
    bold = (np.diag(squares[0]) > 0).astype(float)
    centers = _non_negative(squares[0], lessons.products[0], _CENTER_PRIOR, bold)
    shares = _non_negative(squares[1], products, _SPREAD_PRIOR, np.ones(len(members))) + 1e-12
    # They add up to 1, unless the record shows beyond doubt that the scale is wrong.
    error = np.log(shares.sum())
    error *= max(0, 1 - 1 / max(1e-12, lessons.dates * error**2))
    return centers, shares / shares.sum() * np.exp(error)


def _non_negative(squares: Floats, products: Floats, penalty: float, prior: Floats) -> Floats:
    """Ridge regression towards equal shares of `prior`, with no weight below 0."""
    from scipy.optimize import nnls

    root = np.linalg.cholesky(squares + np.diag(penalty + 1e-12 * np.diag(squares)))
    products = products + penalty * prior / max(1, prior.sum())
    return np.asarray(nnls(root.T, np.linalg.solve(root, products))[0])


def _learn(lessons: _Lessons, pooled: Issued) -> _Lessons:
    """Take in one date. It counts once however many factors it has, as they move together."""
    if not (scored := pooled.scored).any():
        return lessons
    unit = np.maximum(pooled.spread, pooled.volatility)[scored]
    error = np.clip((pooled.outcome - pooled.center)[scored] / unit, -_CLIP, _CLIP)
    inputs = np.array(_regressors(pooled.members))[..., scored] / unit
    moved = (pooled.center - pooled.mean)[scored] / unit
    targets = np.array([moved + error, np.sqrt(np.pi / 2) * np.abs(error)])

    # A Newton step on each level's pinball loss, split into the interval's width and position.
    levels, scores = pooled.levels, normal_scores(pooled.levels)
    below = (pooled.outcome < pooled.quantiles)[:, scored].mean(axis=1)
    step = (levels - below) * np.sqrt(2 * np.pi) * np.exp(np.minimum(scores**2 / 2, 3))
    shift = (step + step[::-1]) / 2 if _paired(levels) else 0
    return _Lessons(
        lessons.dates + 1,
        lessons.squares + inputs @ inputs.mT / len(unit),
        lessons.products + np.vecdot(inputs, targets[:, None]) / len(unit),
        lessons.offsets + (step - shift) / _WIDTH_DATES + shift / (_SHIFT_DATES + lessons.dates),
    )


def _paired(levels: Floats) -> bool:
    return bool(np.abs(levels + levels[::-1] - 1).max() < 1e-9)


def _widths(member: Issued, levels: tuple[float, ...]) -> Floats:
    """Its quantiles less its centre, at the pool's levels."""
    if not member.predictive or (member.quantiles == member.quantiles[0]).all():
        return np.outer(normal_scores(levels), member.spread)
    return np.asarray(
        _interpolation(tuple(member.levels), levels) @ member.quantiles - member.center
    )


@lru_cache(maxsize=64)
def _interpolation(known: tuple[float, ...], wanted: tuple[float, ...]) -> Floats:
    """Wanted × known levels: linear in the normal scores, and carried on past the outermost."""
    given, asked = normal_scores(known), normal_scores(wanted)
    lower = np.clip(np.searchsorted(given, asked) - 1, 0, len(given) - 2)
    share = ((asked - given[lower]) / (given[lower + 1] - given[lower]))[:, None]
    return np.asarray(
        (1 - share) * np.eye(len(given))[lower] + share * np.eye(len(given))[lower + 1]
    )


def _joint(members: Sequence[Forecast], weights: Floats, spread: Floats) -> pd.DataFrame | None:
    """The weighted correlations of the members that give a covariance, at the pool's spread."""
    given = [
        (weight, each.covariance)
        for weight, each in zip(weights, members, strict=True)
        if each.covariance is not None
    ]
    if not given:
        return None
    total = np.sum([weight * table.to_numpy() for weight, table in given], axis=0)
    scale, factors = over(spread, np.sqrt(np.abs(np.diag(total)))), given[0][1].columns
    return pd.DataFrame(total * np.outer(scale, scale), factors, factors)
