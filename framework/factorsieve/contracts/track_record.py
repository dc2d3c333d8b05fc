"""A forecaster's past forecasts beside what came true."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import NormalDist
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from factorsieve.arrays import Bools, Floats, read_only

_State = TypeVar("_State")
_FOLDS_KEPT = 256


@dataclass(frozen=True, eq=False)
class Issued:
    """One date's forecast as read-only arrays, in the order of `factors`.

    A refit changes the factors, and may change their number. To pool dates, put each in its own
    units, as in `(outcome - mean) / volatility`.
    """

    date: pd.Timestamp
    factors: pd.Index
    center: Floats
    levels: Floats
    quantiles: Floats
    """Levels × factors."""
    predictive: bool
    """Whether the quantiles are those of the return."""
    spread: Floats
    """The standard deviation of the normal nearest to the quantiles. Where they are not
    predictive, or are a single point, it is `volatility`."""
    mean: Floats
    """The mean of the history that the forecast was made from."""
    volatility: Floats
    """The standard deviation of that history: exactly 0 for a constant factor."""
    outcome: Floats
    """The return that followed. NaN if it is not yet known, or the factor ended."""
    members: tuple["Issued", ...] = ()
    """The forecasts that it was built from, for a forecaster with members."""

    @staticmethod
    def of(
        center: "pd.Series[float]",
        quantiles: pd.DataFrame,
        history: pd.DataFrame,
        predictive: bool = True,
        members: Sequence["Issued"] = (),
    ) -> "Issued":
        """A forecast made from `history`, whose outcome is not yet known."""
        factors, levels = history.columns, quantiles.index.to_numpy(float)
        if not (center.index.equals(factors) and quantiles.columns.equals(factors)):
            center, quantiles = center[factors], quantiles[factors]
        values = quantiles.to_numpy(float)
        known = [(member.mean, member.volatility) for member in members]
        mean, volatility = known[0] if known else _moments(history.to_numpy(float))
        spread = volatility
        if predictive and (values != values[0]).any():
            scores = np.array([NormalDist().inv_cdf(level) for level in levels])
            scores -= scores.mean()
            spread = scores @ (values - values[0]) / (scores @ scores)
        return Issued(
            date=history.index[-1],
            factors=factors,
            center=read_only(center.to_numpy(float).view()),
            levels=read_only(levels.view()),
            quantiles=read_only(values.view()),
            predictive=predictive,
            spread=read_only(spread),
            mean=read_only(mean),
            volatility=read_only(volatility),
            outcome=read_only(np.full(len(factors), np.nan)),
            members=tuple(members),
        )

    @property
    def scored(self) -> Bools:
        """Which factors have an outcome and a history that moves, as a mask."""
        return np.asarray(np.isfinite(self.outcome) & (self.volatility > 0))

    def settled(self, outcome: Floats) -> "Issued":
        """The same, and its members, with the returns that followed."""
        members = tuple(member.settled(outcome) for member in self.members)
        return replace(self, outcome=read_only(outcome), members=members)


class Folds(dict[Any, list[Any]]):
    """Each fold's state after each date. It is derived again after pickling."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Folds, ()


class TrackRecord:
    """The forecasts whose outcomes are known, oldest first, through every refit of the factors.

    It has a length, and gives each `Issued` forecast by iteration or position.
    """

    def __init__(
        self,
        settled: Sequence[Issued] = (),
        latest: Issued | None = None,
        folds: Folds | None = None,
    ) -> None:
        self.latest = latest
        """The forecast that carries this record, with no outcome. None outside the loop."""
        # The loop appends to one list, so that a date costs the same however many came before.
        self._settled, self._count = settled, len(settled)
        self._folds = Folds() if folds is None else folds

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Issued]:
        return islice(self._settled, self._count)

    def __getitem__(self, position: int) -> Issued:
        return self._settled[range(self._count)[position]]

    def fold(self, step: Callable[[_State, Issued], _State], start: _State) -> _State:
        """`functools.reduce(step, record, start)`, at the cost of one step a date.

        The states are remembered under `step`. So make it a module's function or a component's
        method, always give it the same `start`, and have it return a new state.
        """
        states = self._folds.pop(step, None) or [start]
        self._folds[step] = states
        if len(self._folds) > _FOLDS_KEPT:
            del self._folds[next(iter(self._folds))]
        while len(states) <= self._count:
            states.append(step(states[-1], self._settled[len(states) - 1]))
        state: _State = states[self._count]
        return state

    def table(self) -> pd.DataFrame:
        """By `date` and `factor`: the `center`, `spread`, `mean`, `volatility` and `outcome`."""
        counts = [len(each.factors) for each in self]
        columns: dict[str, Any] = {
            "date": pd.DatetimeIndex([each.date for each in self]).repeat(counts),
            "factor": [factor for each in self for factor in each.factors],
        }
        for name in ("center", "spread", "mean", "volatility", "outcome"):
            columns[name] = np.concatenate([np.empty(0), *(getattr(each, name) for each in self)])
        return pd.DataFrame(columns)


def _moments(values: Floats) -> tuple[Floats, Floats]:
    mean = np.einsum("tk->k", values) / len(values)
    squares = np.einsum("tk,tk->k", values, values)
    deviations = squares - len(values) * mean**2
    # What is left of a constant is rounding.
    moving = deviations > 1e-11 * squares
    return mean, np.sqrt(deviations * moving / max(1, len(values) - 1))
