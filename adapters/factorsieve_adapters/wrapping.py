"""Holds another library's estimator as a parameter of a component."""

import copy
import inspect
import json
import pickle
from collections.abc import Mapping
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from factorsieve import InputError, Settings
from factorsieve.contracts import describe_object


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{module} cannot be imported ({error}). In a clone of factorsieve, run: "
            f"pip install '.[{extra}]'"
        ) from None


class Snapshot:
    """An object as it was when given. Its repr, which seeds a component, is by content."""

    def __init__(self, value: object) -> None:
        try:
            self._value = pickle.loads(pickle.dumps(value))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"It cannot be pickled ({error}). Define its functions and classes at the top "
                "level of a module."
            ) from None
        self._text = describe_object(value)

    def restore(self) -> Any:
        """A new copy of the object."""
        return copy.deepcopy(self._value)

    def __repr__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)


describe_object.register(Snapshot, repr)


class Wrapper(Settings):
    """Holds another library's estimator, as an object or as an import string with arguments."""

    estimator: Any
    arguments: dict[str, JsonValue] = Field(default={})
    """Keyword arguments for an import string. A table with `use` in them is built likewise."""

    @field_validator("estimator")
    @classmethod
    def _held(cls, value: Any) -> str | Snapshot:
        if isinstance(value, type):
            return f"{value.__module__}:{value.__qualname__}"
        if isinstance(value, str | Snapshot):
            return value
        if hasattr(value, "__sklearn_clone__"):
            value = value.__sklearn_clone__()
        return Snapshot(value)

    @field_validator("arguments")
    @classmethod
    def _in_order(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        return dict(json.loads(json.dumps(value, sort_keys=True)))

    @model_validator(mode="after")
    def _arguments_have_a_use(self) -> Self:
        if self.arguments and isinstance(self.estimator, Snapshot):
            raise InputError("'arguments' go with an import string. Set them on the object.")
        return self

    def build(self, **defaults: Any) -> Any:
        """A new estimator. An import string also gets those of `defaults` that it takes."""
        if isinstance(self.estimator, Snapshot):
            return self.estimator.restore()
        return _construct(self.estimator, self.arguments, defaults)


def _construct(name: str, arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> Any:
    def built(value: Any) -> Any:
        if isinstance(value, list):
            return [built(item) for item in value]
        if not isinstance(value, dict):
            return value
        rest = {key: item for key, item in value.items() if key != "use"}
        if "use" in value:
            return _construct(value["use"], rest, {})
        return {key: built(item) for key, item in rest.items()}

    given = {key: built(value) for key, value in arguments.items()}
    try:
        factory = resolve_name(name)
        taken = inspect.signature(factory).parameters
        return factory(**{key: defaults[key] for key in defaults if key in taken} | given)
    except (ImportError, AttributeError, TypeError, ValueError, AssertionError) as error:
        raise InputError(f"{name!r} cannot be built: {type(error).__name__}: {error}") from None
