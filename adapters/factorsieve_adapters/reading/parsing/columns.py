"""A table whose columns are found by name and read on demand."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from unicodedata import normalize

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError, record_repair, suggest
from factorsieve_adapters.reading.options import File
from factorsieve_adapters.reading.parsing.dates import are_dates, dates_of, is_date
from factorsieve_adapters.reading.parsing.names import PRICE_FIELDS, as_name, plain, says_date
from factorsieve_adapters.reading.parsing.numbers import is_number, is_numeric, numbers_of

_NAMELESS = ("", "Unnamed: 0", "index")
_FLAGS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(
    ("false", "f", "no", "n"), "0"
)
_Column = TypeVar("_Column")


class Lazy(Mapping[str, _Column]):
    """Columns that are made when asked for, so that a large file is never in memory twice."""

    def __init__(self, names: Iterable[str], make: Callable[[str], _Column]) -> None:
        self._names, self._make = dict.fromkeys(names), make

    def __getitem__(self, name: str) -> _Column:
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass
class Table:
    """Named columns of equal length."""

    frame: pd.DataFrame
    stored: Mapping[str, Floats] = field(default_factory=dict)
    """Columns of floats that are still on disk."""
    names: list[str] = field(default_factory=list)
    """All the columns, in the file's order."""
    decimal: str | None = None
    in_percent: bool = False
    """The file's publisher states that its returns are in percent."""
    notes: dict[str, str] = field(default_factory=dict)
    """The choices made in finding the table, for `inspect`."""
    asset: str | None = None
    """The column of identifiers that was made from the names of a folder's files."""
    fields: pd.DataFrame | None = None
    """The whole of a table that has several fields for each asset."""

    def __getitem__(self, name: str) -> "pd.Series[Any]":
        return pd.Series(self.stored[name], name=name) if name in self.stored else self.frame[name]

    def find(self, name: str, role: str) -> str:
        """The column that a setting names."""
        return find(name, self.names, role)

    def date_column(self, name: str | None, asset: str | None = None) -> str:
        """The column that `date` names, by default the first, or failing that one so called."""
        if name:
            return self.find(name, "date")
        first = next((each for each in self.names if each != asset), self.names[0])
        if is_date(str(self[first].iloc[0])):
            return first
        return next((each for each in self.names if plain(each) == "date"), first)

    def dates(
        self, name: str, file: File, blanks: bool = False, news: bool = False
    ) -> pd.DatetimeIndex:
        """A column as local dates, as `dates_of` gives them."""
        return dates_of(self[name], file.date_format, file.timezone, blanks, news)

    def holds_dates(self, name: str) -> bool:
        """Whether a column holds dates, if only as numbers such as 20210331."""
        if name in self.stored and not says_date(name):
            return False
        return are_dates(self[name])

    def filled(self, names: list[str]) -> list[str]:
        """Those of the columns that are not empty, as a failed download's is."""
        kept = [name for name in names if self[name].notna().any()]
        record_repair("an empty column was left out", len(names) - len(kept))
        return kept

    def field(self, name: str) -> "Table":
        """Another field of a table that has several for each asset."""
        assert self.fields is not None
        return replace(table_of(self.fields, name), decimal=self.decimal)

    def flags(self, name: str) -> Floats:
        """A column of numbers, or of words such as yes and false, with 0 for a no."""
        if pd.api.types.is_numeric_dtype(values := self[name]):
            return values.to_numpy(np.float64, na_value=np.nan)
        codes, words = values.factorize()
        cells = [_FLAGS.get(text.lower(), text) for text in (str(w).strip() for w in words)]
        numbers = numbers_of(pd.Series(cells, dtype=object, name=name), self.decimal)
        return np.asarray(np.append(numbers, np.nan)[codes])

    def is_numeric(self, name: str) -> bool:
        """Whether a column holds numbers."""
        return name in self.stored or is_numeric(self.frame[name])

    def is_prose(self, name: str) -> bool:
        """Whether a column has words, and not one number."""
        if name in self.stored or pd.api.types.is_numeric_dtype(values := self.frame[name]):
            return False
        cells = values.dropna().astype(str).unique()
        return len(cells) > 0 and not any(map(is_number, cells))

    def numbers(self, name: str, percent: bool = False) -> Floats:
        """A column as floats."""
        if name in self.stored and not percent:
            return self.stored[name]
        return numbers_of(self[name], self.decimal, percent)

    def assets(self, name: str) -> pd.Categorical:
        """A column of identifiers, in the order of their first rows."""
        codes, labels = self[name].factorize()
        if blank := (codes < 0).sum():
            raise InputError(f"The asset column {name!r} is blank in {blank} rows.")
        whole = labels.dtype.kind == "f" and not (np.asarray(labels) % 1).any()
        text = pd.Index([as_name(int(each) if whole else each) for each in labels])
        merged, names = text.factorize()
        alike = len(names) - len({normalize("NFKC", each).casefold() for each in names})
        record_repair("identifiers that differ only in case or form are kept apart", alike)
        return pd.Categorical.from_codes(merged[codes], pd.Index(names))


