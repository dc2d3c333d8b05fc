"""Notices the files that plugins read for themselves, which no audit can vary."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from pydantic import BaseModel

from factorsieve.contracts.component import Component

_CODE = (".py", ".pyc", ".pyi", ".so", ".pyd", ".dll", ".dylib", ".nbi", ".nbc", ".pth")
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib")
_watches: list[tuple[dict[Path, str], set[Path]]] = []
"""For each open watch, the files read with their readers, and those written."""


@contextmanager
def files_read(parts: Iterable[object]) -> Iterator[dict[Path, str]]:
    """A dict of each file that a plugin reads inside the block, and the plugin's class.

    Compiled libraries open files unseen, so those that the `parts`' parameters name count too.
    """
    _listen()
    watch: tuple[dict[Path, str], set[Path]] = (dict(_named(list(parts), "")), set())
    _watches.append(watch)
    try:
        yield watch[0]
    finally:
        _watches.pop()


def _named(value: object, owner: str) -> Iterator[tuple[Path, str]]:
    if isinstance(value, BaseModel):
        owner = type(value).__name__ if isinstance(value, Component) else owner
        value = dict(value)
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _named(item, owner)
    elif owner and isinstance(value, str | Path):
        # A bare word may be a setting, and a folder's name by chance.
        is_path = isinstance(value, Path) or len(Path(value).parts) > 1 or Path(value).suffix
        if is_path and os.path.exists(value):  # noqa: PTH110 (it never raises)
            yield Path(value).resolve(), owner


@cache
def _listen() -> None:
    sys.addaudithook(_heard)  # Python offers no way to remove one


def _heard(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches or event not in ("open", "sqlite3.connect"):
        return
    if not isinstance(name := arguments[0], str | bytes | os.PathLike):
        return
    path = Path(os.fsdecode(name)).resolve()
    if path.suffix in _CODE or any(map(path.is_relative_to, _installed())):
        return
    read, written = _watches[-1]
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        written.add(path)
    elif path not in written and path.is_file() and (reader := _plugin(sys._getframe())):
        read.setdefault(path, reader)


@cache
def _installed() -> list[Path]:
    """Where libraries keep files of their own."""
    folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    return [Path(each).resolve() for each in (*folders, *site.getsitepackages(), *_SYSTEM)]


def _plugin(frame: FrameType | None) -> str | None:
    """The class of the innermost component, fitted model or predictor that is running."""
    while frame:
        cls = type(frame.f_locals.get("self"))
        if issubclass(cls, Component) or hasattr(cls, "factors") or hasattr(cls, "forecast"):
            return cls.__name__
        is_import = frame.f_code.co_name == "<module>"
        if is_import and any(map(Path(frame.f_code.co_filename).is_relative_to, _installed())):
            return None  # a library reads its own settings
        frame = frame.f_back
    return None
