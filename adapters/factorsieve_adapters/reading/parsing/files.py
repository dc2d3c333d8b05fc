"""Opens a path or a frame of any supported sort as a table."""

import csv
import io
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from factorsieve import Floats, InputError
from factorsieve_adapters.reading.limits import check_memory, check_size
from factorsieve_adapters.reading.options import File
from factorsieve_adapters.reading.parsing.columns import Lazy, Table, table_of
from factorsieve_adapters.reading.parsing.text import choose, read_text

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_GROWTH = dict.fromkeys((".gz", ".bz2", ".xz", ".zip", ".zst"), 10) | dict.fromkeys(_WORKBOOKS, 30)
"""Roughly, the bytes of memory that parsing takes for each byte of a file; 4 for plain text."""
_DAMAGE = (EOFError, BadZipFile, zlib.error, lzma.LZMAError, tarfile.TarError, csv.Error)


def read_table(file: File, asset: str | None = None, value: str | None = None) -> Table:
    """The table in a file or a frame. It is long if `asset` names one of its columns."""
    source = file.path
    if not isinstance(source, str | PathLike):
        return table_of(_as_pandas(source), value)
    if not (path := Path(source).expanduser()).exists():
        raise InputError("There is no such file. Check the path.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq") or path.is_dir():
            return _read_parquet(path, asset, value)
        check_memory(path.stat().st_size * _GROWTH.get(suffix, 4))
        if suffix in (".feather", ".arrow"):
            return table_of(pd.read_feather(path), value)
        if suffix in _WORKBOOKS:
            return _read_workbook(path, file, asset, value)
        return read_text(lambda: _opened(path, file.encoding), file, asset, value)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"It cannot be read as {file.encoding.removesuffix('-sig')} text. Save it as UTF-8, "
            "or name its encoding, as in encoding = 'cp1252' or 'utf-16'."
        ) from None
    except (OSError, ValueError, LookupError, ImportError, *_DAMAGE) as error:
        raise InputError(f"It cannot be read: {str(error).strip()}") from None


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


def _read_workbook(path: Path, file: File, asset: str | None, value: str | None) -> Table:
    """A sheet is read as the text that it would be saved as, titles and all."""
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            sheets = [str(name) for name in book.sheet_names]
            sheet = sheets[choose(sheets, file.table)]
            cells = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise InputError(f"It cannot be read as a workbook: {error}") from None
    text = cells.to_csv(index=False, header=False, sep="\t")
    as_text = file.model_copy(update={"table": None, "separator": "\t"})
    table = read_text(lambda: io.StringIO(text), as_text, asset, value)
    table.notes["sheet"] = sheet
    return table


def _read_parquet(path: Path, asset: str | None, value: str | None) -> Table:
    """A long table's floats stay on disk, to be read one column at a time."""
    import pyarrow as pa
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    dataset = ds.dataset(path, partitioning="hive")
    schema, rows = dataset.schema, dataset.count_rows()
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    floats = {
        each.name.strip(): each.name
        for each in schema
        if asset and each.type in (pa.float32(), pa.float64()) and each.name not in index
    }
    eager = [name for name in schema.names if name.strip() not in floats]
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
    place = {name.strip(): i for i, name in enumerate(schema.names) if name not in index}
    table.names = sorted([*table.names, *floats], key=lambda name: place.get(name, -1))
    return table
