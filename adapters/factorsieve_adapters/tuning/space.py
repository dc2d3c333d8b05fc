"""What a search may vary, and the strategies that a choice of values gives."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field, model_validator

from factorsieve import Component, Ensemble, InputError, Settings, Strategy, located, suggest
from factorsieve.engine import Strategies

if TYPE_CHECKING:
    from optuna import Trial


class Dimension(Settings):
    """A range, of integers if both ends are integers, or a list of choices."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: tuple[Any, ...] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.choices is not None and self.low is None and self.high is None and not self.log:
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise InputError("Give either 'low' and 'high', or 'choices'.")
        if self.low >= self.high or (self.log and self.low <= 0):
            raise InputError("'low' must be below 'high', and above 0 with 'log'.")
        return self

    @property
    def labelled(self) -> dict[str, Any]:
        """The choices by label: Optuna stores plain values only, and a choice may be a table."""
        return {_label(choice): choice for choice in self.choices or ()}

    def draw(self, trial: "Trial", name: str) -> Any:
        if self.choices:
            return self.labelled[trial.suggest_categorical(name, list(self.labelled))]
        assert self.low is not None and self.high is not None  # noqa: PT018
        if isinstance(self.low, int) and isinstance(self.high, int):
            return trial.suggest_int(name, self.low, self.high, log=self.log)
        return trial.suggest_float(name, self.low, self.high, log=self.log)


def _label(choice: Any) -> str:
    if isinstance(choice, BaseModel):
        return choice.model_dump_json()
    return choice if isinstance(choice, str) else json.dumps(choice, default=repr)


class SearchSpace:
    """Dimensions by path, as in `boot.selector.lookback`. `*` for the name means every strategy.

    Every end and every choice is tried on the settings at once, so that mistakes show early.
    """

    def __init__(self, space: Mapping[str, Any], strategies: Strategies) -> None:
        if not isinstance(space, Mapping) or not space:
            raise InputError("The search space is empty. Give it paths such as 'boot.window'.")
        self.strategies = strategies
        self.dimensions: dict[str, Dimension] = {}
        for path, given in sorted(_flat(space).items()):
            with located(f"The search space at {path!r}:"):
                if isinstance(given, list | tuple):
                    given = {"choices": given}
                if not isinstance(given, Mapping):
                    raise InputError(f"Expected a range or a list of choices, not {given!r}.")
                dimension = self.dimensions[path] = Dimension(**given)
                ends = dimension.choices or (dimension.low, dimension.high)
                for value in ends:
                    self.apply({path: value})
                if not dimension.choices and float in map(type, ends):
                    self.apply({path: ends[0] + (ends[1] - ends[0]) / 3.1415})

    def draw(self, trial: "Trial") -> dict[str, Any]:
        return {path: dimension.draw(trial, path) for path, dimension in self.dimensions.items()}

    def values(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The values that a stored trial's parameters stand for."""
        return {
            path: each.labelled[parameters[path]] if each.choices else parameters[path]
            for path, each in self.dimensions.items()
        }

    def apply(self, values: Mapping[str, Any]) -> dict[str, Strategy | Ensemble]:
        """The strategies with these values in place."""
        strategies = dict(self.strategies)
        for path, value in sorted(values.items()):
            path = path.removeprefix("strategies.").removeprefix("ensembles.")
            owner = max(
                (n for n in [*strategies, "*"] if path.startswith(f"{n}.")), key=len, default=None
            )
            if owner is None:
                hint = suggest(path.partition(".")[0], strategies)
                raise InputError(f"A path starts with the target or one of its members. {hint}")
            every = [name for name, part in strategies.items() if isinstance(part, Strategy)]
            for name in every if owner == "*" else [owner]:
                keys = path.removeprefix(f"{owner}.").split(".")
                strategies[name] = _replaced(strategies[name], keys, value)
        return strategies

    def describe(self) -> dict[str, Any]:
        return {path: each.model_dump(mode="json") for path, each in self.dimensions.items()}


def _flat(space: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted dotted key as nested tables."""
    flat: dict[str, Any] = {}
    for key, value in space.items():
        if (
            isinstance(value, Mapping)
            and value
            and not value.keys() & Dimension.model_fields.keys()
        ):
            flat |= {f"{key}.{path}": inner for path, inner in _flat(value).items()}
        else:
            flat[key] = value
    return flat


def _replaced(settings: Any, keys: list[str], value: Any) -> Any:
    if not isinstance(settings, Settings):
        raise InputError(f"There is no {keys[0]!r} to set, as its parent is {settings!r}.")
    if keys == ["use"] and isinstance(settings, Component):
        return value
    values = {name: getattr(settings, name) for name in settings.model_fields_set}
    if len(keys) > 1 and keys[0] in type(settings).model_fields:
        value = _replaced(getattr(settings, keys[0]), keys[1:], value)
    return type(settings)(**values | {keys[0]: value})
