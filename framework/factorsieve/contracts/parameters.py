"""The one walk through a component's parameters, however deeply they are nested.

Shared work, cache keys, checks and versions all ask `Contents` what a component holds.
"""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from pydantic import BaseModel

from factorsieve.contracts.description import opened

_Found = TypeVar("_Found")


class Contents:
    """Every object in a value: in fields, collections, closures and other libraries' models."""

    def __init__(self, value: object) -> None:
        self.objects: list[Any] = []
        """The value itself first."""
        self.is_complete = True
        """False if it holds something that cannot be looked into, such as an open connection."""
        self.digest = self._walk(value, ())
        """Of every value and the name of every class."""

    def of_type(self, kind: type[_Found]) -> list[_Found]:
        """The instances of a class, each once."""
        return list({id(each): each for each in self.objects if isinstance(each, kind)}.values())

    @property
    def code(self) -> list[Any]:
        """The classes and functions that it names or is an instance of, and any modules."""
        return list(dict.fromkeys(map(_code_of, self.objects)))

    @property
    def sharing_key(self) -> Hashable:
        """Equal, within one process, only for values that are sure to do the same work."""
        # Two classes that one function made, or a notebook's cell, differ under the same name.
        return (self.digest, *map(_code_of, self.objects)) if self.is_complete else object()

    def _walk(self, value: Any, parents: tuple[int, ...]) -> str:
        if id(value) in parents:
            return f"parent {parents.index(id(value))}"
        self.objects.append(value)
        try:
            text, inner = _opened(value)
        except Exception:
            text, inner, self.is_complete = [], [], False
        parts = text + [self._walk(item, (*parents, id(value))) for item in inner]
        if isinstance(value, set | frozenset):
            parts.sort()
        names = type(value).__module__, type(value).__qualname__
        return hashlib.sha256(repr([names, parts]).encode()).hexdigest()


def _code_of(value: Any) -> Any:
    is_function = callable(value) and hasattr(value, "__qualname__")
    return value if is_function or isinstance(value, ModuleType) else type(value)


def _opened(value: Any) -> tuple[list[str], list[Any]]:
    if isinstance(value, BaseModel):  # its pickle also tells which defaults were spelt out
        hidden = [each for each in (value.__pydantic_private__, value.__pydantic_extra__) if each]
        return list(fields := fields_of(value)), [*fields.values(), *hidden]
    if isinstance(value, ModuleType):
        return [value.__name__], []
    if isinstance(value, Path):  # its pickle is its parts, which are not paths themselves
        return [str(value)], []
    text, inner = opened(value)
    if _code_of(value) is value:
        return [*text, str(getattr(value, "__module__", ""))], [*inner, _keyword_defaults(value)]
    return text, inner


def _keyword_defaults(function: Any) -> Any:
    is_local = isinstance(function, FunctionType) and "<" in function.__qualname__
    return function.__kwdefaults__ if is_local else None


def fields_of(settings: BaseModel) -> dict[str, Any]:
    """Its parameters by name."""
    return {name: getattr(settings, name) for name in type(settings).model_fields}


def paths_of(settings: BaseModel) -> list[str]:
    """The names of the fields that it declares, in `paths`, to name files."""
    return sorted(getattr(type(settings), "paths", ()))


def replaced(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in which `change` has had each object, innermost first, of fields and collections."""
    if isinstance(value, BaseModel):
        fields = fields_of(value)
        new = {name: replaced(item, change) for name, item in fields.items()}
        if moved := {name: item for name, item in new.items() if item is not fields[name]}:
            value = value.model_copy(update=moved)
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        old = list(value.values() if isinstance(value, Mapping) else value)
        items = [replaced(item, change) for item in old]
        if any(item is not before for item, before in zip(items, old, strict=True)):
            if isinstance(value, Mapping):
                value = dict(zip(value, items, strict=True))
            else:
                value = getattr(value, "_make", type(value))(items)
    return change(value)


def anchored(value: _Found, folder: Path) -> _Found:
    """A copy in which each declared path that exists in `folder` is absolute."""

    def inside(path: Any) -> Any:
        if isinstance(path, str | Path) and path and (folder / path).exists():
            return type(path)(folder / path)
        return path

    def with_paths(item: Any) -> Any:
        if not isinstance(item, BaseModel) or not (names := paths_of(item)):
            return item
        return item.model_copy(update={n: replaced(getattr(item, n), inside) for n in names})

    moved: _Found = replaced(value, with_paths)
    return moved
