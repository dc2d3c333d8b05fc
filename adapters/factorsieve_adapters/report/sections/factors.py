"""What the factors are, and what they explain."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from factorsieve import Result
from factorsieve_adapters.report import figures
from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.layout import Fold, Section, Table
from factorsieve_adapters.report.lineup import aiming_at
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.wording import listed, number

_MOST_FITS = 4
_R_SQUARED = {
    "total": ("total R²", ".1%"),
    "predictive": ("predictive R²", ".2%"),
    "observations": ("returns scored", ",.0f"),
}


def explanation(subject: Subject) -> Iterator[Section]:
    """R² and the importance of characteristics."""
    result, names = subject.result, subject.names
    if result.squares.empty:
        return
    owners, ranked = result.data["factors_under"], set(result.importances["strategy"])
    fits = [fit for fit in dict.fromkeys(map(owners.get, names)) if fit in ranked]
    yield Section(
        "What the factors explain",
        "Out of sample: each date's loadings meet the next period's excess returns. Total R² uses "
        "the factor returns that then came about, and predictive R² their past mean. A "
        "characteristic's importance is the fall in total R², on a sample of the assets, when its "
        "rank is set to 0 in the loadings. Strategies that share a fit share these figures.",
        [
            [Table.of("", result.r_squared(), _R_SQUARED)],
            [figures.importance(result, f) for f in fits[:_MOST_FITS]],
        ],
    )


def make_up(subject: Subject) -> Iterator[Section]:
    """Tilts, positions and loadings on the last date."""
    result, names = subject.result, subject.names
    owners = result.data["factors_under"]
    users = [name for name in names if result.data["factor_kinds"].get(name, "named") != "named"]
    risk_models = aiming_at(result, "risk")
    wide: list[list[Figure | Fold]] = []
    pictures, sharing = [], ""
    for fit in list(dict.fromkeys(owners[name] for name in users))[:_MOST_FITS]:
        # A fit's rows lie together, and a slice of so large a table saves copying it.
        rows = np.flatnonzero(result.factors["strategy"] == fit)
        if not len(rows):
            continue
        own = replace(result, factors=result.factors.iloc[rows[0] : rows[-1] + 1])
        parts, sharers = own.factors["part"].unique(), [n for n in users if owners[n] == fit]
        if "loadings" in parts and ("tilts" not in parts or set(sharers) & set(risk_models)):
            pictures.append(figures.loadings(own, sharers[0]))
        if "tilts" in parts and not set(sharers) <= set(risk_models):
            wide.append([figures.tilts(own, sharers[0])])
        if "portfolios" in parts:
            wide.append([_factor_by_factor(own, sharers[0])])
        if len(sharers) > 1:
            sharing += f" {listed(sharers)} share their factors."
    yield Section(
        "What the factors are",
        "As fitted on the last decision date. A tilt is the correlation of a factor's weights "
        f"with the ranks of a characteristic. A latent factor's sign is arbitrary.{sharing}",
        [pictures, *wide],
    )


def _factor_by_factor(result: Result, strategy: str) -> Fold:
    """Each factor's three strongest tilts and three largest positions."""
    factors, owner, header = result.factors, result.data["factors_under"][strategy], ["factor"]
    cells: dict[str, list[str]] = {}
    parts = {"tilts": ("strongest tilts", "+.2f"), "portfolios": ("largest positions", "+.1%")}
    for part, (label, form) in parts.items():
        rows = factors[(factors["strategy"] == owner) & (factors["part"] == part)]
        names, values = rows["name"].array, rows["value"].to_numpy()
        codes, labels = rows["factor"].factorize()
        header += [label] if len(rows) else []
        for code, factor in enumerate(labels):
            own = np.flatnonzero(codes == code)
            largest = own[np.argsort(-np.abs(values[own]))[:3]]
            texts = [f"{names[i]}\xa0{number(values[i], form)}" for i in largest]
            cells.setdefault(factor, []).append(", ".join(texts))
    lines = [[factor, *texts] for factor, texts in cells.items()]
    return Fold(f"{strategy}: factor by factor", [[Table("", header, lines, prose=True)]])
