"""Numbers, however they are spelled, and the marks that stand for a missing one."""

import re
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError, record_repair

BLANKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "."]
_BLANK = re.compile(r"|n[./]?a\.?|nan|null|none|<na>|\.", re.IGNORECASE)
_CODE = re.compile(r"\.?[A-Z]|\.[a-z]|#.+|[-–—]+|\?")
_SIZES = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
_SCALED = re.compile(r"(.*\d) ?([kKMBT])")
_DECORATION = str.maketrans("−–", "--", " \t'’$€£¥%")
_SPELLING = {
    mark: re.compile(
        rf"[-+]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d\d\d?)*[{group}]\d{{3}})(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}


def _bare(cell: str) -> str:
    """A number without its currency, spacing, percent sign or accountant's brackets."""
    cell = normalize("NFKC", cell).translate(_DECORATION)
    return f"-{cell[1:-1]}" if cell.startswith("(") and cell.endswith(")") else cell


def _unscaled(cell: str) -> tuple[str, float]:
    """A number without the letter of its size, as in 1.20M, and that size."""
    found = _SCALED.fullmatch(cell.strip())
    return (found[1], _SIZES[found[2].upper()]) if found else (cell, 1)


def _marks(cell: str) -> set[str]:
    bare = _bare(cell)
    return {mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(bare)}


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return bool(_marks(cell))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a plain blank."""
    return not _BLANK.fullmatch(cell.strip()) and not is_number(cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that the cells prove, if they prove just one: 1,5 does and 1,500 not."""
    proven = {marks.pop() for cell in cells if len(marks := _marks(_unscaled(cell)[0])) == 1}
    return proven.pop() if len(proven) == 1 else None


def is_numeric(values: "pd.Series[Any]") -> bool:
    """Whether a column holds numbers. One stray word among them does not make it text."""
    if pd.api.types.is_numeric_dtype(values):
        return True
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind in "mM":
        return False
    known = values.dropna()
    sample = [str(cell).strip() for cell in known.iloc[:: max(1, len(known) // 1000)]]
    if any(re.search(r"[.,]\d+ ?[kKMBT]$", cell) for cell in sample):  # 3M and 6M are labels
        sample = [_unscaled(cell)[0] for cell in sample]
    numbers = sum(map(is_number, sample))
    codes = sum(bool(_CODE.fullmatch(cell)) for cell in sample)
    return numbers > max(codes / 9, 9 * (sum(map(is_word, sample)) - codes))


def numbers_of(
    values: "pd.Series[Any]", decimal: str | None = None, percent: bool = False
) -> Floats:
    """A column as floats, with NaN for its blanks. Percent, declared or signed, is divided once."""
    if pd.api.types.is_numeric_dtype(values):
        dtype = np.float32 if values.dtype == np.float32 and not percent else np.float64
        typed = values.to_numpy(dtype, na_value=np.nan)
        return typed / 100 if percent else typed
    codes, distinct = values.factorize()
    cells = [str(cell).strip() for cell in distinct]
    mark = decimal or decimal_mark(cells)
    numbers = np.full(len(cells) + 1, np.nan)
    coded, signed = np.zeros((2, len(numbers)), dtype=bool)
    for i, cell in enumerate(cells):
        if _CODE.fullmatch(cell):
            coded[i] = True
        elif not _BLANK.fullmatch(cell):
            numbers[i], signed[i] = (
                number_of(cell, mark, values.name),
                "%" in normalize("NFKC", cell),
            )
    if signed.any() and not percent and (bare := ~signed & (np.abs(numbers) > 0)).any():
        raise InputError(
            f"The column {values.name!r} has both {cells[signed.argmax()]!r} and "
            f"{cells[bare.argmax()]!r}. Give every number a percent sign, or none."
        )
    record_repair("a code in place of a number, such as C or #N/A, is missing", coded[codes].sum())
    return np.asarray(numbers[codes] / (100 if percent or signed.any() else 1))


def number_of(cell: str, mark: str | None, name: object) -> float:
    """One cell of the column `name`, without regard to any percent sign."""
    digits, size = _unscaled(cell)
    bare = _bare(digits)
    if mark is None and "," in bare and len(_marks(digits)) == 2:
        raise InputError(
            f"The number {cell!r} in the column {name!r} is ambiguous. Set decimal = ',' if its "
            "comma is the decimal mark, or decimal = '.' if it marks thousands."
        )
    if not _SPELLING[mark or "."].fullmatch(bare):
        raise InputError(
            f"The column {name!r} must hold numbers, but has {cell!r}. Write every number with "
            f"{mark or '.'!r} as its decimal mark, and leave a missing one blank."
        )
    bare = bare.replace(".", "").replace(",", ".") if mark == "," else bare.replace(",", "")
    return float(bare) * size
