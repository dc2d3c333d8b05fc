"""Opens a path or a frame of any supported sort as a table."""

import csv
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from factorsieve import Floats, InputError, collected_repairs, record_repair
from factorsieve_adapters.reading.options import (
    CharacteristicsFile,
    CovariatesFile,
    File,
    Layout,
    SeriesFile,
)
from factorsieve_adapters.reading.parsing.columns import Lazy, Table, table_of
from factorsieve_adapters.reading.parsing.dates import is_date
from factorsieve_adapters.reading.parsing.folders import files_in, stacked
from factorsieve_adapters.reading.parsing.names import as_name
from factorsieve_adapters.reading.parsing.sources import fetched
from factorsieve_adapters.reading.parsing.text import Opener, choose, read_text, read_undated
from factorsieve_adapters.reading.sizes import check_memory, check_size

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LONGEST_LINE = 1 << 24
_BYTES_PER_CELL = 24  # the parser's pointers, and the number that comes of it
Parser = Callable[[Opener, File], Table]
_DAMAGE = (EOFError, BadZipFile, zlib.error, lzma.LZMAError, tarfile.TarError, csv.Error)


def read_table(file: File, asset: str | None = None, value: str | None = None) -> Table:
    """The table in a file or a frame. It is long if `asset` names one of its columns."""
    return _read(file, lambda opener, how: read_text(opener, how, asset, value), asset, value)


def _read(file: File, parse: Parser, asset: str | None = None, value: str | None = None) -> Table:
    source = fetched(file.path) if isinstance(file.path, Mapping) else file.path
    if not isinstance(source, str | PathLike):
        return table_of(_as_pandas(source), value)
    if not (path := Path(source).expanduser()).exists():
        raise InputError("There is no such file. Check the path.")
    suffix = path.suffix.lower()
    try:
        if path.is_dir() and (files := files_in(path)):
            check_memory(4 * sum(each.stat().st_size for each in files))
            return stacked(
                files,
                asset,
                lambda p: _read(file.model_copy(update={"path": p}), parse, asset, value),
            )
        if suffix in (".parquet", ".pq") or path.is_dir():
            return _read_parquet(path, asset, value)
        _check_room(path)
        if suffix in (".feather", ".arrow"):
            return table_of(pd.read_feather(path), value)
        if suffix in _WORKBOOKS:
            return _read_workbook(path, file, parse)
        return parse(lambda: _opened(path, file.encoding), file)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"It cannot be read as {file.encoding.removesuffix('-sig')} text. Save it as UTF-8, "
            "or name its encoding, as in encoding = 'cp1252' or 'utf-16'."
        ) from None
    except (OSError, ValueError, LookupError, ImportError, *_DAMAGE) as error:
        raise InputError(f"It cannot be read: {str(error).strip()}") from None


def _check_room(path: Path) -> None:
    """Refuse a file that would not fit once parsed. A packed one is counted as it unpacks."""
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS and is_zipfile(path):
        with ZipFile(path) as book:
            check_memory(4 * sum(part.file_size for part in book.infolist()))
    check_memory(path.stat().st_size * (10 if suffix in _WORKBOOKS else 3))
    if suffix in (*_WORKBOOKS, ".feather", ".arrow"):
        return
    needed = 0
    with get_handle(path, "rb", compression="infer", is_text=False) as handles:
        while chunk := handles.handle.read(_LONGEST_LINE):
            codes = np.frombuffer(chunk, np.uint8)
            counts = [np.count_nonzero(codes == ord(mark)) for mark in "\n\r,;\t|"]
            if len(chunk) == _LONGEST_LINE and not any(counts[:2]):
                raise InputError(f"It has a line of over {_LONGEST_LINE >> 20} MB, so is no table.")
            needed += 2 * len(chunk) + _BYTES_PER_CELL * int(sum(counts))
            check_memory(needed)


