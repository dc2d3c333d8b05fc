"""The record of every repair and fallback made during a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Repair(NamedTuple):
    """Something that was mended or replaced, and how many times."""

    date: str | None
    strategy: str | None
    source: str
    message: str
    times: int = 1


_made: ContextVar[list[tuple[str, int]] | None] = ContextVar("repairs", default=None)


def record_repair(message: str, times: int = 1) -> None:
    """Note a repair or fallback in the result of the running backtest, if there is one.

    The loop adds the date, the strategy and the plugin. Keep numbers out of `message`, so that
    repairs of one sort add up. `times=0` records nothing.
    """
    if times and (made := _made.get()) is not None:
        made.append((message, int(times)))


@contextmanager
def collected_repairs() -> Iterator[list[tuple[str, int]]]:
    """A list that gains (message, times) for each repair made inside the block."""
    made: list[tuple[str, int]] = []
    token = _made.set(made)
    try:
        yield made
    finally:
        _made.reset(token)
