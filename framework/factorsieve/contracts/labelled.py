"""Checks on the values and labels of a plugin's tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints, read_only
from factorsieve.errors import PluginError, first_few


def finite_values(table: object, expected: type, what: str, *, gaps: bool = False) -> Floats:
    """A locked float copy of a plugin's Series or DataFrame, once it is known to be sound."""
    if not isinstance(table, expected) or not isinstance(table, pd.Series | pd.DataFrame):
        raise PluginError(
            f"{what} must be a pandas {expected.__name__} with its labels, "
            f"not {type(table).__name__}."
        )
    if not all(axis.is_unique for axis in table.axes):
        raise PluginError(f"a label is repeated in {what}. Give each row and column its own.")
    values: Floats = np.array(table.to_numpy(), dtype=np.float64)
    sound = ~np.isinf(values) if gaps else np.isfinite(values)
    if not sound.all():
        bad = ~sound
        where = ", ".join(
            str(axis[i]) for axis, i in zip(table.axes, np.argwhere(bad)[0], strict=True)
        )
        raise PluginError(
            f"{what} must be finite, but {bad.sum()} of {bad.size} values are NaN or infinite, "
            f"the first at ({where})."
        )
    return read_only(values)


def positions_of(labels: pd.Index, given: pd.Index, what: str) -> Ints:
    """Where each of `labels` stands in `given`, which must hold exactly those labels."""
    if given.equals(labels):
        return np.arange(len(labels))
    found = given.get_indexer(labels) if given.is_unique else None
    if found is None or len(given) != len(labels) or (found < 0).any():
        raise PluginError(
            f"{what} must have each of these {len(labels)} labels once: {first_few(labels)}. "
            f"It has {len(given)}: {first_few(given)}."
        )
    return found


def side_by_side(targets: Sequence["pd.Series[float]"], labels: Sequence[int]) -> pd.DataFrame:
    """Several portfolios as the columns of one table, with 0 where one lacks an asset."""
    values = [finite_values(target, pd.Series, "the weights") for target in targets]
    if all(target.index.equals(targets[0].index) for target in targets):
        return pd.DataFrame(np.column_stack(values), targets[0].index, list(labels), copy=False)
    return pd.concat(targets, axis=1, keys=labels).fillna(0.0)
