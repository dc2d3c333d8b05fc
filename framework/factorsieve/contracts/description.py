"""Stable text for a parameter that JSON cannot hold."""

import hashlib
from functools import singledispatch
from types import CodeType, FunctionType
from typing import Any

import numpy as np


@singledispatch
def describe_object(value: object) -> str:
    """Its class, its scalar attributes and a digest of its content.

    This keys and seeds a component. `repr` would not do: it can shorten, or hold an address.
    """
    scalars = ", ".join(
        f"{name}={item!r}"
        for name, item in sorted(getattr(value, "__dict__", {}).items())
        if isinstance(item, str | int | float) and not name.startswith("_")
    )
    return f"{type(value).__name__}({scalars}) #{_digest(value, ())[:32]}"


def _digest(value: Any, parents: tuple[int, ...]) -> str:
    """Of what pickle would save. Its own bytes vary with addresses and with the order of sets."""
    if id(value) in parents:
        return f"parent {parents.index(id(value))}"
    inside = (*parents, id(value))
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        parts = [repr(value)]
    elif isinstance(value, FunctionType) and "<" in value.__qualname__:
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [_digest([value.__code__, value.__defaults__, cells], inside)]
    elif isinstance(value, CodeType):
        parts = [_digest([value.co_code, value.co_consts, value.co_names], inside)]
    elif isinstance(value, type | FunctionType | np.ufunc):
        parts = [getattr(value, "__module__", ""), getattr(value, "__qualname__", value.__name__)]
    elif type(value) in (list, tuple):
        parts = [_digest(item, inside) for item in value]
    elif type(value) in (dict, set, frozenset):
        items = value.items() if isinstance(value, dict) else value
        parts = sorted(_digest(item, inside) for item in items)
    elif type(value).__module__.startswith("torch") and hasattr(value, "detach"):
        parts = [str(value.dtype), repr(value.tolist())]
    elif isinstance(recipe := value.__reduce_ex__(4), str):
        parts = [recipe]
    else:
        parts = [_digest([*recipe[:3], *(list(rest or ()) for rest in recipe[3:5])], inside)]
    return hashlib.sha256(repr([type(value).__name__, parts]).encode()).hexdigest()
