"""What a page is made of: sections, with rows of figures, tables and folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd

from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.wording import number

Rows: TypeAlias = "Sequence[Sequence[Figure | Table | Fold]]"


@dataclass(frozen=True)
class Table:
    """Rows of text. The first cell names the row; `prose` cells wrap, and others are numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: bool = False

    @classmethod
    def of(
        cls,
        title: str,
        table: pd.DataFrame,
        columns: Mapping[str, tuple[str, str]] | str,
        key: str = "strategy",
    ) -> "Table":
        """Those of `columns` that the table has, each with its heading and format.

        One format alone, such as `.1%`, serves every column. `key` heads the rows' names.
        """
        if isinstance(columns, str):
            columns = {name: (str(name), columns) for name in table.columns}
        kept = {name: column for name, column in columns.items() if name in table}
        forms = [form for _, form in kept.values()]
        rows = [
            [str(name), *map(number, values, forms)]
            for name, values in zip(table.index, table[list(kept)].to_numpy(float), strict=True)
        ]
        return cls(title, [key, *(label for label, _ in kept.values())], rows)


@dataclass(frozen=True)
class Fold:
    """Rows that a reader opens. They are all open in print."""

    title: str
    rows: Rows
    opened: bool = False
    strategy: str = ""
    """Whose they are, so that picking the strategy opens them."""


@dataclass(frozen=True)
class Section:
    """A heading, a note on how to read what follows, and rows of exhibits side by side."""

    title: str
    note: str
    rows: Rows
    findings: Sequence[str] = field(default_factory=list)
    warnings: Sequence[str] = field(default_factory=list)
