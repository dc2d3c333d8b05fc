"""What the report says, in its order. Each topic yields those of its sections that apply."""

from collections.abc import Callable, Iterable

from factorsieve_adapters.report.layout import Section
from factorsieve_adapters.report.sections import (
    attribution,
    expectations,
    exposures,
    factors,
    forecasts,
    grid,
    performance,
    portfolio,
    provenance,
    selection,
    verdict,
)
from factorsieve_adapters.report.subject import Subject

TOPICS: list[Callable[[Subject], Iterable[Section]]] = [
    verdict.sections,
    grid.sections,
    provenance.terms,
    performance.metrics,
    performance.active,
    performance.through_time,
    performance.against_factors,
    attribution.sections,
    exposures.sections,
    expectations.risk,
    portfolio.costs,
    expectations.signal,
    selection.sections,
    portfolio.ensembles,
    forecasts.sections,
    factors.explanation,
    factors.make_up,
    portfolio.last_portfolio,
    provenance.sections,
]
