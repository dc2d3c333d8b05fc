"""The parameters of a settings class, with those that it inherits, as a table."""

import inspect
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import griffe

from factorsieve import Component, backtest
from factorsieve.contracts import installed
from factorsieve.engine import Backtest

BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def table(header, rows):
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(" ".join(c.split()) for c in line) + " |" for line in lines)


def parameters(settings):
    """Each parameter's name, default, values and meaning."""
    rows = [
        [
            f"`{name}`",
            _default(field),
            _values(field.annotation, field.metadata),
            _meaning(settings, name),
        ]
        for name, field in settings.model_fields.items()
    ]
    return table(["parameter", "default", "takes", "meaning"], rows) if rows else ""


def undescribed(settings):
    """The parameters that have no docstring, each under the class that declares it."""
    return [
        f"{owner.__module__}.{owner.__name__}.{name}"
        for name in settings.model_fields
        if not _meaning(settings, name)
        for owner in [next(c for c in settings.__mro__ if name in c.__annotations__)]
    ]


def _meaning(settings, name):
    if settings is Backtest:  # the function that users call describes these
        sections = griffe.Docstring(inspect.getdoc(backtest)).parse("google", warnings=False)
        listed = next(each.value for each in sections if each.kind == "parameters")
        return next((each.description for each in listed if each.name == name), "")
    return settings.model_fields[name].description or ""


def _default(field):
    if field.is_required():
        return "required"
    if field.default_factory_takes_validated_data:
        return "see the meaning"
    return f"`{_shown(field.get_default(call_default_factory=True))}`"


def _shown(value):
    if isinstance(value, Component):
        name = installed().name_of(type(value))
        given = {key: getattr(value, key) for key in sorted(value.model_fields_set)}
        return _shown({"use": name, **given} if given else name)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_shown(k)}: {_shown(v)}" for k, v in value.items()) + "}"
    if isinstance(value, tuple | list):
        return "[" + ", ".join(map(_shown, value)) + "]"
    return f'"{value}"' if isinstance(value, str) else repr(value)


def _values(annotation, limits=()):
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _values(inner[0], [*limits, *inner[1:]])
    if origin in (Union, UnionType):
        return " or ".join(_values(each, limits) for each in inner)
    if origin is Literal:
        return " or ".join(f"`{_shown(each)}`" for each in inner)
    if origin in (tuple, list, frozenset, set):
        return f"list of {_values(inner[0])}"
    if origin in (dict, Mapping):
        return f"dict of {_values(inner[1])}"
    if annotation in (NoneType, Any):
        return "any object" if annotation is Any else "`None`"
    bounds = [
        f"{sign}&nbsp;{getattr(limit, side):,}"
        for side, sign in BOUNDS.items()
        for outer in (limits if annotation in (int, float) else ())
        for limit in getattr(outer, "metadata", [outer])
        if getattr(limit, side, None) is not None
    ]
    return f"{getattr(annotation, '__name__', annotation)} {', '.join(bounds)}"
