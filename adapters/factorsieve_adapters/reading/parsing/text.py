"""Finds the tables in delimited text: its separator, its header, and the notes around them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import islice, takewhile
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from factorsieve import InputError, record_repair
from factorsieve_adapters.reading.options import File
from factorsieve_adapters.reading.parsing.columns import Table, table_of
from factorsieve_adapters.reading.parsing.dates import is_date
from factorsieve_adapters.reading.parsing.names import plain
from factorsieve_adapters.reading.parsing.numbers import BLANKS, decimal_mark, is_number, is_word
from factorsieve_adapters.reading.sizes import check_size

Opener = Callable[[], AbstractContextManager[IO[str]]]
Cells = list[list[str]]
_LINES, _COLUMNS = 200, 40  # how much is looked at to find the layout
_FRENCH = re.compile(r"Kenneth R\. French|This file was created .*(CRSP|Bloomberg) database")


class _Block(NamedTuple):
    title: str
    header: Cells
    rows: list[range]


def read_text(opener: Opener, file: File, asset: str | None, value: str | None) -> Table:
    """The table that `file.table` names. The `asset` column stays as typed, `NA` and `007` too."""
    with opener() as stream:
        lines = list(islice(stream, _LINES))
    separator = file.separator or max("\t;|,", key=lambda each: _fit(lines, each))
    records = _records(lines, separator)
    top, first, key = _find_header(records)
    header, sample = records[top:first], [row for row in records[first:] if any(row)]
    header = [row for row in header if any(row)]
    for i in reversed(range(first)) if asset else ():
        if _filled(records[i]) > 1 and plain(str(asset)) in map(plain, records[i]):
            below = sum(map(any, records[i + 1 : first]))
            record_repair("a row under the header, such as one of units, was passed over", below)
            top, header = i, [records[i]]
            break
    width = max(map(len, header))
    check_size(assets=width - 1)

    verbatim = {i for i, name in enumerate(header[-1]) if asset and plain(name) == plain(asset)}
    verbatim |= {i for row in sample[:20] for i, cell in enumerate(row[:_COLUMNS]) if is_word(cell)}
    verbatim |= {key}
    numeric = (c for row in sample for i, c in enumerate(row[:_COLUMNS]) if i not in verbatim)
    decimal = file.decimal or decimal_mark(numeric)
    places = range(max(width, *map(len, sample[:1]), 0) + 1)
    with opener() as stream:
        body = pd.read_csv(
            stream,
            sep=separator,
            header=None,
            names=list(places),
            skiprows=first,
            decimal=decimal if decimal and decimal != separator else ".",
            dtype=dict.fromkeys(verbatim, object),
            keep_default_na=False,
            na_values={i: [""] if i in verbatim else BLANKS for i in places},  # type: ignore[misc]
            skipinitialspace=True,
            low_memory=False,
        ).dropna(how="all", ignore_index=True)

    above = [" ".join(row).strip() for row in records[:top]]
    title = " ".join(reversed(list(takewhile(bool, reversed(above)))))
    blocks, notes = _split(body, key, _Block(title, header, []))
    is_french = bool(_FRENCH.search(" ".join(above + notes)))
    if not is_french:
        record_repair("a line of text among or below the rows was passed over", len(notes))
    block = blocks[choose([each.title for each in blocks], file.table, quietly=is_french)]
    if len(blocks) > 1 or sum(map(len, block.rows)) < len(body):
        body = body.iloc[np.concatenate(block.rows)]
    if body.iloc[:, width:].notna().any(axis=None):
        raise InputError(
            f"A row has more fields than the header's {width}. Put quotes around any cell that "
            f"holds {separator!r}, or set 'separator'."
        )
    table = table_of(_labelled(body.iloc[:, :width], block.header), value)
    table.decimal, table.in_percent = decimal, is_french
    if block.title:
        table.notes["table"] = block.title
    if len(blocks) > 1:
        table.notes["other tables"] = "; ".join(b.title for b in blocks if b is not block)
    return table


def read_undated(opener: Opener, file: File, keys: Sequence[str]) -> Table:
    """The rows below the first line that has one of the `keys`, or else two names, as text."""
    with opener() as stream:
        lines = list(stream)
    wanted, found = set(map(plain, keys)), []
    for separator in file.separator or "\t;|,":
        for i, row in enumerate(_records(lines[:_LINES], separator)):
            if _filled(row) > 1 and not any(is_number(cell) or is_date(cell) for cell in row):
                found.append((not wanted & set(map(plain, row)), -_filled(row), i, separator))
    if not found:
        raise InputError("It cannot be read as a table: no line has the names of two columns.")
    *_, top, separator = min(found)
    header, *rows = filter(any, _records(lines, separator)[top:])
    if any(any(row[len(header) :]) for row in rows):
        raise InputError(
            f"A row has more cells than the header's {len(header)}. Put quotes around any cell "
            f"that holds {separator!r}."
        )
    cells = [
        (row + [""] * len(header))[: len(header)]
        for row in rows
        if row != header and not _is_note(row)
    ]
    frame = pd.DataFrame(cells, columns=header, dtype=object)
    frame = frame.loc[:, (frame.columns != "")].replace("", np.nan)
    if twins := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"There is more than one column called {twins[0]!r}. Rename or drop one.")
    return Table(
        frame, names=list(frame.columns), decimal=file.decimal, notes={"separator": separator}
    )


def _is_note(row: list[str]) -> bool:
    return _filled(row) == 1 and (len(row[0].split()) > 3 or ": " in row[0])


def choose(titles: list[str], wanted: str | int | None, quietly: bool = False) -> int:
    """The position of a table or sheet, from its number, its title or a telling part of that."""
    if wanted is None:
        if len(titles) > 1 and not quietly:
            record_repair("the file holds several tables and the first was read; see 'table'")
        return 0
    names = [plain(title) for title in titles]
    found = [i for i, name in enumerate(names) if name == plain(wanted)]
    if isinstance(wanted, int):
        found = found or [i for i in range(len(titles)) if i + 1 == wanted]
    else:
        found = found or [i for i, name in enumerate(names) if plain(wanted) in name]
    if len(found) != 1:
        listing = "; ".join(f"{i}: {title[:120]!r}" for i, title in enumerate(titles, 1))
        raise InputError(
            f"table = {wanted!r} fits {len(found)} of its tables. Give the title or the number of "
            f"one. It has {listing}."
        )
    return found[0]


def _records(lines: list[str], separator: str) -> Cells:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines it splits with a date on its own, and how many it splits at all."""
    if not any(separator in line for line in lines):
        return 0, 0
    try:
        rows = [row for row in _records(lines, separator) if len(row) > 1]
    except csv.Error:
        return 0, 0
    dated = [any(is_date(cell) and not is_number(cell) for cell in row[:5]) for row in rows]
    return len(rows) + sum(dated), len(rows)


