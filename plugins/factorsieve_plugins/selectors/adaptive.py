"""The adaptive κ* of Engel et al."""

import math

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from factorsieve import Floats, Selector
from factorsieve_plugins.years import a_year


class Adaptive(Selector):
    """Moves κ smoothly toward the values with the best recent Sortino ratio."""

    lookback: PositiveInt | None = None
    """H, the periods that are scored. Until there are so many, κ is K/2.
    By default they are those of a year, and at least 12."""
    sharpness: PositiveFloat = 1.0
    """λ: the larger, the more the single best κ counts."""
    inertia: float = Field(default=2.0, ge=0)
    """η, the penalty on moving log κ."""
    epsilon: PositiveFloat = 1e-6
    """Added to the downside deviation."""

    def select(self, record: pd.DataFrame, previous: float | None) -> tuple[int, float]:
        """κ*, and θ = log κ unrounded."""
        kappas = record.columns.to_numpy()
        theta = math.log(max(1, kappas[-1] / 2)) if previous is None else previous
        if len(record) >= (lookback := self.lookback or a_year(record)):
            recent = record.to_numpy()[-lookback:]
            downside = np.sqrt(np.mean(np.minimum(recent, 0) ** 2, axis=0))
            theta = self.step(recent.mean(axis=0) / (downside + self.epsilon), theta)
        # Half rounds up, even when exp(log 2.5) falls just short of it.
        return int(min(math.floor(math.exp(theta) + 0.5 + 1e-9), kappas[-1])), theta

    def step(self, sortino: Floats, previous: float) -> float:
        """The global minimum over θ in [0, log K] of

        −(1/λ) log Σ_κ exp(λ·Sortino(κ) − λ(θ − log κ)²) + (η/2)(θ − θₜ₋₁)².
        """
        logs, scores = np.log(np.arange(1, len(sortino) + 1)), sortino - sortino.max()

        def objective(thetas: Floats) -> Floats:
            terms = self.sharpness * (scores - (thetas[:, None] - logs) ** 2)
            top = terms.max(axis=1)
            smooth_best = top + np.log(np.exp(terms - top[:, None]).sum(axis=1))
            return np.asarray(
                self.inertia / 2 * (thetas - previous) ** 2 - smooth_best / self.sharpness
            )

        def zoom(theta: float, width: float) -> tuple[float, float]:
            for _ in range(4):
                near = np.clip(theta + width * _OFFSETS, 0, logs[-1])
                values = objective(near)
                theta, width = float(near[values.argmin()]), width / 32
            return float(values.min()), theta

        grid = logs[-1] * (_OFFSETS + 1) / 2
        values = np.concatenate([[np.inf], objective(grid), [np.inf]])
        dips = grid[(values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:])]
        return min(zoom(theta, grid[1]) for theta in dips)[1]


_OFFSETS = np.linspace(-1, 1, 65)
