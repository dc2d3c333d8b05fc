"""Puts the warnings that a plugin gives into the result, as repairs.

`warnings.catch_warnings` would not do: it is not safe where an executor has threads.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from factorsieve.repairs import record_repair

_shown: ContextVar[set[str] | None] = ContextVar("shown warnings", default=None)


@contextmanager
def recorded_warnings(shown: set[str]) -> Iterator[None]:
    """Record each warning that the user's filters let through, and show those not yet `shown`."""
    if not isinstance(warnings.showwarning, _Recorder):
        warnings.showwarning = _Recorder(warnings.showwarning)
    # This changes no filter's effect, but makes Python forget what it has already warned of.
    warnings.simplefilter("default", append=True)
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


class _Recorder:
    def __init__(self, show: Any) -> None:
        self.show = show

    def __call__(
        self,
        message: Any,
        category: Any,
        filename: str,
        lineno: int,
        file: Any = None,
        line: Any = None,
    ) -> None:
        if (shown := _shown.get()) is not None:
            first_line = str(message).strip().partition("\n")[0][:200]
            record_repair(f"{category.__name__}: {first_line}")
            if (place := f"{filename}:{lineno}") in shown:
                return
            shown.add(place)
        self.show(message, category, filename, lineno, file, line)
