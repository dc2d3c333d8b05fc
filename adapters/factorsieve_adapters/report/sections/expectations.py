"""What was expected of the assets and of the risk, beside what came about."""

from collections.abc import Iterator

import pandas as pd

from factorsieve_adapters.report import figures
from factorsieve_adapters.report.figures import of_holdings
from factorsieve_adapters.report.layout import Section, Table
from factorsieve_adapters.report.subject import Subject

_SIGNAL = {
    "mean": ("information coefficient", ".3f"),
    "t_statistic": ("t-statistic", ".1f"),
    "positive": ("above zero on", ".0%"),
    "spread": ("top less bottom decile", ".2%"),
}


def risk(subject: Subject) -> Iterator[Section]:
    """Forecast against realised risk."""
    result = subject.result
    known = set(result.forecast_risk.dropna(thresh=3)["strategy"].unique())
    drawn = {name: figures.risk(result, name) for name in subject.names if name in known}
    drawn = {name: figure for name, figure in drawn.items() if len(figure.data)}
    means = {f"{n}, {each.data.columns.name}": each.data.mean() for n, each in drawn.items()}
    yield Section(
        "Forecast and realised risk",
        "The yearly risk that the trader forecast for its holdings, and the risk that came about "
        "before costs. Both are over the trailing year, or 24 periods if that is more.",
        [[Table.of("On average", pd.DataFrame(means).T, ".1%")], [*drawn.values()]]
        if drawn
        else [],
    )


def signal(subject: Subject) -> Iterator[Section]:
    """The information coefficient, deciles and decay."""
    result = subject.result
    if not result.expected_returns["strategy"].isin(subject.names).any():
        return
    found = of_holdings.signals(result, subject.names)
    if not (found := {n: each for n, each in found.items() if len(each.information_coefficient)}):
        return
    summary = pd.DataFrame({name: each.summary() for name, each in found.items()}).T
    yield Section(
        "The signal",
        "The information coefficient is the rank correlation, across all assets, of the returns "
        "that a strategy expected with those that followed, up to its next trade. It is before "
        "limits and costs. A signal that decays slowly needs less trading.",
        [
            [Table.of("", summary, _SIGNAL)],
            [of_holdings.coefficients_of(result, found)],
            [of_holdings.deciles_of(result, found), of_holdings.decay_of(result, found)],
        ],
    )
