"""What any object is made of, and stable text for a parameter that JSON cannot hold."""

import hashlib
from functools import singledispatch
from types import CodeType, FunctionType
from typing import Any

import numpy as np


@singledispatch
def describe_object(value: object) -> str:
    """Its class, its scalar attributes and a digest of its content.

    This seeds a component. `repr` would not do: it can shorten, or hold an address.
    """
    scalars = ", ".join(
        f"{name}={item!r}"
        for name, item in sorted(getattr(value, "__dict__", {}).items())
        if isinstance(item, str | int | float) and not name.startswith("_")
    )
    return f"{type(value).__name__}({scalars}) #{_digest(value, ())[:32]}"


def opened(value: Any) -> tuple[list[str], list[Any]]:
    """The text that it comes to, or the objects in it: what pickle would save.

    Pickle's own bytes vary with addresses and with the order of sets.
    """
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return [repr(value)], []
    if isinstance(value, FunctionType) and "<" in value.__qualname__:
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [], [[value.__code__, value.__defaults__, cells]]
    if isinstance(value, CodeType):
        return [], [[value.co_code, value.co_consts, value.co_names]]
    if isinstance(value, type | FunctionType | np.ufunc):
        name = getattr(value, "__qualname__", value.__name__)
        return [getattr(value, "__module__", ""), name], []
    if type(value) in (list, tuple, set, frozenset, dict):
        return [], list(value.items() if isinstance(value, dict) else value)
    if type(value).__module__.startswith("torch") and hasattr(value, "detach"):
        return [str(value.dtype), repr(value.tolist())], []
    if isinstance(recipe := value.__reduce_ex__(4), str):
        return [recipe], []
    return [], [[*recipe[:3], *(list(rest or ()) for rest in recipe[3:5])]]


def _digest(value: Any, parents: tuple[int, ...]) -> str:
    if id(value) in parents:
        return f"parent {parents.index(id(value))}"
    text, inner = opened(value)
    parts = text + [_digest(item, (*parents, id(value))) for item in inner]
    if type(value) in (dict, set, frozenset):
        parts.sort()
    return hashlib.sha256(repr([type(value).__name__, parts]).encode()).hexdigest()
