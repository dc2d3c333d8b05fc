"""Expands `{ grid = [...] }` in an experiment file into named strategies."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from itertools import product
from typing import Any

from factorsieve import InputError, Settings, Strategy

MOST_VARIANTS = 1000
_Path = tuple[str, ...]


def grid(name: str, /, **settings: Any) -> dict[str, Strategy]:
    """A strategy for each combination of the values that are given as `{"grid": [...]}`.

    `settings` are those of `Strategy`. The names are as in `boot[factors=10,seed=1]`.
    """
    return {each: Strategy(**table) for each, table in expand(name, settings).items()}


def is_grid(value: object) -> bool:
    return isinstance(value, dict) and list(value) == ["grid"]


def expand(name: str, table: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A table for each combination of values, named as in `boot[factors=10,seed=1]`."""
    grids = dict(_grids(table, ()))
    if not grids:
        return {name: table}
    if (count := _count(table)) > MOST_VARIANTS:
        raise InputError(f"its grids make {count:,} variants; the limit is {MOST_VARIANTS:,}.")
    last = Counter(_short(path) for path in grids)
    keys = [_short(path) if last[_short(path)] == 1 else ".".join(path) for path in grids]
    variants: dict[str, dict[str, Any]] = {}
    for values in product(*grids.values()):
        variant = deepcopy(table)
        for path, value in zip(grids, values, strict=True):
            parent = variant
            for key in path[:-1]:
                parent = parent[key]
            parent[path[-1]] = value
        label = ",".join(f"{key}={_text(value)}" for key, value in zip(keys, values, strict=True))
        variants |= expand(f"{name}[{label}]", variant)  # a value may hold a grid of its own
    return variants


def _count(value: Any) -> int:
    """The number of variants, those of grids inside grids included."""
    if is_grid(value):
        return sum(map(_count, value["grid"])) if isinstance(value["grid"], list) else 1
    return math.prod(map(_count, value.values())) if isinstance(value, dict) else 1


def _grids(table: dict[str, Any], path: _Path) -> Iterator[tuple[_Path, list[Any]]]:
    for key, value in table.items():
        if is_grid(value):
            values = value["grid"]
            if not isinstance(values, list) or not 0 < len(values) == len(set(map(_text, values))):
                raise InputError(
                    f"{key}: a grid must list different values, as {{ grid = [1, 2] }}."
                )
            yield (*path, key), values
        elif isinstance(value, dict):
            yield from _grids(value, (*path, key))


def _short(path: _Path) -> str:
    return path[-2] if path[-1] == "use" and len(path) > 1 else path[-1]


def _text(value: Any) -> str:
    if isinstance(value, Settings):
        dumped, given = value.model_dump(mode="json"), {"use", *value.model_fields_set}
        value = {key: item for key, item in dumped.items() if key in given}
    if isinstance(value, dict):
        rest = ",".join(f"{key}={_text(item)}" for key, item in value.items() if key != "use")
        return f"{value.get('use', '')}" + f"({rest})" * bool(rest)
    return (
        value if isinstance(value, str) else json.dumps(value, default=str, separators=(",", ":"))
    )
