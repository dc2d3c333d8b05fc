"""A result on disk: CSV, Parquet and JSON, replaced whole or not at all."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from filelock import FileLock

from factorsieve.errors import InputError

FORMAT_VERSION = 2
MANIFEST = "run.json"
"""The file that holds a saved result's settings and format."""
_CSV = ("returns", "gross_returns", "turnover", "kappa", "market")
_PARQUET = {
    "positions": "weights.parquet",
    "records": "kappa_records.parquet",
    "shares": "member_weights.parquet",
    "forecasts": "forecasts.parquet",
    "factors": "factors.parquet",
    "assets": "assets.parquet",
    "observed": "observed_factors.parquet",
    "control_returns": "controls.parquet",
    "squares": "sums_of_squares.parquet",
    "importances": "importance.parquet",
}


class Stored(NamedTuple):
    """A table's file and its columns."""

    file: str
    columns: list[str]


LATER_TABLES = {
    "expected_returns": Stored(
        "expected_returns.parquet", ["date", "strategy", "asset", "expected", "outcome"]
    ),
    "forecast_risk": Stored(
        "forecast_risk.parquet", ["date", "strategy", "volatility", "tracking_error"]
    ),
    "benchmark_returns": Stored("benchmark_returns.parquet", ["date", "strategy", "return"]),
    "drift": Stored("drift.parquet", ["date", "strategy", "asset", "weight", "return"]),
    "orders": Stored("orders.parquet", ["date", "strategy", "asset", "current", "target"]),
    "last_holdings": Stored("last_holdings.parquet", ["strategy", "asset", "weight"]),
    "calendar": Stored("calendar.parquet", ["date", "strategy", "decided", "traded"]),
    "ledger": Stored(
        "ledger.parquet",
        ["date", "strategy", "spread", "impact", "borrow", "recovered", "frozen", "assumed"],
    ),
    "attributions": Stored("attribution.parquet", ["date", "strategy", "by", "part", "return"]),
    "exposures": Stored("exposures.parquet", ["date", "strategy", "by", "part", "exposure"]),
    "trusts": Stored("trust.parquet", ["date", "strategy", "part", "trust"]),
    "quotes": Stored(
        "quotes.parquet", ["date", "asset", "tradable", "shortable", "halted", "delisted", "return"]
    ),
}
"""The tables added since format 1, by field. A result that lacks one gets it empty, or migrated."""
_PARQUET |= {name: table.file for name, table in LATER_TABLES.items()}
_FILES = (*(f"{name}.csv" for name in (*_CSV, "summary")), *_PARQUET.values(), MANIFEST)
_STAGED, _SCRATCH = ".factorsieve-staged", ".factorsieve-scratch"


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{cell}" if is_formula else cell


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, so it cannot hold a result. Name a folder.")
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None


def check_output_folder(folder: Path, extra: Iterable[str] = ()) -> None:
    """Refuse a folder that cannot be written, or where saving would replace someone's file."""
    check_writable(folder)
    for name in sorted(written_files(folder).difference(extra)):
        if name.endswith(".toml") and (folder / name).exists():
            raise InputError(
                f"{folder} holds a tuning study, and saving here would remove its {name}. "
                "Choose another folder."
            )
    _check_nothing_foreign(folder, (*_FILES, *extra))


def _check_nothing_foreign(folder: Path, files: Iterable[str]) -> None:
    check_absent(folder, sorted(set(files) - written_files(folder)))


def check_absent(folder: Path, files: Iterable[str]) -> None:
    """Refuse to save if any of these files, which no earlier run claims, is in the folder."""
    for name in files:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} is not from an earlier run, and saving would replace it. "
                "Move it, or choose another folder."
            )


def save(folder: Path, fields: Mapping[str, Any], extra: Mapping[str, str]) -> None:
    """Write everything beside its destination, and only then move it into place."""
    with folder_lock(folder):
        _save(folder, extra, lambda staging: _write(staging, fields, extra))


def saved_files(folder: Path, most_bytes: float) -> dict[str, bytes]:
    """The files of a saved result, or none if they are larger than that."""
    with folder_lock(folder):
        paths = [folder / name for name in sorted(written_files(folder))]
        fits = sum(path.stat().st_size for path in paths) <= most_bytes
        return {path.name: path.read_bytes() for path in paths if fits}


def save_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """As `save`, from what `saved_files` gave."""

    def write(staging: Path) -> None:
        for name, content in files.items():
            (staging / name).write_bytes(content)

    with folder_lock(folder):
        _save(folder, files, write)


def folder_lock(folder: Path) -> FileLock:
    """Processes that share a study save into one folder. The lock lies outside it."""
    name = hashlib.sha256(f"{Path.home()}|{folder.resolve()}".encode()).hexdigest()[:32]
    return FileLock(Path(tempfile.gettempdir()) / f"factorsieve-{name}.lock")


def _save(folder: Path, extra: Iterable[str], write: Callable[[Path], None]) -> None:
    _finish_move(folder)
    check_output_folder(folder, extra)
    is_new = not folder.exists()
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    # Under the lock, whatever has these names was left by a process that was killed.
    beside = folder.absolute().with_name(f"{_SCRATCH}-{folder.absolute().name}")
    for stale in (beside, *folder.glob(f"{_SCRATCH}*")):
        shutil.rmtree(stale, ignore_errors=True)
    staging = beside if is_new else folder / _SCRATCH
    staging.mkdir()
    try:
        write(staging)
        staging.rename(folder if is_new else folder / _STAGED)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _finish_move(folder)


