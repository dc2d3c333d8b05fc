"""Limits on a portfolio's exposure to a column of the data."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from factorsieve.arrays import Floats
from factorsieve.data.panel import Panel
from factorsieve.errors import InputError
from factorsieve.repairs import record_repair
from factorsieve.settings import Settings


class Exposure(Settings):
    """Bounds on Σ weight × value for a column of numbers, or on each group's net weight."""

    column: str
    """A characteristic or attribute, as it was read. Text names groups, such as sectors."""
    min: float | None = None
    """The lower bound."""
    max: float | None = None
    """The upper bound."""
    group: str | float | None = None
    """Bound only the assets with this value."""
    categorical: bool = False
    """The column's numbers are codes of groups."""
    active: bool = True
    """Where the mandate has a benchmark, bound the difference from the benchmark's exposure."""

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise InputError(f"The exposure to {self.column!r} needs a 'min', a 'max' or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError(f"The exposure to {self.column!r} has its 'min' above its 'max'.")
        return self

    def __str__(self) -> str:
        given = self.model_dump(exclude_defaults=True)
        return f"exposure ({', '.join(f'{key} = {value!r}' for key, value in given.items())})"

    def rows(self, panel: Panel, assets: pd.Index) -> tuple[list[str], Floats]:
        """Names for the limited totals, and the matrix A for which they are A·w."""
        column = panel.latest(self.column, assets)
        numeric, missing = column.dtype.kind == "f", int(column.isna().sum())
        if missing == len(column):
            raise InputError(f"no asset has a value in {self.column!r}, whose exposure is limited.")
        if numeric and self.group is None and not self.categorical:
            record_repair("a missing value took the median in an exposure limit", missing)
            return [self.column], column.fillna(column.median()).to_numpy(dtype=np.float64)[None]
        record_repair("an asset without a group was left out of an exposure limit", missing)
        if self.group is None:
            codes, groups = pd.factorize(column, sort=True)
            names = [f"{self.column} = {group}" for group in groups]
            return names, (codes == np.arange(len(groups))[:, None]).astype(np.float64)
        members = (column == self.group).to_numpy()
        record_repair(f"no asset was in the group of the {self}", not members.any())
        return [f"{self.column} = {self.group}"], np.asarray(members[None], dtype=np.float64)