def _find_header(records: Cells) -> tuple[int, int, int]:
    """The header's first line, the data's first line, and the column that holds dates."""
    lines = [i for i, row in enumerate(records) if any(row)]
    if not any(len(records[i]) > 1 for i in lines):
        raise InputError(
            "It cannot be read as a table: no line has two fields. If a comma, a semicolon, a "
            "tab or a bar does not separate them, set 'separator'."
        )
    rows = [records[i] for i in lines]
    dated = [{j for j, cell in enumerate(row[:_COLUMNS]) if is_date(cell)} for row in rows]
    votes = Counter(j for places in dated for j in sorted(places))
    key = max(votes, key=lambda j: (votes[j], -j), default=0)
    width = Counter(len(row) for row in rows if len(row) > 1).most_common(1)[0][0]
    most = min(width, max(map(_filled, rows[-20:])))

    def names_columns(n: int) -> bool:
        return n >= 0 and len(rows[n]) >= width - 1 and _filled(rows[n][1:]) >= max(most / 2, 1)

    def has_upper_level(n: int) -> bool:
        return n >= 1 and len(rows[n - 1]) >= width - 1 and any(rows[n - 1][1:])

    def names_index(n: int) -> bool:
        return not any(rows[n][1:]) and names_columns(n - 1) and has_upper_level(n - 1)

    starts = (n for n in range(1, len(rows)) if key in dated[n] and key not in dated[n - 1])
    n = next((n - 1 for n in starts if names_columns(n - 1) or names_index(n - 1)), None)
    if n is None:
        n = next((n for n in range(len(rows)) if names_columns(n)), 0)
        if key in dated[n] and len(dated[n]) < 3:
            raise InputError(
                f"It has no header for all its columns: the table begins {rows[n][:4]}. Put a "
                "line of names above it."
            )
    last, repeats = n, len(set(named := [c for c in rows[n] if c])) < len(named)
    if names_index(n):
        n -= 2
    elif has_upper_level(n) and repeats and not any(map(is_number, named)):
        n -= 1
    else:
        # Rows of numbers with a faulty date are data, and are refused as such.
        while any(map(is_number, rows[n])) and n and _filled(rows[n - 1]) >= max(most, 2):
            last = n = n - 1
    return lines[n], lines[last] + 1, key


def _split(body: pd.DataFrame, key: int, first: _Block) -> tuple[list[_Block], list[str]]:
    """The tables that follow one another in the body, and the lines of text among them."""
    codes, cells = body[key].factorize()
    is_text = [not (is_date(str(cell)) or is_number(str(cell))) for cell in cells]
    undated = np.array([*is_text, True])[codes]
    if undated.sum() > 0.9 * len(undated):  # the dates have a spelling of their own
        undated[:] = False
    blocks, start = [first], 0
    notes: list[str] = []
    title: list[str] = []
    for i in np.flatnonzero(undated).tolist():
        row = ["" if pd.isna(cell) else str(cell).strip() for cell in body.iloc[i]]
        if any(map(is_number, row[1:])) or (any(map(str.isdigit, row[key][:1])) and any(row[1:])):
            continue
        if start < i:
            blocks[-1].rows.append(range(start, i))
            title = []
        start, named = i + 1, [j for j, name in enumerate(first.header[-1]) if j and name]
        if not named or not all(row[j] for j in named):
            title.append(" ".join(row).strip())
            notes += [title[-1]] if any(row) else []
        elif any(title) or any(row[j] != blocks[-1].header[-1][j] for j in named):
            blocks.append(_Block(" ".join(title).strip(), [row], []))
    if start < len(body):
        blocks[-1].rows.append(range(start, len(body)))
    if not any(block.rows for block in blocks):
        raise InputError("It has no rows of data.")
    return [block for block in blocks if block.rows], notes


def _labelled(body: pd.DataFrame, header: Cells) -> pd.DataFrame:
    """The rows under their header, which may name a field and an asset for each column."""
    width = body.shape[1]
    names = [(row + [""] * width)[:width] for row in header]
    body = body.reset_index(drop=True)
    if len(names) == 1:
        return body.set_axis(names[0], axis=1)
    # A spreadsheet writes a label that spans several columns only once.
    upper = pd.Series(names[0][1:], dtype=object).where(lambda cells: cells != "").ffill()
    columns = pd.MultiIndex.from_arrays([upper.fillna(""), pd.Index(names[1][1:])])
    index = pd.Index(body[0], name=names[-1][0] or "date")
    return body.iloc[:, 1:].set_axis(columns, axis=1).set_axis(index)
