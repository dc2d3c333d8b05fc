"""A window of returns as the returns-only generators see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Bools, Floats, Generator, InputError, Ints, Panel, Schedule, record_repair


@dataclass(frozen=True)
class Window:
    """Excess returns as periods × assets, with NaN in the gaps."""

    assets: pd.Index
    returns: Floats

    @cached_property
    def is_complete(self) -> bool:
        """Most windows have no gap, and NumPy's NaN-aware functions are several times slower."""
        return not np.isnan(self.returns).any()

    @cached_property
    def mean(self) -> Floats:
        return np.asarray((np.mean if self.is_complete else np.nanmean)(self.returns, axis=0))

    @cached_property
    def deviation(self) -> Floats:
        return np.asarray((np.std if self.is_complete else np.nanstd)(self.returns, axis=0, ddof=1))

    @property
    def filled(self) -> Floats:
        """The returns, with the asset's mean in each gap."""
        return self.returns if self.is_complete else _filled(self.returns, self.mean)

    def standardise(self, returns: Floats) -> Floats:
        """Returns in this window's units. A gap takes the asset's mean, which is 0."""
        return _filled((returns - self.mean) / self.deviation, 0.0)


def _filled(values: Floats, filling: Floats | float) -> Floats:
    gaps = np.isnan(values)
    return np.where(gaps, filling, values) if gaps.any() else values


def moves(returns: Floats) -> Bools:
    """Whether each asset has two returns that differ."""
    if len(returns) > 1 and (np.ptp(returns[-8:], axis=0) > 1e-12).all():  # the usual case
        return np.ones(returns.shape[1], dtype=bool)
    low = np.fmin.reduce(returns, axis=0, initial=np.inf)
    return np.asarray(np.fmax.reduce(returns, axis=0, initial=-np.inf) - low > 1e-12)


def has_history(returns: Floats, coverage: float) -> Bools:
    """Whether each asset has that share of the periods' returns, and moves."""
    return is_covered((~np.isnan(returns)).sum(axis=0), len(returns), coverage) & moves(returns)


def is_covered(counts: Ints, periods: int, coverage: float) -> Bools:
    """Whether each count of returns is that share of the periods, and at least two."""
    return counts >= max(2, coverage * periods - 1e-9)


def usable_window(panel: Panel, coverage: float) -> Window:
    """The universe's assets that have that share of the window's returns, and that move."""
    returns = panel.returns.to_numpy()
    usable = has_history(returns, coverage)
    if not usable.any():
        raise InputError(
            f"no asset has {coverage:.0%} of the window's {len(returns)} returns. "
            "Start later, shorten the window, or lower 'coverage'."
        )
    record_repair("an asset with too few or constant returns was left out", (~usable).sum())
    record_repair("a gap in the window took the asset's mean", (np.isnan(returns) & usable).sum())
    return Window(panel.assets if usable.all() else panel.assets[usable], returns[:, usable])


class OnReturns(Generator):
    """A generator that needs only returns. By default it is refitted monthly on ten years."""

    coverage: float = Field(default=0.8, gt=0, le=1)
    """The share of the window's returns that an asset needs, to be part of a fit."""

    @property
    def warm_starts(self) -> bool:
        return False

    def default_schedule(self, periods_per_year: int) -> Schedule:
        return Schedule(10 * periods_per_year, max(1, periods_per_year // 12))

    def check(self, panel: Panel) -> None:
        if not panel.returns.notna().mean().ge(self.coverage - 1e-9).any():
            usable_window(panel, self.coverage)