def add_files(folder: Path, extra: Mapping[str, str]) -> None:
    """Write text files beside a saved result, as its own: the next save may replace them."""
    with folder_lock(folder):
        _check_nothing_foreign(folder, extra)
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        manifest["files"] = list(dict.fromkeys([*manifest["files"], *extra]))
        _write_manifest(folder, manifest)  # first, so that a kill leaves no file unclaimed
        for file, text in extra.items():
            write_whole(folder / file, text)


def write_whole(path: Path, text: str) -> None:
    """Write a text file, whole or not at all."""
    path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=path.absolute().parent) as scratch:
        (Path(scratch) / "file").write_text(text, encoding="utf-8", newline="")
        (Path(scratch) / "file").replace(path)


def load(folder: Path) -> tuple[dict[str, Any], int]:
    """The fields of a saved result, and its format version."""
    with folder_lock(folder):
        _finish_move(folder)
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{folder} has no {MANIFEST}. Name the folder that a run wrote.")
        return _load(folder)


def _load(folder: Path) -> tuple[dict[str, Any], int]:
    with _reading(folder / MANIFEST):
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise ValueError("it was saved by a newer factorsieve; upgrade to read it")
        fields = {name: manifest[name] for name in ("settings", "data", "versions", "repairs")}
        columns = {name: pd.Index(manifest["columns"][name], dtype=str) for name in _CSV}
        checksums = dict(manifest["checksums"]) if version > 1 else {}
        files = set(manifest["files"])
    for file, checksum in checksums.items():
        with _reading(folder / file):
            if _checksum(folder / file) != checksum:
                raise ValueError("it has been cut short or changed since it was saved")
    for name, file in _PARQUET.items():
        with _reading(folder / file):
            if name in LATER_TABLES and file not in files:
                fields[name] = pd.DataFrame(columns=LATER_TABLES[name].columns)
            else:
                fields[name] = pd.read_parquet(folder / file)
    for name in _CSV:
        with _reading(path := folder / f"{name}.csv"):
            table = pd.read_csv(path, index_col=0, dtype=object)
            table = table.astype(int if name == "kappa" else float)  # exact to the last digit
            table.index = pd.to_datetime(table.index, format="%Y-%m-%d").as_unit("us")
            # The manifest has the names as typed; the header has them safe for spreadsheets.
            fields[name] = table.set_axis(columns[name], axis=1)
            if not checksums and not _is_whole(path, table, fields):
                raise ValueError("it has been cut short or changed since it was saved")
    return fields, version


def _is_whole(path: Path, table: pd.DataFrame, fields: Mapping[str, Any]) -> bool:
    """Format 1 has no checksums, but its Parquet files know the dates."""
    if path.stem == "kappa":
        has_dates = fields["positions"]["date"].isin(table.index).all()
    else:
        has_dates = table.index.equals(fields["observed"].index)
    return bool(has_dates) and path.read_bytes().endswith(b"\n")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The result in {path.parent} cannot be read: {path.name}: {error}."
        ) from None


def _checksum(path: Path) -> str:
    content = path.read_bytes()
    # Version control may change a text file's line ends.
    return hashlib.sha256(
        content.replace(b"\r", b"") if path.suffix == ".csv" else content
    ).hexdigest()


def _write(folder: Path, fields: Mapping[str, Any], extra: Mapping[str, str]) -> None:
    for name in _CSV:
        fields[name].rename(columns=as_text).to_csv(folder / f"{name}.csv", date_format="%Y-%m-%d")
    fields["summary"].rename(index=as_text).to_csv(folder / "summary.csv")
    for name, file in _PARQUET.items():
        fields[name].to_parquet(folder / file)
    for file, text in extra.items():
        (folder / file).write_text(text, encoding="utf-8", newline="")
    manifest = {
        "format_version": FORMAT_VERSION,
        "files": [*_FILES, *extra],
        "checksums": {
            file: _checksum(folder / file)
            for file in _FILES
            if file not in ("summary.csv", MANIFEST)
        },
        "columns": {name: list(fields[name].columns) for name in _CSV},
        **{name: fields[name] for name in ("settings", "data", "versions", "cautions")},
        "repairs": fields["repairs"].to_dict("records"),
    }
    _write_manifest(folder, manifest)


def _write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    write_whole(folder / MANIFEST, json.dumps(manifest, indent=1, ensure_ascii=False) + "\n")


def written_files(folder: Path) -> set[str]:
    """The files in `folder` that its manifest, or one still waiting to move in, claims."""
    claimed: set[str] = set()
    for manifest in (folder / MANIFEST, folder / _STAGED / MANIFEST):
        try:
            content = json.loads(manifest.read_text(encoding="utf-8"))
            claimed |= set(content["files"] if "format_version" in content else ())
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return claimed


def _finish_move(folder: Path) -> None:
    """Move a complete, staged result into its folder. After a kill, the next caller does."""
    staged = folder / _STAGED
    if not staged.is_dir():
        return
    if (staged / MANIFEST).exists():
        # An earlier run's report, say, must not stay beside numbers that it does not describe.
        outdated = written_files(folder) - written_files(staged)
        for path in folder.iterdir():
            if path.name in outdated:
                path.unlink()
    for path in sorted(staged.iterdir(), key=lambda path: path.name == MANIFEST):
        path.replace(folder / path.name)
    shutil.rmtree(staged)
