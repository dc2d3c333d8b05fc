"""Frozen, checked parameters."""

from typing import Any, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
)

from factorsieve.errors import InputError, suggest


class Settings(BaseModel):
    """Immutable parameters. A wrong or unknown one raises `InputError`.

    TOML has no null, so `"none"` stands for None wherever a field allows it.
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
            message = f"{problem['msg']}, not {problem['input']!r}."
        found.setdefault(".".join(path), []).append(message)
    return " ".join(
        f"{path}: " * bool(path) + " Or: ".join(dict.fromkeys(messages))
        for path, messages in found.items()
    )


_BRANCHES = {"str", "int", "float", "bool", "date", "constrained-int", "constrained-float"}
