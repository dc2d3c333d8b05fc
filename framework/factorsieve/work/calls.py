"""Calls into plugins: their random numbers, their repairs and their errors."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.component import Component
from factorsieve.errors import InputError, PluginError
from factorsieve.repairs import Repair, collected_repairs
from factorsieve.work.plugin_warnings import recorded_warnings


class Caller:
    """Calls one component on behalf of the strategies that share it."""

    def __init__(
        self, component: Component, strategies: list[str], seed: int, repairs: list[Repair]
    ) -> None:
        self.label = component.label
        self.strategies = strategies
        self.seed = seed
        self.repairs = repairs
        self._settings = component.statistical_settings()
        self._warned: set[str] = set()

    def rng(self, date: pd.Timestamp) -> np.random.Generator:
        """Random numbers that depend on the seed, the component's settings and the date alone."""
        digest = hashlib.sha256(f"{self.seed}|{self._settings}|{date.date()}".encode()).digest()
        return np.random.default_rng(int.from_bytes(digest[:16]))

    @contextmanager
    def on(self, date: pd.Timestamp) -> Iterator[None]:
        """Attribute the errors and repairs inside the block to this component and date."""
        with self.collecting(date) as repairs:
            yield
        self.record(date, repairs)

    @contextmanager
    def collecting(self, date: pd.Timestamp) -> Iterator[list[tuple[str, int]]]:
        """As `on`, but hand over the repairs, to be recorded whenever the work is used."""
        try:
            with collected_repairs() as repairs, recorded_warnings(self._warned):
                yield repairs
        except InputError as error:
            raise InputError(f"{self._where(date)}: {error}") from error.__cause__
        except PluginError as error:
            raise PluginError(f"{self._where(date)}: {error}") from error.__cause__
        except MemoryError as error:
            raise InputError(
                f"{self._where(date)} ran out of memory. Lower its sizes, or narrow the universe "
                f"or the window. {error}".strip()
            ) from error
        except Exception as error:
            message = f"{self._where(date)} raised {type(error).__name__}: {error}"
            raise PluginError(message) from error

    def record(self, date: pd.Timestamp, repairs: Iterable[tuple[str, int]]) -> None:
        """Put repairs into the run's record, for each strategy."""
        self.repairs += _attributed(repairs, self.label, self.strategies, date)

    def _where(self, date: pd.Timestamp) -> str:
        names = ", ".join(map(repr, self.strategies[:3])) + " and more" * (len(self.strategies) > 3)
        return f"The {self.label} of {names} on {date:%F}"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"repairs": []}  # a worker has no use for the run's record


@contextmanager
def recording(
    repairs: list[Repair], source: str, strategies: Sequence[str], date: pd.Timestamp
) -> Iterator[None]:
    """Send each `record_repair` inside the block to `repairs`."""
    with collected_repairs() as made:
        yield
    repairs += _attributed(made, source, strategies, date)


def _attributed(
    made: Iterable[tuple[str, int]], source: str, strategies: Sequence[str], date: pd.Timestamp
) -> list[Repair]:
    return [Repair(f"{date:%F}", name, source, *each) for each in made for name in strategies]
