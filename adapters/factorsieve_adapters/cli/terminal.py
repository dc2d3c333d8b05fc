"""What the command line prints."""

import inspect
import math
from collections.abc import Mapping

import pandas as pd
from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.status import Status
from rich.table import Table

from factorsieve import InputError, League, Result
from factorsieve.contracts import KINDS, Entry, Registry, installed

_Columns = Mapping[str, tuple[str, str]]
_MOST_REPAIRS = 30
_METRICS = {
    "annual_return": ("return", "{:.1%}"),
    "volatility": ("volatility", "{:.1%}"),
    "sharpe": ("Sharpe", "{:.2f}"),
    "sortino": ("Sortino", "{:.2f}"),
    "max_drawdown": ("drawdown", "{:.1%}"),
    "turnover": ("turnover", "{:.2f}"),
}
_ACTIVE = {"information_ratio": ("info ratio", "{:.2f}")}
_CONTROLS = {
    "sharpe": _METRICS["sharpe"],
    "random_sharpe": ("random", "{:.2f}"),
    "p_value": ("p", "{:.3f}"),
    "all_sharpe": ("all factors", "{:.2f}"),
    "all_p_value": ("p", "{:.3f}"),
    "volatility_sharpe": ("by volatility", "{:.2f}"),
    "volatility_p_value": ("p", "{:.3f}"),
}
_LEAGUE = {
    "gain": ("gain", "{:.2%}"),
    "p_value": ("p", "{:.3f}"),
    "interval": ("interval", "{:.0%}"),
    "coverage": ("covers", "{:.1%}"),
    "center_r_squared": ("centre R²", "{:.2%}"),
    "center_p_value": ("p", "{:.3f}"),
    "seconds": ("seconds", "{:.1f}"),
}
_R_SQUARED = {"total": ("total", "{:.1%}"), "predictive": ("predictive", "{:.2%}")}


def console() -> Console:
    """Standard output, on which users' names stay text and are never read as markup."""
    output = Console(markup=False, highlight=False, emoji=False)
    if not output.is_terminal:
        output.width = 200
    return output


def say(text: str) -> None:
    """Print text as it is."""
    console().print(text, soft_wrap=True)


def working(text: str, shown: bool = True) -> Status:
    """A spinner for the length of a `with` block."""
    return Console(stderr=True, quiet=not shown).status(text, refresh_per_second=4)


def print_summary(result: Result) -> None:
    """The main metrics, any controls and R², and a count of each sort of repair."""
    dates, settings = result.returns.index, result.settings["backtest"]
    model = settings.get("costs")
    cost = f"{model['use']} costs" if model else f"{settings['cost_bps']:g} bp"
    output = console()
    output.print(f"{dates[0]:%F} to {dates[-1]:%F}, annualised, net of {cost}")
    added = {name: (name, "{:.3g}") for name in installed().metrics}
    active = _ACTIVE if "information_ratio" in (summary := result.summary()) else {}
    output.print(_by_strategy(summary, _METRICS | active | added))
    if len(result.control_returns):
        comparison = result.controls()
        draws = comparison["draws"].iloc[0]
        output.print(f"Controls: net Sharpe ratios; random is the median of {draws} rankings")
        output.print(_by_strategy(comparison, _CONTROLS))
    elif result.settings["backtest"]["controls"]:
        output.print("There are no controls: no strategy selects among factors.")
    if len(result.squares):
        output.print("Out-of-sample R²")
        output.print(_by_strategy(result.r_squared(), _R_SQUARED))
    elif result.settings["backtest"]["explain"]:
        output.print("There is no R²: no generator's loadings met a later return.")
    for caution in result.cautions():
        output.print(caution, soft_wrap=True)
    if len(dates) < 24:
        output.print(f"{len(dates)} periods are too few for these figures to mean much.")
    if len(result.repairs):
        output.print("Repairs and fallbacks, listed by date and strategy in run.json:")
    counts = result.repairs.groupby("message")["times"].sum()
    for message, times in counts.nlargest(_MOST_REPAIRS).sort_index().items():
        output.print(f"{times:>9,}  {message}")
    if len(counts) > _MOST_REPAIRS:
        output.print(f"{'':9}  and {len(counts) - _MOST_REPAIRS:,} other sorts")


def print_league(league: League) -> None:
    """A table of forecasters for each set of factors."""
    output = console()
    for factors, table in league.table.groupby("factors", sort=False):
        output.print(f"On the factors of {factors}, at {table['dates'].max():,} dates")
        marked = table.rename(
            index={name: f"{name} *" for name in table.index[table["among_best"]]}
        )
        output.print(_by_strategy(marked, _LEAGUE, "forecaster"))
    output.print("Gain: the pinball loss saved against scaled. * It cannot be told from the best.")
    output.print("Centre R²: against the long-run mean; its p is for any skill at all.")
    for message, times in league.repairs.groupby("message")["times"].sum().items():
        output.print(f"{times:>9,}  {message}")


def _by_strategy(values: pd.DataFrame, columns: _Columns, first: str = "strategy") -> Table:
    table = Table(first, box=box.SIMPLE_HEAD, pad_edge=False)
    for title, _ in columns.values():
        table.add_column(title, justify="right")
    for name, row in values.iterrows():
        cells = ["n/a" if math.isnan(row[k]) else f.format(row[k]) for k, (_, f) in columns.items()]
        table.add_row(str(name), *cells)
    return table


def print_plugins(registry: Registry) -> None:
    """Every registered name by kind, and each plugin that failed to load."""
    table = Table("kind", "name", "package", "", box=box.SIMPLE_HEAD, pad_edge=False)
    for entry in sorted(registry.entries, key=lambda entry: KINDS.index(entry.kind)):
        table.add_row(entry.kind, entry.name, entry.package, _headline(registry, entry))
    for entry in registry.sources:
        table.add_row(entry.kind, entry.name, entry.package, "Data, in place of a path.")
    for name in registry.metrics:
        table.add_row("metric", name, "", "A column of every summary.")
    output = console()
    output.print(table)
    for name, error in registry.failures.items():
        output.print(f"The plugin {name} failed to load: {error}")


def print_plugin(entry: Entry) -> None:
    """One component's description, source and parameters."""
    cls, output = entry.load(), console()
    assert issubclass(cls, BaseModel)
    source = f"{cls.__module__}:{cls.__qualname__}"
    output.print(f"{entry.kind}/{entry.name}: {source}, from {entry.package} {entry.version}\n")
    output.print((inspect.getdoc(cls) or "").partition("\n\nParameters:")[0])
    table = Table("parameter", "default", "", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, field in cls.model_fields.items():
        default = (
            "required" if field.is_required() else field.get_default(call_default_factory=True)
        )
        table.add_row(name, str(default), " ".join((field.description or "").split()))
    output.print(table if cls.model_fields else "It has no parameters.")


def _headline(registry: Registry, entry: Entry) -> str:
    try:
        registry.find(entry.name, entry.kind)
        if isinstance(entry.target, str):
            return entry.target  # importing it could be slow, which is why it is a string
        return (inspect.getdoc(entry.load()) or "").partition("\n")[0]
    except InputError as error:
        return f"Unusable: {error}"
