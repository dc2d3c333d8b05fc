"""Cost parameters that are a number or a column."""

from typing import Annotated, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Floats, InputError, Panel, record_repair

BasisPoints: TypeAlias = Annotated[float, Field(ge=0)] | str


def decimal(bps: BasisPoints, panel: Panel) -> "float | pd.Series[float]":
    """A number of basis points, or a column of them, as a decimal by listed asset."""
    if not isinstance(bps, str):
        return bps / 1e4
    values = numbers(bps, panel)
    if (values < 0).any():
        raise InputError(f"the column {bps!r} has a negative cost. Give basis points of 0 or more.")
    return pd.Series(filled(values, bps, dear=True) / 1e4, panel.listed)


def numbers(name: str, panel: Panel) -> Floats:
    """A column of the listed assets."""
    column = panel.column(name)
    if column.dtype.kind != "f":
        raise InputError(f"the column {name!r} holds text, and a cost needs numbers.")
    return column.to_numpy(dtype=np.float64)


def filled(values: Floats, name: str, dear: bool) -> Floats:
    """With each gap as costly as the date's worst tenth, which is its highest if `dear`."""
    known = np.isfinite(values)
    if known.all():
        return values
    if not known.any():
        raise InputError(f"no asset has a usable value in {name!r}, which the costs need.")
    record_repair(f"a gap in {name!r} took the costliest tenth's value", int((~known).sum()))
    return np.where(known, values, np.quantile(values[known], 0.9 if dear else 0.1))