def read_list(file: File, keys: Sequence[str]) -> Table:
    """A table that is not by date, with its cells as typed. Its header has one of the `keys`."""
    return _read(file, lambda opener, how: read_undated(opener, how, keys))


def _as_pandas(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.Series):
        return source.to_frame()
    if isinstance(source, pd.DataFrame):
        return source
    source = source.collect() if hasattr(source, "collect") else source
    if not hasattr(source, "to_pandas"):
        raise InputError(
            f"Expected a path, or a pandas, Polars or Arrow table, not {type(source).__name__}."
        )
    return _as_pandas(source.to_pandas())


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[IO[str]]:
    with get_handle(path, "r", encoding=encoding, compression="infer") as handles:
        yield handles.handle


def _read_workbook(path: Path, file: File, parse: Parser) -> Table:
    """A sheet is read as the text that it would be saved as, titles and all.

    Unless `table` names one, it is the first sheet that holds the sort of table asked for.
    """
    from python_calamine import CalamineError

    as_text, errors = file.model_copy(update={"table": None, "separator": "\t"}), []
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            sheets = [str(name) for name in book.sheet_names]
            for sheet in sheets if file.table is None else [sheets[choose(sheets, file.table)]]:
                cells = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
                text = cells.to_csv(index=False, header=False, sep="\t")
                try:
                    with collected_repairs() as made:
                        table = parse(partial(io.StringIO, text), as_text)
                    if file.table is None and len(sheets) > 1:
                        _check_is_data(table, file)
                        made.append((f"of several sheets, {sheet!r} was read; see 'table'", 1))
                except InputError as error:
                    errors.append(f"Sheet {sheet!r}: {error}")
                    continue
                for repair in made:
                    record_repair(*repair)
                table.notes["sheet"] = sheet
                return table
    except CalamineError as error:
        raise InputError(f"It cannot be read as a workbook: {error}") from None
    raise InputError(" ".join(errors[:5]) + " Name a sheet in 'table'." * (len(errors) > 1))


def _check_is_data(table: Table, file: File) -> None:
    """A sheet of notes can have the shape of a table, but not a column of dates."""
    if isinstance(file, Layout | SeriesFile | CharacteristicsFile | CovariatesFile):
        cells = table.frame.iloc[:20, :40]
        dated = cells.map(lambda cell: is_date(str(cell))).mean().max() > 0.9
        if len(cells) < 2 or not (dated or file.date_format):
            raise InputError("It has no column of dates.")


def _read_parquet(path: Path, asset: str | None, value: str | None) -> Table:
    """A long table's floats stay on disk, to be read one column at a time."""
    import pyarrow as pa
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    dataset = ds.dataset(path, partitioning="hive")
    schema, rows = dataset.schema, dataset.count_rows()
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    floats = {
        as_name(each.name): each.name
        for each in schema
        if asset and each.type in (pa.float32(), pa.float64()) and each.name not in index
    }
    eager = [name for name in schema.names if as_name(name) not in floats]
    check_size(rows, assets=0 if asset else len(eager) - 1)
    check_memory(16 * rows * len(eager))
    if not floats or not eager or path.is_dir():
        check_memory(16 * rows * len(schema))
        if path.is_dir():
            return table_of(pd.read_parquet(path), value)
        with pq.ParquetFile(path) as whole:  # far quicker than pandas on thousands of columns
            return table_of(whole.read().to_pandas(), value)

    def column(name: str) -> Floats:
        with pq.ParquetFile(path, metadata=metadata) as stored:
            values: Floats = stored.read([floats[name]], use_threads=False).column(0).to_numpy()
        return values

    metadata = pq.read_metadata(path)
    table = table_of(pd.read_parquet(path, columns=eager), value)
    table.stored = Lazy(floats, column)
    place = {as_name(name): i for i, name in enumerate(schema.names) if name not in index}
    table.names = sorted([*table.names, *floats], key=lambda name: place.get(name, -1))
    return table
