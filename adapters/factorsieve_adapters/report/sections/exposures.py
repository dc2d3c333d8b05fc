"""What the holdings were exposed to over time."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from factorsieve import Result
from factorsieve.results import Trait
from factorsieve_adapters.report import figures
from factorsieve_adapters.report.figures.of_holdings import exposure_of
from factorsieve_adapters.report.layout import Rows, Section, Table
from factorsieve_adapters.report.subject import Subject

_COLUMNS = {
    "positions": ("positions", ",.0f"),
    "gross": ("gross", ".0%"),
    "net": ("net", "+.0%"),
    "least": ("lowest net", "+.0%"),
    "most": ("highest net", "+.0%"),
    "beta": ("beta", ".2f"),
    "frozen": ("frozen", ".1%"),
    "most_frozen": ("most frozen", ".1%"),
}
_DETAILS: tuple[Trait, ...] = ("sector", "characteristic")


def sections(subject: Subject) -> Iterator[Section]:
    """Net, gross, beta and frozen wealth of all; sectors and characteristics of each."""
    result, names = subject.result, subject.names
    kinds = result.exposures[["by", "strategy"]].drop_duplicates()
    kinds = kinds[kinds["strategy"].isin(names)]
    known = {str(by): list(own["strategy"]) for by, own in kinds.groupby("by")}
    books = {name: result.exposure(name) for name in names}
    for name in known.get("beta", ()):
        books[name] = books[name].join(result.exposure(name, "beta"))
    each = pd.concat(books, names=["strategy", "date"])
    groups = each.groupby("strategy", sort=False)
    summary = groups.mean().assign(least=groups["net"].min(), most=groups["net"].max())
    summary["most_frozen"] = groups["frozen"].max()
    if not (each["frozen"] > 0).any():
        summary = summary.drop(columns=["frozen", "most_frozen"])
    drawn = [
        exposure_of(result, part, each[part].unstack(0).reindex(columns=names))
        for part in ("net", "gross", "beta", "frozen")
        if part in summary
    ]
    detailed = {name: by for by in _DETAILS for name in known.get(by, ())}
    yield Section(
        "Exposures",
        "As fractions of wealth: net is long less short, and gross is long plus short. Beta is "
        "that of the holdings, from each asset's past returns on the data's benchmark or, without "
        "one, on the mean of all assets. So it can differ from the beta under Performance. Frozen "
        "positions could not be traded. Exposure to a characteristic is the sum of weight × rank, "
        "with ranks from −1 to 1.",
        [
            [Table.of("On average", summary, _COLUMNS)],
            drawn[:2],
            drawn[2:],
            *subject.folds(partial(_details, result, known), "in detail", detailed),
        ],
    )


def _details(result: Result, known: dict[str, list[str]], name: str) -> Rows:
    kinds = [by for by in _DETAILS if name in known.get(by, ())]
    return [[figures.exposures(result, name, by) for by in kinds]]
