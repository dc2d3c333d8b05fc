"""What a report is about, with the work that its sections share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from factorsieve import Result
from factorsieve.data import When
from factorsieve_adapters.report.evidence import Evidence
from factorsieve_adapters.report.layout import Fold, Rows
from factorsieve_adapters.report.lineup import best_first, shown


@dataclass(frozen=True)
class Subject:
    """A result, and what the user asked of its report."""

    result: Result
    trades: pd.DataFrame
    holdings: "pd.Series[float] | None"
    splits: Sequence[When]

    @cached_property
    def names(self) -> list[str]:
        """The strategies that the figures show."""
        return shown(self.result)

    @cached_property
    def ranked(self) -> list[str]:
        """The same, best first."""
        return [name for name in best_first(self.result) if name in self.names]

    @cached_property
    def evidence(self) -> Evidence:
        """The tests behind the verdict."""
        return Evidence.of(self.result)

    @cached_property
    def active(self) -> Evidence | None:
        """Those of the strategies that are judged against a benchmark."""
        return Evidence.against_benchmarks(self.result)

    def folds(
        self, rows_of: Callable[[str], Rows], what: str = "", among: Iterable[str] | None = None
    ) -> Rows:
        """A fold for each strategy that is shown and is `among` those given. The best is open."""
        wanted = set(self.names if among is None else among)
        names = [name for name in self.ranked if name in wanted]
        return [
            [Fold(f"{name} {what}".rstrip(), rows_of(name), name == names[0], name)]
            for name in names
        ]
