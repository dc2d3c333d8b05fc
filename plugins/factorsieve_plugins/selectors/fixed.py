"""Selectors that do not learn."""

from collections.abc import Sequence
from typing import ClassVar

import pandas as pd
from pydantic import PositiveInt

from factorsieve import Selector, record_repair


class All(Selector):
    """Keeps every factor."""

    keeps_all: ClassVar[bool] = True

    def candidates(self, factors: int) -> Sequence[int]:
        return [factors]

    def select(self, record: pd.DataFrame, previous: None) -> tuple[int, None]:
        return int(record.columns[-1]), None


class Fixed(Selector):
    """Keeps the same number of factors on every date."""

    kappa: PositiveInt = 5
    """κ. Where there are fewer factors, all are kept."""

    def candidates(self, factors: int) -> Sequence[int]:
        return [min(self.kappa, factors)]

    def select(self, record: pd.DataFrame, previous: None) -> tuple[int, None]:
        kappa = min(self.kappa, int(record.columns[-1]))
        record_repair("there were fewer factors than kappa, so all were kept", kappa < self.kappa)
        return kappa, None
