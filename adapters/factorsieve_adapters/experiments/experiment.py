"""Experiment files: the arguments of `read_panel` and `backtest`, in TOML."""

import inspect
import os
import sys
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from factorsieve import (
    Decision,
    Ensemble,
    InputError,
    League,
    Panel,
    Result,
    Strategy,
    backtest,
    capacity,
    decide,
    located,
    recommended,
    score,
    suggest,
)
from factorsieve.checks import Audit
from factorsieve.contracts import anchored, replaced
from factorsieve.engine import Backtest
from factorsieve.orders import trades_from
from factorsieve_adapters.experiments.grids import expand, is_grid
from factorsieve_adapters.reading import (
    FILES,
    GivenHoldings,
    audit_from_files,
    read_holdings,
    read_panel,
    read_weights,
)
from factorsieve_adapters.scratch import scratch_folder
from factorsieve_adapters.tuning.findings import Tuning
from factorsieve_adapters.tuning.search import tune
from factorsieve_adapters.tuning.search_audit import audit_tuning
from factorsieve_adapters.tuning.stages import Search

_TABLES = ("data", "backtest", "strategies", "ensembles", "tune")
_DEEPEST, _MOST_STRATEGIES = 32, 10_000
_TOO_DEEP = f"Its tables or lists are nested more than {_DEEPEST} deep."


