"""A disposable store on disk for fits and forecasts."""

import hashlib
import os
import pickle
import tempfile
import time
import warnings
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from factorsieve.errors import InputError

_SUFFIX = ".fscache"


class Cache:
    """One file an entry, each with a checksum. Several processes may share the folder.

    Entries are pickles, and loading one can run code: use a folder that only you can write to.
    Past `max_gb`, the entries that were used longest ago go first.
    """

    def __init__(self, folder: str | PathLike[str], max_gb: float = 5.0) -> None:
        self.folder = Path(folder).expanduser().absolute()
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"The cache {self.folder} is a file. Name a folder.")
        if not 0 <= max_gb <= 1e6:
            raise InputError(f"The cache's cap must be from 0 to 1,000,000 GB, not {max_gb}.")
        self.max_bytes = int(max_gb * 1e9)
        self._written = self.max_bytes  # so that the first write tidies up after earlier runs
        self._has_warned = False

    def get(self, key: str) -> Any:
        """The value, or None if it is absent or damaged."""
        path = self.folder / f"{key}{_SUFFIX}"
        try:
            content = path.read_bytes()
            if content[:32] != hashlib.sha256(key.encode() + content[32:]).digest():
                return None
            value = pickle.loads(content[32:])
        except Exception:
            return None
        with suppress(OSError):
            os.utime(path)
        return value

    def put(self, key: str, value: object) -> None:
        """Store the value. A run does not need that to succeed, so a failure is only a warning."""
        try:
            content = pickle.dumps(value, protocol=5)
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(_SUFFIX, "partial-", self.folder)
            try:
                with os.fdopen(handle, "wb") as file:
                    file.write(hashlib.sha256(key.encode() + content).digest() + content)
                Path(name).replace(self.folder / f"{key}{_SUFFIX}")
            finally:
                Path(name).unlink(missing_ok=True)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else error
            if not self._has_warned:
                warnings.warn(f"Some work was not cached in {self.folder}: {cause}", stacklevel=1)
            self._has_warned = True
            return
        self._written += len(content)
        if self._written > self.max_bytes / 10:
            self.trim()

    def usage(self) -> tuple[int, int]:
        """The number of entries, and their size in bytes."""
        entries = self._entries()
        return len(entries), sum(size for _, size, _ in entries)

    def trim(self, max_bytes: int | None = None) -> None:
        """Delete entries until the rest fit. Other files in the folder are never touched."""
        for path in self.folder.glob(f"partial-*{_SUFFIX}"):
            with suppress(OSError):  # what a killed process was writing
                if path.stat().st_mtime < time.time() - 600:
                    path.unlink()
        room, self._written = self.max_bytes if max_bytes is None else max_bytes, 0
        for _, size, path in sorted(self._entries(), reverse=True):
            if (room := room - size) <= 0:
                with suppress(OSError):
                    path.unlink()

    def _entries(self) -> list[tuple[int, int, Path]]:
        entries = []
        for path in self.folder.glob(f"*{_SUFFIX}"):
            with suppress(OSError):  # another process may be trimming
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        return entries
