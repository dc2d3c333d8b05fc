"""Frozen, checked parameters."""

import inspect
import reprlib
import sys
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, PydanticUserError, ValidationError
from pydantic.fields import FieldInfo

from factorsieve.errors import InputError, suggest

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)

MOST_COUNT = 1_000_000
"""The limit on a count, which is a whole number that has a least value, unless it has its own."""
_PYDANTIC_NAMES = {*dir(BaseModel), "model_post_init"} - {"__doc__"}
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 200


class _SettingsClass(ModelMetaclass):
    """Shows the parameters in signatures and help, and words an author's mistakes."""

    def __new__(mcs, name: str, bases: Any, namespace: dict[str, Any], **options: Any) -> Any:
        code = getattr(namespace.get("__init__"), "__code__", None)
        if code and "__init__" not in code.co_names:
            raise InputError(
                f"{name} cannot have an __init__ of its own. Declare each parameter in the class "
                "body, as in `window: int = 60`, and it becomes a keyword argument."
            )
        try:
            cls: Any = super().__new__(mcs, name, bases, namespace, **options)
        except PydanticUserError as error:
            marks = [
                key
                for key in namespace
                if f"`{key} =" in error.message or f"'{key}'" in error.message
            ]
            if not marks or not str(error.code).startswith("model-field-"):
                raise
            raise InputError(_unannotated(name, marks[0], namespace[marks[0]])) from None
        if not cls.__pydantic_fields_complete__:  # pydantic looked for names in this frame
            cls.model_rebuild(raise_errors=False, _types_namespace=sys._getframe(1).f_locals)
        if cls.model_fields:
            cls.__doc__ = f"{inspect.cleandoc(cls.__doc__ or name)}\n\n{_described(cls)}"
        return cls

    @property
    def __signature__(cls: Any) -> inspect.Signature:
        return inspect.Signature([_parameter(*item) for item in cls.model_fields.items()])

    @__signature__.setter
    def __signature__(cls, signature: object) -> None:
        """Pydantic's own would show `**values`."""

    def __dir__(cls: Any) -> list[str]:
        names = set(super().__dir__()) - _PYDANTIC_NAMES
        return [name for name in names if not name.startswith("_")]


class Settings(BaseModel, metaclass=_SettingsClass):
    """Immutable parameters. A wrong or unknown one raises `InputError`.

    TOML has no null, so `"none"` stands for None wherever a field allows it. A count, such as a
    `PositiveInt`, is at most a million unless its `Field` has an `le` of its own.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
        protected_namespaces=(),
    )

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        for name, value in values.items():
            if name not in fields:
                raise InputError(
                    f"{type(self).__name__} has no parameter {name!r}. {suggest(name, fields)}"
                )
            optional = type(None) in get_args(fields[name].annotation)
            if optional and isinstance(value, str) and value == "none":
                values[name] = None
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        except PydanticUserError as error:
            raise InputError(
                f"{type(self).__name__} has a parameter whose type cannot be checked; annotate it "
                f"with `typing.Any`. {error.message.partition('. ')[0]}."
            ) from None
        for name in values:
            _check_count(name, fields[name], getattr(self, name))

    if not TYPE_CHECKING:  # type checkers would take every name for an attribute

        def __setattr__(self, name, value):
            if not name.startswith("_"):
                raise InputError(
                    f"{type(self).__name__} is frozen, so {name!r} cannot be set. Give a parameter "
                    "when you make it, and declare it in the class body, as in `window: int = 60`. "
                    "Keep what is fitted in the object that `train` or `fit` returns."
                )
            super().__setattr__(name, value)

    def __dir__(self) -> Iterable[str]:
        return [*dir(type(self)), *type(self).model_fields, "model_copy", "model_dump"]


def _check_count(name: str, field: FieldInfo, value: object) -> None:
    for each in value if isinstance(value, tuple | list) else [value]:
        is_huge = isinstance(each, int) and each > MOST_COUNT
        if is_huge and name not in _SEEDS and _is_open_count(field.annotation, field.metadata):
            raise InputError(f"{name}: The limit is {MOST_COUNT:,}, not {_short.repr(each)}.")


def _is_open_count(annotation: Any, limits: Iterable[Any] = ()) -> bool:
    limits = [each for limit in limits for each in getattr(limit, "metadata", [limit])]
    if get_origin(annotation) is Annotated:
        return _is_open_count(annotation.__origin__, [*limits, *annotation.__metadata__])
    if annotation is not int:
        return any(_is_open_count(each, limits) for each in get_args(annotation))
    sides = {
        s[0] for x in limits for s in ("gt", "ge", "lt", "le") if getattr(x, s, None) is not None
    }
    return sides == {"g"}


def _unannotated(owner: str, name: str, value: object) -> str:
    is_plain = type(value) in (bool, int, float, str, tuple, list, dict)
    kind, shown = (type(value).__name__, _short.repr(value)) if is_plain else ("Any", "...")
    return (
        f"{owner}.{name} needs a type. Write `{name}: {kind} = {shown}` for a parameter, or "
        f"`{name}: ClassVar[{kind}] = {shown}` for a constant."
    )


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    default = inspect.Parameter.empty if field.is_required() else field.default
    default = ... if field.default_factory else default
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)


def _described(cls: type[BaseModel]) -> str:
    lines = (
        " ".join(f"{name}: {field.description or ''}".split()).rstrip(":")
        for name, field in cls.model_fields.items()
    )
    indents = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
    return "\n".join(["Parameters:", *(textwrap.fill(line, 92, **indents) for line in lines)])  # type: ignore[arg-type]


def explain(error: ValidationError) -> str:
    """Pydantic's findings as one plain message that names each key."""
    found: dict[str, list[str]] = {}
    for problem in error.errors():
        if problem["type"] == "default_factory_not_called":
            continue
        # The other parts of a location are the branches of a union.
        path = [str(p) for p in problem["loc"] if "[" not in str(p) and p not in _BRANCHES]
        if problem["type"] == "value_error":
            message = str(problem["ctx"]["error"])
        elif problem["type"] == "missing":
            message = "This is required."
        else:
            message = f"{problem['msg']}, not {_short.repr(problem['input'])}."
        found.setdefault(".".join(path), []).append(message)
    return " ".join(
        f"{path}: " * bool(path) + " Or: ".join(dict.fromkeys(messages))
        for path, messages in found.items()
    )


_BRANCHES = {"str", "int", "float", "bool", "date", "constrained-int", "constrained-float"}
_SEEDS = {"seed", "random_state"}
