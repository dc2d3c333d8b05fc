"""A table of capacity as a chart, a page and a CSV file."""

from pathlib import Path

import pandas as pd

from factorsieve.results import as_text, check_absent, check_writable, write_whole
from factorsieve_adapters.report import charts
from factorsieve_adapters.report.document import document
from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.layout import Section, Table

CAPACITY_FILES = _CSV, _PAGE = "capacity.csv", "capacity.html"
_TITLE = "Capacity: net performance against the size of the fund"
_COLUMNS = {
    "sharpe": ("net Sharpe", ".2f"),
    "gross_sharpe": ("gross Sharpe", ".2f"),
    "information_ratio": ("information ratio", ".2f"),
    "annual_return": ("return", ".1%"),
    "active_return": ("active return", ".1%"),
    "volatility": ("volatility", ".1%"),
    "turnover": ("turnover", ".2f"),
    "spread": ("spread", ".2%"),
    "impact": ("impact", ".2%"),
    "borrow": ("borrow fee", ".2%"),
}


def capacity_chart(table: pd.DataFrame, column: str = "sharpe") -> Figure:
    """One column of what `capacity` gives against the fund's size, a line for each strategy."""
    heading, form = _COLUMNS[column]
    lines = table[column].unstack("strategy")[table.index.unique("strategy")]
    return charts.lines(f"{heading[0].upper()}{heading[1:]} by size", lines, form, log_x=True)


def check_capacity_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, or where saving would replace someone's file."""
    check_writable(folder)
    for name, mark in (_CSV, b"strategy,capital,annual_return,"), (_PAGE, _TITLE.encode()):
        if (folder / name).exists() and mark not in (folder / name).read_bytes():
            check_absent(folder, [name])


def write_capacity(table: pd.DataFrame, folder: Path) -> None:
    """Write `capacity.csv` and `capacity.html`."""
    check_capacity_folder(folder)
    shown = [name for name in ("sharpe", "information_ratio", "impact") if name in table]
    tables = [
        [Table.of(str(name), own.droplevel(0).rename("{:,.0f}".format), _COLUMNS, "capital")]
        for name, own in table.groupby(level="strategy", sort=False)
    ]
    note = (
        "Each size trades anew on the same fits and forecasts, so a larger fund trades less. "
        "Returns and costs are yearly, and turnover is per period."
    )
    section = Section("By size", note, [[capacity_chart(table, name) for name in shown], *tables])
    text = table.reset_index().map(as_text).to_csv(index=False, lineterminator="\n")
    page = document(_TITLE, "", [section])
    write_whole(folder / _CSV, text)
    write_whole(folder / _PAGE, page)
