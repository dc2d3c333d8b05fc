"""Quantile levels as a parameter."""

from typing import Annotated

from pydantic import AfterValidator, Field


def _tidy(levels: tuple[float, ...]) -> tuple[float, ...]:
    # Rounded, so that (1 − 0.8)/2 is the level 0.1.
    return tuple(sorted({round(level, 9) for level in levels}))


Levels = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...],
    Field(min_length=1, max_length=999),
    AfterValidator(_tidy),
]
