"""Files and frames as tables, and their columns as dates, names and numbers."""

import csv
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError
from factorsieve.errors import suggest

Source = str | PathLike[str] | pd.DataFrame
_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "."]
_DATE_FORMATS = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}


def read_table(source: Source, text: Iterable[str | None] = ()) -> pd.DataFrame:
    """A CSV file, a Parquet file or a frame, with any meaningful index as its first columns.

    The CSV columns named in `text` stay exactly as typed: `NA` and `007` are fine tickers.
    """
    if isinstance(source, pd.DataFrame):
        table = source
    elif not isinstance(source, str | PathLike):
        raise InputError(f"Expected a path or a pandas DataFrame, not {type(source).__name__}.")
    elif not (path := Path(source).expanduser()).exists():
        raise InputError("There is no such file. Check the path.")
    else:
        try:
            is_parquet = path.suffix.lower() in (".parquet", ".pq")
            table = pd.read_parquet(path) if is_parquet else _read_csv(path, set(text))
        except (OSError, ValueError, csv.Error) as error:
            raise InputError(
                f"It cannot be read as UTF-8 CSV or Parquet: {str(error).strip()}"
            ) from None
    if any(table.index.names) or table.index.dtype.kind not in "iu":
        table = table.reset_index(allow_duplicates=True)
    table = table.rename(columns=str)
    if not table.columns.is_unique:
        twin = table.columns[table.columns.duplicated()][0]
        raise InputError(f"There is more than one column called {twin!r}. Rename or drop one.")
    if table.empty:
        raise InputError("It has no rows of data.")
    return table


def _read_csv(path: Path, text: set[str | None]) -> pd.DataFrame:
    # Read apart, since pandas would rename a repeated header and turn one called NA into a gap.
    header = pd.read_csv(path, header=None, nrows=1, dtype=str, na_filter=False).iloc[0].tolist()
    if len(header) == 1:
        raise InputError(f"its first line, {header[0][:60]!r}, is not a comma-separated header.")
    places = [str(i) for i in range(len(header))]
    verbatim = [place for place, name in zip(places, header, strict=True) if name in text]
    table = pd.read_csv(
        path,
        header=0,
        names=places,
        dtype=dict.fromkeys(verbatim, str),
        keep_default_na=False,
        na_values={i: [""] if i in verbatim else _MISSING for i in places},
        low_memory=False,
    )
    if not isinstance(table.index, pd.RangeIndex):
        raise InputError("its rows have more fields than its header.")
    return table.set_axis(header, axis=1).dropna(how="all")


def column(table: pd.DataFrame, name: str, role: str) -> "pd.Series[Any]":
    """The column that a setting names."""
    if name not in table:
        raise InputError(f"{role}: there is no column {name!r}. {suggest(name, table.columns)}")
    return table[name]


def dates_of(values: "pd.Series[Any]") -> pd.DatetimeIndex:
    """Dates, from date types or from year-first text such as 2021-02-28, 2021-02 or 20210228."""
    codes, distinct = values.factorize()
    if (codes < 0).any():
        raise InputError(f"The date column {values.name!r} is blank in {(codes < 0).sum()} rows.")
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp(how="end")
    if not isinstance(distinct, pd.DatetimeIndex):
        text = pd.Index(distinct).astype(str).str.strip().str.removesuffix(".0")
        form = _DATE_FORMATS.get(len(text[0]), "ISO8601") if text[0].isdigit() else "ISO8601"
        # A date is the local one: any time and offset after it are dropped.
        distinct = pd.to_datetime(text.str.split("[ T]").str[0], format=form, errors="coerce")
        if distinct.hasnans:
            raise InputError(
                f"The date column {values.name!r} holds {text[distinct.isna()][0]!r}. Write dates "
                "with the year first, as 2021-02-28, or name the right column in 'date'."
            )
    return pd.DatetimeIndex(distinct)[codes]


def names_of(values: "pd.Series[Any]") -> pd.Categorical:
    """Asset names as text."""
    names = pd.Categorical(values)
    if blank := names.isna().sum():
        raise InputError(f"The asset column {values.name!r} is blank in {blank} rows.")
    if names.categories.dtype.kind == "f" and not (names.categories.to_numpy() % 1).any():
        return names.rename_categories(int)
    return names


def is_numeric(values: "pd.Series[Any]") -> bool:
    """Whether a column holds numbers. One stray word among them does not make it text."""
    if pd.api.types.is_numeric_dtype(values):
        return True
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind in "mM":
        return False
    known = values.dropna()
    sample = known.iloc[:: max(1, len(known) // 1000)]
    return bool(len(sample)) and pd.to_numeric(sample, errors="coerce").notna().mean() > 0.9


def numbers_of(values: "pd.Series[Any]") -> Floats:
    """A column as floats, with NaN for its blanks."""
    if not pd.api.types.is_numeric_dtype(values):
        parsed = pd.to_numeric(values.astype(object), errors="coerce")
        if (wrong := parsed.isna() & values.notna()).any():
            raise InputError(
                f"The column {values.name!r} must hold numbers, but has {values[wrong].iloc[0]!r} "
                f"(such values: {wrong.sum()}). Write 0.05 for five percent, and leave a missing "
                "number blank."
            )
        values = parsed
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    return values.to_numpy(dtype, na_value=np.nan)
