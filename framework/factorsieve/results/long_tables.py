"""The long form, a row for each value, in which a result keeps its larger tables."""

from collections.abc import Iterable, Mapping

import pandas as pd

from factorsieve.repairs import Repair


def stacked(table: pd.DataFrame, row: str, column: str, value: str) -> pd.DataFrame:
    """A row for each cell, column by column. Unlike `melt`, it lets the labels be any words."""
    cells = pd.MultiIndex.from_product([table.columns, table.index], names=[column, row])
    return cells.to_frame(index=False).assign(**{value: table.to_numpy().ravel(order="F")})


def long_table(tables: Mapping[str, pd.DataFrame], key: str, value: str) -> pd.DataFrame:
    """Tables of dates × keys by strategy, as one table of `date`, `strategy`, key and value."""
    columns = ["date", "strategy", key, value]
    parts = [
        stacked(table, "date", key, value).assign(strategy=name) for name, table in tables.items()
    ]
    return joined(parts, columns)


def joined(tables: Iterable[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """These columns of the tables, one below another. There may be no table, or no row."""
    parts = [table for table in tables if len(table)]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def repair_table(repairs: Iterable[Repair]) -> pd.DataFrame:
    """Repairs as a table, those of one sort, strategy and date added up."""
    totals: dict[tuple[str | None, ...], int] = {}
    for repair in repairs:
        totals[repair[:4]] = totals.get(repair[:4], 0) + repair.times
    rows = [(*key, times) for key, times in totals.items()]
    return pd.DataFrame(rows, columns=list(Repair._fields), dtype=object).astype({"times": int})
