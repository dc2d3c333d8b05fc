"""The record of every repair and fallback made during a run."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple


class Repair(NamedTuple):
    """Something that was mended or replaced, and how many times."""

    date: str | None
    strategy: str | None
    source: str
    message: str
    times: int = 1


recorder: ContextVar[Callable[[str, int], None] | None] = ContextVar("recorder", default=None)


def record_repair(message: str, times: int = 1) -> None:
    """Note a repair or fallback in the result of the running backtest, if there is one.

    The loop adds the date, the strategy and the plugin. Keep numbers out of `message`, so that
    repairs of one sort add up. `times=0` records nothing.
    """
    if times and (record := recorder.get()):
        record(message, int(times))
