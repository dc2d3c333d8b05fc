"""A folder of files as one table: a file for each asset, or for each stretch of dates."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from factorsieve import InputError, located, record_repair
from factorsieve_adapters.reading.parsing.columns import Table, table_of
from factorsieve_adapters.reading.parsing.names import PRICE_FIELDS, plain
from factorsieve_adapters.reading.sizes import check_size

_SUFFIX = re.compile(
    r"\.(?:(?:csv|tsv|txt)(?:\.(?:gz|bz2|xz|zip|zst))?|zip|xls[xmb]?|ods|feather|arrow|parquet|pq)$",
    re.IGNORECASE,
)
_QUOTES = {*PRICE_FIELDS, "open", "high", "low", "volume"}


def files_in(folder: Path) -> list[Path]:
    """The tables in a folder; none if it is a Parquet data set in folders of its own."""
    files = [
        each
        for each in sorted(folder.iterdir())
        if each.is_file() and _SUFFIX.search(each.name) and each.name[0] not in "._~"
        if not each.name.lower().startswith(("readme.", "license."))
    ]
    if not files and not any(each.is_file() for each in folder.rglob("*")):
        raise InputError("The folder is empty.")
    check_size(assets=len(files))
    return files


def stacked(files: list[Path], asset: str | None, read: Callable[[Path], Table]) -> Table:
    """The files one below the other. Those of one asset each get its name from theirs."""
    tables: dict[Path, Table] = {}
    for path in files:
        with located(f"{path.name}:"):
            try:
                tables[path] = read(path)
            except InputError as error:
                if "no rows of data" not in str(error) and path.stat().st_size:
                    raise
                record_repair("a file of the folder is empty, and was left out")
    if not tables:
        raise InputError("Its files have no rows of data.")
    first = next(iter(tables.values()))
    spelling = {plain(name): name for name in first.names}
    frames = [
        pd.DataFrame({spelling.get(plain(name), name): table[name] for name in table.names})
        for table in tables.values()
    ]
    if asset:
        by_asset = plain(asset) not in spelling
    else:
        dates = pd.concat([frame.iloc[:, 0] for frame in frames])
        by_asset = dates.duplicated().any() or bool(_QUOTES & spelling.keys())
    name = asset or next(each for each in ("asset", "file", "file name") if each not in spelling)
    if by_asset:
        for frame, (path, table) in zip(frames, tables.items(), strict=True):
            frame[name] = _SUFFIX.sub("", path.name)
            if len(table.names) == 2 and len(first.names) == 2:
                frame.columns = pd.Index(
                    [first.names[0], first.notes.get("field", first.names[1]), name]
                )
    whole = table_of(pd.concat(frames, ignore_index=True))
    marks = {table.decimal for table in tables.values()} - {None}
    if len(marks) > 1:
        raise InputError("Its files differ in their decimal mark. Save them all in one way.")
    whole.decimal, whole.asset = next(iter(marks), None), name if by_asset else None
    return whole