def find(name: str, names: Iterable[str], role: str) -> str:
    """The one of `names` that is `name`, exactly or but for case and spacing."""
    if name in (names := list(names)):
        return name
    if len(alike := [each for each in names if plain(each) == plain(name)]) == 1:
        return alike[0]
    raise InputError(f"{role}: there is no column {name!r}. {suggest(name, names)}")


def table_of(frame: pd.DataFrame, value: str | None = None) -> Table:
    """A frame as a table, with any meaningful index first. `value` picks among fields."""
    notes, fields = {}, None
    if isinstance(frame.columns, pd.MultiIndex):
        fields = frame
        frame, notes["field"] = _one_field(frame, value)
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.set_axis(pd.Index([as_name(name) for name in frame.columns]), axis=1)
    if spare := [i for i in np.flatnonzero(frame.columns.isin(_NAMELESS)) if _is_spare(frame, i)]:
        frame = frame.iloc[:, np.delete(np.arange(frame.shape[1]), spare)]
    if not frame.columns.is_unique:
        twin = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"There is more than one column called {twin!r}. Rename or drop one.")
    if frame.empty:
        raise InputError("It has no rows of data.")
    return Table(frame, names=list(frame.columns), notes=notes, fields=fields)


def _is_spare(frame: pd.DataFrame, place: Any) -> bool:
    """Whether a nameless column is empty, or the row numbers that pandas or R wrote."""
    values = frame.iloc[:, int(place)]
    if values.isna().all():
        return True
    text = values.astype(str)
    return bool(place == 0 and text.str.fullmatch(r"\d+").all() and text.str.len().min() < 4) or (
        place == 0 and "date" in map(plain, frame.columns) and bool(text.str.isdigit().all())
    )


def _one_field(frame: pd.DataFrame, value: str | None) -> tuple[pd.DataFrame, str]:
    """From columns by field and by asset, in either order, one field's column for each asset."""
    if frame.columns.nlevels != 2:
        raise InputError("Its columns have more than two levels. Keep those of field and asset.")
    levels = [frame.columns.get_level_values(i).astype(str) for i in (0, 1)]
    # A date that is not the index has a name on one level only.
    labels = (levels[0] == "") | (levels[1] == "")
    choices = [list(level[~labels].unique()) for level in levels]
    lone = [each[0] for each in choices if len(each) == 1 and max(map(len, choices)) > 1]
    has_data = frame.notna().any().to_numpy()

    def assets_with(name: str) -> int:
        return sum(int((has_data & (level.map(plain) == name)).sum()) for level in levels)

    # A download's failed tickers can be alone in having the best field, and it is empty.
    usual = sorted(PRICE_FIELDS, key=assets_with, reverse=True)
    for wanted in [value] if value else [*usual, *lone]:
        for level, other in (levels, levels[::-1]):
            if (chosen := level.map(plain) == plain(wanted)).any():
                name = str(level[chosen][0])
                if not value and not lone:
                    record_repair(f"of several fields for each asset, {name!r} was read")
                kept = chosen | labels
                names = np.where(labels, levels[0] + levels[1], other)[kept]
                return frame.loc[:, kept].set_axis(names, axis=1), name
    raise InputError(
        "It has several fields for each asset. Say in 'value' which to read: one of "
        f"{choices[0][:10]} or of {choices[1][:10]}."
    )
