"""The base class of every plugin component."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import (
    ModelWrapValidatorHandler,
    model_serializer,
    model_validator,
)
from pydantic_core import to_jsonable_python

from factorsieve.contracts.description import describe_object
from factorsieve.contracts.parameters import Contents, fields_of, paths_of
from factorsieve.contracts.registry import installed
from factorsieve.data.panel import Panel
from factorsieve.errors import InputError
from factorsieve.settings import Settings


class Component(Settings):
    """A method with its parameters. Fitted state lives in what its methods return.

    A field typed as one of the kinds also accepts a registered name, or a mapping with
    the name under `use`.
    """

    kind: ClassVar[str]
    operational: ClassVar[frozenset[str]] = frozenset()
    """Fields, such as a device, that say how to compute and so must not change the random draws."""
    paths: ClassVar[frozenset[str]] = frozenset()
    """Fields that may name a file or folder, which an experiment file gives relative to itself."""

    def check(self, panel: Panel) -> None:
        """Raise `InputError` if this cannot run. Called before any work, with the first past."""

    def external_state(self) -> object:
        """What it reads besides its arguments, for cache keys. By default, the files in `paths`."""
        return declared_files(self)

    @property
    def uses_gpu(self) -> bool:
        """Whether its work goes to workers with a GPU. By default, if its `device` may be one."""
        return getattr(self, "device", "cpu") != "cpu"

    @property
    def label(self) -> str:
        """The kind and name, and those of the first component within it, for messages."""
        names = (f"{p.kind} {installed().name_of(type(p))!r}" for p in components_in(self))
        return " with the ".join(list(names)[:2])

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Let a subclass set a contract's property plainly, as in `min_periods = 12`."""
        if hidden := [name for name in cls.model_fields if name in cls.__class_vars__]:
            raise InputError(
                f"{cls.__name__}.{hidden[0]} belongs to the contract and cannot be a parameter. "
                f"Write `{hidden[0]} = ...` with no annotation, or rename the parameter."
            )
        cls.__class_vars__.update(n for n, v in vars(cls).items() if isinstance(v, property))

    def statistical_settings(self) -> str:
        """The class and every parameter that bears on the answer, as stable text."""
        values = {
            name: _plain(_statistical(value))
            for name, value in fields_of(self).items()
            if name not in self.operational
        }
        return json.dumps([self.kind, type(self).__name__, values], sort_keys=True)

    @model_serializer
    def _with_name(self) -> dict[str, Any]:
        # By default pydantic dumps only the fields of the declared type, which has none.
        return {"use": installed().name_of(type(self)), **_plain(fields_of(self))}

    @model_validator(mode="wrap")
    @classmethod
    def _from_name(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if Component not in cls.__bases__ or isinstance(value, cls):
            return handler(value)
        if isinstance(value, type):
            raise InputError(f"Give an instance, {value.__name__}(), and not the class.")
        parameters = dict(value) if isinstance(value, Mapping) else {"use": value}
        name = parameters.pop("use", None)
        if not isinstance(name, str):
            raise InputError(
                f"Expected a {cls.kind}, its name, or a table with its name under 'use'; "
                f"got {value!r}."
            )
        return handler(installed().resolve(cls.kind, name)(**parameters))


def components_in(value: object) -> list[Component]:
    """Every component in a strategy or a parameter, however deeply nested, outermost first."""
    return Contents(value).of_type(Component)


def declared_files(settings: Settings) -> list[object]:
    """The state of the files that the fields in its `paths` name."""
    values = Contents([getattr(settings, name) for name in paths_of(settings)]).objects
    return [files_state(Path(path)) for path in values if isinstance(path, str | Path) and path]


def files_state(path: Path) -> list[tuple[str, int, int]]:
    """The name, size and time of a file, or of each file in a folder."""
    files = sorted(file for file in (path, *path.rglob("*")) if file.is_file())
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _statistical(value: object) -> object:
    if isinstance(value, Component):
        return value.statistical_settings()
    if isinstance(value, Mapping):
        return {key: _statistical(item) for key, item in value.items()}
    return list(map(_statistical, value)) if isinstance(value, list | tuple) else value


def _plain(value: object) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterator):
        raise InputError(f"{value!r} can be read only once, so it cannot be a parameter.")
    return to_jsonable_python(value, fallback=describe_object)
