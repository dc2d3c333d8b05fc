"""What the report says, in its order. Each topic yields those of its sections that apply."""

from collections.abc import Callable, Iterable

from factorsieve_adapters.report.layout import Section
from factorsieve_adapters.report.sections import (
    choices,
    factors,
    performance,
    portfolio,
    provenance,
)
from factorsieve_adapters.report.subject import Subject

TOPICS: list[Callable[[Subject], Iterable[Section]]] = [
    performance.sections,
    choices.controls,
    choices.sections,
    factors.explanation,
    factors.make_up,
    portfolio.sections,
    provenance.sections,
]
