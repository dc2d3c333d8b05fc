"""Calls into plugins: their random numbers, their repairs and their errors."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from factorsieve.errors import InputError, PluginError
from factorsieve.repairs import Repair, recorder
from factorsieve.settings import Component


class Caller:
    """Calls one component on behalf of the strategies that share it."""

    def __init__(
        self, component: Component, strategies: list[str], seed: int, repairs: list[Repair]
    ) -> None:
        self.label = component.label
        self.strategies = strategies
        self.repairs = repairs
        self._stream = f"{seed}|{component.statistical_settings()}"

    def rng(self, date: pd.Timestamp) -> np.random.Generator:
        """Random numbers that depend on the seed, the component's settings and the date alone."""
        digest = hashlib.sha256(f"{self._stream}|{date.date()}".encode()).digest()
        return np.random.default_rng(int.from_bytes(digest[:16]))

    @contextmanager
    def on(self, date: pd.Timestamp) -> Iterator[None]:
        """Attribute the errors and repairs inside the block to this component and date."""
        try:
            with recording(self.repairs, self.label, self.strategies, date):
                yield
        except InputError as error:
            raise InputError(f"{self._where(date)}: {error}") from error.__cause__
        except PluginError as error:
            raise PluginError(f"{self._where(date)}: {error}") from error.__cause__
        except Exception as error:
            message = f"{self._where(date)} raised {type(error).__name__}: {error}"
            raise PluginError(message) from error

    def _where(self, date: pd.Timestamp) -> str:
        return f"The {self.label} of {', '.join(map(repr, self.strategies))} on {date:%F}"


@contextmanager
def recording(
    repairs: list[Repair], source: str, strategies: Sequence[str], date: pd.Timestamp
) -> Iterator[None]:
    """Send each `record_repair` inside the block to `repairs`."""

    def record(message: str, times: int) -> None:
        repairs.extend(Repair(f"{date:%F}", name, source, message, times) for name in strategies)

    token = recorder.set(record)
    try:
        yield
    finally:
        recorder.reset(token)
