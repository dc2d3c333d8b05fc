"""Where return and risk came from."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from factorsieve import Result
from factorsieve.results import Source, contributions
from factorsieve_adapters.report.figures.of_holdings import attribution_of
from factorsieve_adapters.report.layout import Rows, Section, Table
from factorsieve_adapters.report.subject import Subject

_COLUMNS = {"return": ("return", "+.2%"), "risk": ("risk", ".2%")}
_SOURCES: tuple[Source, ...] = ("factor", "sector")
_MOST_PARTS = 12


def sections(subject: Subject) -> Iterator[Section]:
    """For each strategy: by leg and kind of cost, and by any factors and sectors."""
    known = set(subject.result.attributions["by"].unique())
    sources = [by for by in _SOURCES if by in known]
    yield Section(
        "Where return and risk came from",
        "Each table splits the yearly net return and the volatility, and its parts add up to the "
        "whole. A part's risk is negative if it hedged the rest. Positions count with their return "
        "over the risk-free rate, and in the sector that they had at the time. “Specific” is what "
        "the strategy's own factors leave. Latent factors change at each refit, so one name is not "
        "one portfolio throughout.",
        subject.folds(partial(_rows, subject.result, sources)),
    )


def _rows(result: Result, sources: list[Source], name: str) -> Rows:
    legs = result.attribution(name, "leg")
    others, tables = legs.columns.difference(["long", "short"]), []
    for by in sources:
        parts = result.attribution(name, by)
        if len(parts.columns.difference([*others, "specific", "unclassified"])):
            tables.append(_table(result, by, parts, others))
    if legs.empty:
        return []
    return [[_table(result, "leg", legs, others), attribution_of(name, "leg", legs)], tables]


def _table(result: Result, by: str, parts: pd.DataFrame, last: pd.Index) -> Table:
    """The largest parts, the rest in one row, then cash and costs, and the whole."""
    table = contributions(parts, result.periods_per_year)
    is_last = table.index.isin([*last, "specific", "unclassified"])
    own = table[~is_last]
    own = own.iloc[(-own.abs().sum(axis=1).to_numpy()).argsort(kind="stable")]
    if len(own) > _MOST_PARTS + 1:
        rest = own[_MOST_PARTS:].sum().rename(f"{len(own) - _MOST_PARTS} others")
        own = pd.concat([own[:_MOST_PARTS], rest.to_frame().T])
    whole = table.sum(min_count=1).rename("net, in all").to_frame().T
    return Table.of(f"By {by}", pd.concat([own, table[is_last], whole]), _COLUMNS, by)
