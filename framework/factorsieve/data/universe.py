"""Which of the listed assets a strategy considers."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from factorsieve.arrays import Floats, Ints
from factorsieve.data.market import Market
from factorsieve.errors import InputError
from factorsieve.settings import Settings


class Universe(Settings):
    """Rules applied on each date to what is known on that date. With none, every listed member."""

    largest: PositiveInt | None = None
    """Keep this many assets, those with the highest `by`, after the other rules."""
    by: str | None = None
    """The column that measures size. An asset without a value is left out; ties go by name."""
    at_least: dict[str, float] = Field(default_factory=dict)
    """Floors on columns, such as `{"price": 5}`."""
    history: PositiveInt | None = None
    """Require returns over this many latest periods of the data."""
    coverage: float = Field(default=0.975, gt=0, le=1)
    """The share of `history` that must be present."""

    @model_validator(mode="after")
    def _size_has_a_column(self) -> Self:
        if (self.largest is None) != (self.by is None):
            raise InputError("'largest' and 'by' go together, as in {largest = 500, by = 'me'}.")
        return self

    def listings(self, market: Market, t: int) -> Ints:
        """The rows of `market` that pass on date t, in the order of their names."""
        rows = market.listings(t)
        rows = rows[market.member[rows]]
        for name, floor in self.at_least.items():
            rows = rows[_numbers(market, name, rows) >= floor]
        if self.history:
            fine, now = market.unsampled(t)
            recent = fine.returns[max(0, now + 1 - self.history) : now + 1, market.codes[rows]]
            rows = rows[np.isfinite(recent).sum(axis=0) >= self.coverage * self.history - 1e-9]
        if self.by:
            size = _numbers(market, self.by, rows)
            order = np.argsort(-size, kind="stable")[: self.largest]
            rows = np.sort(rows[order[~np.isnan(size[order])]])
        return rows


def _numbers(market: Market, name: str, rows: Ints) -> Floats:
    column = market.column(name)
    if column.dtype.kind != "f":
        raise InputError(f"The universe needs numbers, but the column {name!r} holds text.")
    return column[rows]
