"""A result cut down to some of its strategies."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from factorsieve.results.result import Result

_BY_COLUMN = ("returns", "gross_returns", "turnover", "kappa")
_BY_FIT = ("factors", "squares", "importances")
"""These have their rows under the first strategy of each fit, whether or not that one is kept."""


def only(result: Result, names: Iterable[str]) -> Result:
    """These strategies and ensembles, in this order, without the others."""
    kept, every = list(names), set(result.returns.columns)

    def narrowed(value: Any) -> Any:
        by_strategy = isinstance(value, dict) and value.keys() <= every
        return {name: value[name] for name in kept if name in value} if by_strategy else value

    data = {key: narrowed(value) for key, value in result.data.items()}
    data["selecting"] = [name for name in data["selecting"] if name in kept]
    changes: dict[str, Any] = {"data": data}
    changes["settings"] = {key: narrowed(value) for key, value in result.settings.items()}
    for field, table in vars(result).items():
        if field in _BY_COLUMN:
            changes[field] = table[[name for name in kept if name in table]]
        elif isinstance(table, pd.DataFrame) and "strategy" in table and field != "assets":
            wanted = data["factors_under"].values() if field in _BY_FIT else kept
            rows = table["strategy"].isin(wanted) | table["strategy"].isna()
            changes[field] = table[rows].reset_index(drop=True)
    return replace(result, **changes)
