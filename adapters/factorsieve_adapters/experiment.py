"""Experiment files: the arguments of `read_panel` and `backtest`, in TOML."""

import inspect
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from factorsieve import Ensemble, InputError, Panel, Result, Strategy, backtest, recommended
from factorsieve.errors import suggest
from factorsieve.planning import Backtest
from factorsieve_adapters.reading import read_panel

_TABLES = ("data", "backtest", "strategies", "ensembles")
_Part = TypeVar("_Part", Strategy, Ensemble)


@dataclass(frozen=True)
class Experiment:
    """An experiment whose settings have been checked, and whose data is yet to be read."""

    data: dict[str, Any]
    backtest: dict[str, Any]
    strategies: dict[str, Strategy | Ensemble]

    def read_panel(self) -> Panel:
        """Its data."""
        return read_panel(**self.data)

    def run(self, **options: Any) -> Result:
        """Read the data and run. `options` are further arguments of `backtest`."""
        result = backtest(self.read_panel(), self.strategies, **self.backtest | options)
        return replace(result, settings={"data": self.data} | result.settings)


def read_experiment(path: str | PathLike[str], overrides: Iterable[str] = ()) -> Experiment:
    """Read an experiment file, with any overrides such as `"backtest.seed=1"`.

    Paths in it are relative to it, and `module:Class` finds modules that lie beside it.
    """
    path = Path(path)
    with _at(f"{path}:"):
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"It cannot be read: {error.strerror}.") from None
        except ValueError as error:
            raise InputError(f"It is not valid TOML: {error}.") from None
        for override in overrides:
            _override(document, override)
        folder = path.absolute().parent
        sys.path += [each for each in (str(folder), str(Path.cwd())) if each not in sys.path]
        return _experiment(document, folder)


def _experiment(document: dict[str, Any], folder: Path) -> Experiment:
    _only(document, _TABLES, "table")
    data, settings, strategy_tables, ensemble_tables = (_table(document, key) for key in _TABLES)
    with _at("[data]"):
        _only(data, inspect.signature(read_panel).parameters, "key")
        if "path" not in data:
            raise InputError("needs 'path', the file that holds the returns.")
        if "kind" not in data:
            raise InputError(
                "needs 'kind': 'returns' if earned in the period that ends on the row's date, "
                "'forward_returns' if in the one after, or 'prices'."
            )
        data = _with_paths(data, folder)
    with _at("[backtest]"):
        Backtest(**settings)
    strategies = _parts(Strategy, "strategies", strategy_tables, folder) or recommended()
    ensembles = _parts(Ensemble, "ensembles", ensemble_tables, folder)
    if twins := sorted(strategy_tables.keys() & ensembles.keys()):
        raise InputError(f"{twins[0]!r} names both a strategy and an ensemble. Rename one.")
    return Experiment(data, settings, {**strategies, **ensembles})


def _parts(cls: type[_Part], key: str, tables: dict[str, Any], folder: Path) -> dict[str, _Part]:
    parts = {}
    for name in tables:
        with _at(f"[{key}.{name}]"):
            part = cls(**_table(tables, name))
            moved = {
                component.kind: component.model_copy(update={field: str(folder / value)})
                for component in part.components
                for field in component.paths
                if (value := getattr(component, field)) and (folder / value).exists()
            }
            parts[name] = part.model_copy(update=moved)
    return parts


def _with_paths(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    def anchored(value: Any) -> Any:
        if isinstance(value, dict) and "path" in value:
            return value | {"path": anchored(value["path"])}
        return str(folder / Path(value).expanduser()) if isinstance(value, str) else value

    files = ("path", "risk_free", "benchmark", "factors")
    return {key: anchored(value) if key in files else value for key, value in data.items()}


def _override(document: dict[str, Any], override: str) -> None:
    """Set `a.b.c=value`. A value that is not TOML, such as 2010-02 or a bare name, is text."""
    key, equals, text = override.partition("=")
    try:
        nested = tomllib.loads(f"{key} = 0")
    except ValueError:
        equals = ""
    if not equals:
        raise InputError(f"--set {override!r} must look like backtest.seed=1.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        value = text.strip()
    table = document
    while isinstance(inner := nested[name := next(iter(nested))], dict):
        if not isinstance(table.setdefault(name, {}), dict):
            table[name] = {"use": table[name]}
        table, nested = table[name], inner
    table[name] = value


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := parent.get(key, {}), dict):
        raise InputError(f"{key!r} must be a table of settings, not {table!r}.")
    return table


def _only(table: Mapping[str, Any], known: Iterable[str], what: str) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"has the unknown {what} {key!r}. {suggest(key, known)}")


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place} {error}") from None