@dataclass(frozen=True)
class Experiment:
    """An experiment whose settings have been checked, and whose data is yet to be read."""

    data: dict[str, Any]
    backtest: dict[str, Any]
    strategies: dict[str, Strategy | Ensemble]
    search: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = None
    """Where its file lies. Its paths have been joined to that."""

    def read_panel(self) -> Panel:
        """Its data."""
        return read_panel(**self.data)

    def run(self, holdings: "GivenHoldings | None" = None, **options: Any) -> Result:
        """Read the data and run. `options` are further arguments of `backtest`.

        With `holdings`, as weights, `Result.orders` has each strategy's trades from them.
        """
        weights = None if holdings is None else read_weights(holdings)
        panel, options = self.read_panel(), self.backtest | options
        with ExitStack() as stack:
            if weights is not None and not options.get("cache"):  # so that nothing is fitted twice
                options["cache"] = stack.enter_context(scratch_folder())
            result = backtest(panel, self.strategies, **options)
            if weights is not None:
                options.pop("observers", None)
                result = replace(
                    result, orders=trades_from(weights, panel, self.strategies, **options)
                )
        return replace(result, settings=self._as_typed(result.settings))

    def score(self, **options: Any) -> League:
        """Rank its forecasters. `options` are further arguments of `score`."""
        league = score(self.read_panel(), self.strategies, **self.backtest | options)
        return replace(league, settings=self._as_typed(league.settings))

    def decide(
        self, strategy: str | None = None, holdings: "GivenHoldings | None" = None, **options: Any
    ) -> Decision:
        """Today's orders, from holdings in shares or weights, such as a CSV file of them.

        `options` are further arguments of `decide`, such as `cash`.
        """
        if holdings is not None:
            amounts, unit = read_holdings(holdings)
            options["shares" if unit == "shares" else "weights"] = amounts
        panel, options = self.read_panel(), self.backtest | options
        return decide(panel, self.strategies, strategy=strategy, source=self.data, **options)

    def capacity(self, **options: Any) -> pd.DataFrame:
        """Run it at several sizes. `options` are further arguments of `capacity`."""
        return capacity(self.read_panel(), self.strategies, **self.backtest | options)

    def audit(self, cuts: int = 3) -> Audit:
        """Test that no decision changes when later rows of its files do.

        If its `[tune]` table walks forward, no choice of that search may change either.
        """
        outcome = audit_from_files(self.data, self.strategies, cuts=cuts, **self.backtest)
        if not (outcome and self.search and Search(**self.search).walks_forward):
            return outcome
        options = self.search | self.backtest
        tuning = audit_tuning(self.read_panel(), self.strategies, cuts=cuts, **options)
        return replace(tuning, unvaried=outcome.unvaried | tuning.unvaried)

    def tune(self, **options: Any) -> Tuning:
        """Run the search of its `[tune]` table. `options` are further arguments of `tune`."""
        if not self.search:
            raise InputError("The experiment has no [tune] table, with 'until' and a 'space'.")
        found = tune(self.read_panel(), self.strategies, **self.search | self.backtest | options)
        settings = self._as_typed(found.result.settings)
        return replace(found, result=replace(found.result, settings=settings))

    def _as_typed(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A result's settings and the data's, with paths as in the file. Results are sent round."""
        starts = {f"{self.folder}{os.sep}": "", f"{Path.home()}{os.sep}": f"~{os.sep}"}

        def shortened(value: Any) -> Any:
            for start, short in starts.items() if self.folder and isinstance(value, str) else ():
                if value.startswith(start):
                    return short + value.removeprefix(start)
            return value

        return dict(replaced({"data": self.data} | settings, shortened))

    def to_toml(self) -> str:
        """An experiment file that runs the same, with the defaults written out."""
        document = {"data": self.data, "backtest": self.backtest, "strategies": {}, "ensembles": {}}
        for name, part in self.strategies.items():
            table = "ensembles" if isinstance(part, Ensemble) else "strategies"
            values = document[table][name] = part.model_dump(mode="json")
            if isinstance(part, Strategy):
                # Their defaults depend on the data, so writing them out would change the run.
                if "generator" not in part.model_fields_set:
                    del values["generator"]
                if "covariance" not in part.allocator.model_fields_set:
                    values["allocator"].pop("covariance", None)
        return tomli_w.dumps(_without_nulls({key: each for key, each in document.items() if each}))


def read_experiment(path: str | PathLike[str], overrides: Iterable[str] = ()) -> Experiment:
    """Read an experiment file, with any overrides such as `"backtest.seed=1"`.

    Paths in it are relative to it, and `module:Class` finds modules that lie beside it.
    """
    path = Path(path)
    with located(f"{path}:"):
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"It cannot be read: {error.strerror}.") from None
        except ValueError as error:
            raise InputError(f"It is not valid TOML: {error}.") from None
        except RecursionError:
            raise InputError(_TOO_DEEP) from None
        find_modules_in(folder := path.absolute().parent, Path.cwd())
        return _experiment(overridden(document, overrides), folder)


def find_modules_in(*folders: Path) -> None:
    """Let `module:Class` import from these folders, after everything that is installed."""
    sys.path += [folder for folder in dict.fromkeys(map(str, folders)) if folder not in sys.path]


def overridden(document: dict[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    """The document, changed in place by each `a.b.c=value`."""
    try:
        for override in overrides:
            _override(document, override)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    level: list[Any] = [document]
    for _ in range(_DEEPEST):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise InputError(_TOO_DEEP)
    return document


def _experiment(document: dict[str, Any], folder: Path) -> Experiment:
    _only(document, _TABLES, "table")
    data, settings, strategy_tables, ensemble_tables, search = (
        _table(document, k) for k in _TABLES
    )
    with located("[data]"):
        _only(data, inspect.signature(read_panel).parameters, "key")
        if "path" not in data:
            raise InputError("needs 'path', the file that holds the returns.")
        if "kind" not in data:
            raise InputError(
                "needs 'kind': 'returns' if earned in the period that ends on the row's date, "
                "'forward_returns' if in the one after, or 'prices'."
            )
        data = _with_paths(data, folder)
    with located("[backtest]"):
        # A grid over a setting that a strategy can have goes to every strategy.
        grids = {k: v for k, v in settings.items() if is_grid(v) and k in Strategy.model_fields}
        settings = {key: value for key, value in settings.items() if key not in grids}
        costs = Backtest(**settings).costs
        if costs and (moved := anchored(costs, folder)) is not costs:
            settings["costs"] = moved.model_dump(mode="json")
    with located("[tune]"):
        if search:
            Search(**search)
    if twins := sorted(strategy_tables.keys() & ensemble_tables.keys()):
        raise InputError(f"{twins[0]!r} names both a strategy and an ensemble. Rename one.")
    tables: dict[str, tuple[Any, Any]] = {
        name: (Strategy, table) for name, table in strategy_tables.items()
    } or {
        name: (type(part), {key: getattr(part, key) for key in part.model_fields_set})
        for name, part in recommended().items()
    }
    tables |= {name: (Ensemble, table) for name, table in ensemble_tables.items()}
    return Experiment(data, settings, _parts(tables, grids, folder), search, folder)


def _parts(
    tables: Mapping[str, tuple[Any, Any]], grids: dict[str, Any], folder: Path
) -> dict[str, Strategy | Ensemble]:
    """Each table's variants. An ensemble that names a table with a grid has all its variants."""
    parts: dict[str, Strategy | Ensemble] = {}
    variants = {}
    for name, (cls, table) in tables.items():
        with located(f"[{'strategies' if cls is Strategy else 'ensembles'}.{name}]"):
            if not isinstance(table, dict):
                raise InputError(f"must be a table of settings, not {table!r}.")
            variants[name] = expand(name, _with_grids(table, grids) if cls is Strategy else table)
            if len(parts) + len(variants[name]) > _MOST_STRATEGIES:
                raise InputError(f"takes the experiment past {_MOST_STRATEGIES:,} strategies.")
            parts |= {each: anchored(cls(**t), folder) for each, t in variants[name].items()}
    for name, part in parts.items():
        if isinstance(part, Ensemble):
            members = [each for member in part.members for each in variants.get(member, [member])]
            parts[name] = part.model_copy(update={"members": tuple(dict.fromkeys(members))})
    return parts


def _with_grids(table: dict[str, Any], grids: dict[str, Any]) -> dict[str, Any]:
    """The strategy's table with the backtest's grids. With no generator it has nothing to refit."""
    if "refit_every" in grids and not any(
        Strategy(**t).generator for t in expand("", table).values()
    ):
        grids = {key: grid for key, grid in grids.items() if key != "refit_every"}
    return grids | table


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return "none" if value is None else value


def _with_paths(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    def inside(value: Any) -> Any:
        if isinstance(value, dict) and "path" in value:
            return value | {"path": inside(value["path"])}
        return str(folder / Path(value).expanduser()) if isinstance(value, str) else value

    return {
        key: inside(value) if key in FILES else value
        for key, value in data.items()
        if key not in FILES or value != "none"
    }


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
