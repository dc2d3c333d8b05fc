"""Huynh and Lenhard's choice among settings, by the variance of a portfolio on held-out periods."""

import hashlib
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt, model_validator

from factorsieve import Floats, InputError, Model, Panel, record_repair
from factorsieve_plugins.generators.encoding import EncodedModel, Encoding
from factorsieve_plugins.generators.window import OnReturns, Window, moves, usable_window
from factorsieve_plugins.solvers.minimum_variance import low_rank_minimum_variance

Point = TypeVar("Point")
_MOST_SETTINGS = 3000


class Trials(NamedTuple, Generic[Point]):
    """Settings to be fitted on one window."""

    window: Window
    held_out: Floats
    """The returns that follow the window, if any."""
    settings: Sequence[Point]
    seed: int
    epochs: int | None = None
    """How long to train, where a validation has told."""


class Choice(NamedTuple):
    """A position in the grid, and that setting's best number of epochs."""

    position: int
    epochs: int | None


class Tuned(OnReturns, Generic[Point]):
    """Fits each setting of a grid on the older periods, and the best one again on them all."""

    operational: ClassVar[frozenset[str]] = frozenset({"long_only"})

    factors: PositiveInt = 5
    """K. A window with fewer assets gives as many as it has."""
    validation: int | None = Field(default=None, ge=2)
    """The latest periods, held out to choose a setting. By default a fifth of the window."""
    long_only: bool = False
    """Judge a setting by its long-only portfolio (GMV⁺) and not by its free one (GMV)."""

    @model_validator(mode="after")
    def _grid_is_affordable(self) -> Self:
        axes = [value for value in dict(self).values() if isinstance(value, tuple)]
        if (count := math.prod(map(len, axes)) * getattr(self, "seeds", 1)) > _MOST_SETTINGS:
            raise InputError(
                f"Its lists make {count:,} fits a window; the limit is {_MOST_SETTINGS:,}."
            )
        return self

    @property
    @abstractmethod
    def grid(self) -> Sequence[Point]:
        """The settings to choose among."""

    @abstractmethod
    def encode(self, trials: Sequence[Trials[Point]]) -> list[list[Encoding]]:
        """For each window, an encoding per setting."""

    def model(self, window: Window, date: pd.Timestamp, encodings: list[Encoding]) -> Model:
        """The model, from what `encode` made of the whole window."""
        return EncodedModel.fitted(window, date, encodings[0])

    @property
    def min_periods(self) -> int:
        training = self.factors + 2
        return training + (self.validation or max(2, training // 4))

    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> Model:
        return self.fit_many([panel], [rng])[0]

    def fit_many(
        self, panels: Sequence[Panel], rngs: Sequence[np.random.Generator]
    ) -> Sequence[Model]:
        windows = [usable_window(panel, self.coverage) for panel in panels]
        whole = [
            Trials(window, window.returns[:0], self.grid, int(rng.integers(2**62)))
            for window, rng in zip(windows, rngs, strict=True)
        ]
        finalists = self.finalists(whole, [panel.memo(panel.date) for panel in panels])
        fits = zip(windows, panels, self.encode(finalists), strict=True)
        return [self.model(window, panel.date, encodings) for window, panel, encodings in fits]

    def finalists(
        self, whole: list[Trials[Point]], memos: Sequence[dict[Any, Any]]
    ) -> list[Trials[Point]]:
        """Narrow each window's settings down to the one that validates best.

        One training gives the choice under both constraints. The one that was not asked for waits
        in the window's memo, for a generator that differs only in that.
        """
        keys = [(type(self), self._digest(trials)) for trials in whole]
        choices = [m.pop((key, self.long_only), None) for m, key in zip(memos, keys, strict=True)]
        splits = [self._split(trials) for trials in whole]
        pending = {i: split for i, split in enumerate(splits) if split and not choices[i]}
        encoded = self.encode(list(pending.values()))
        for (i, split), encodings in zip(pending.items(), encoded, strict=True):
            choices[i], spare = best_settings(split, encodings, self.long_only)
            memos[i][keys[i], not self.long_only] = spare
        record_repair("no asset could validate, so the first setting was taken", splits.count(None))
        return [
            trials._replace(settings=[trials.settings[choice.position]], epochs=choice.epochs)
            for trials, choice in zip(whole, (c or Choice(0, None) for c in choices), strict=True)
        ]

    def _split(self, whole: Trials[Point]) -> Trials[Point] | None:
        returns = whole.window.returns
        split = len(returns) - (self.validation or max(2, len(returns) // 5))
        usable = moves(returns[:split]) & moves(returns[split:])
        record_repair("an asset with too few or constant returns was not validated", sum(~usable))
        if not usable.any():
            return None
        window = Window(whole.window.assets[usable], returns[:split, usable])
        return whole._replace(window=window, held_out=returns[split:, usable])

    def _digest(self, whole: Trials[Point]) -> bytes:
        returns = whole.window.returns
        twin = self.model_copy(update={"long_only": False})
        text = repr((type(self), twin, whole.seed, returns.shape))
        return hashlib.sha256(text.encode() + returns.tobytes()).digest()


def best_settings(
    split: Trials[Any], encodings: Sequence[Encoding], long_only: bool
) -> tuple[Choice, Choice]:
    """The least ŵᵀΣᵛŵ under the given constraint, and under the other one.

    ŵ has minimum variance under the training covariance. Σᵛ has the same loadings, but the
    codes and residuals of the held-out periods.
    """
    variances = np.empty((2, len(encodings)))
    for position, encoding in enumerate(encodings):
        training = encoding.covariance(split.window.returns)
        root, specific = encoding.covariance(split.held_out)
        for row, constraint in enumerate((long_only, not long_only)):
            weights = low_rank_minimum_variance(*training, constraint)
            variances[row, position] = np.square(weights @ root).sum() + weights**2 @ specific
    asked, other = (Choice(int(i), encodings[i].epochs) for i in variances.argmin(axis=1))
    return asked, other
