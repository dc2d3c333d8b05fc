"""Notices the files that plugins read for themselves, which no audit can vary."""

import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from factorsieve.contracts.component import Component
from factorsieve.contracts.parameters import Contents

_CODE = (".py", ".pyc", ".pyi", ".so", ".pyd", ".dll", ".dylib", ".nbi", ".nbc", ".pth")
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib")
_watches: list[tuple[dict[Path, str], set[Path]]] = []
"""For each open watch, the files read with their readers, and those written."""


@contextmanager
def files_read(parts: object = None) -> Iterator[dict[Path, str]]:
    """A dict of each file that a plugin reads inside the block, and the plugin's class.

    Compiled libraries open files unseen, so those that the `parts` name count too.
    """
    _listen()
    watch: tuple[dict[Path, str], set[Path]] = (dict(_named(parts)), set())
    _watches.append(watch)
    try:
        yield watch[0]
    finally:
        _watches.pop()


def _named(parts: object) -> Iterator[tuple[Path, str]]:
    for component in Contents(parts).of_type(Component):
        for value in (*Contents(component).objects, *_constants(type(component))):
            # A bare word may be a setting, and a folder's name by chance.
            is_path = isinstance(value, str) and (len(Path(value).parts) > 1 or Path(value).suffix)
            if (is_path or isinstance(value, Path)) and os.path.exists(value):  # noqa: PTH110
                yield Path(value).resolve(), type(component).__name__


def _constants(cls: type) -> Iterator[str | Path]:
    """The text and the paths that a class's own methods hold, or take from their module."""
    for method in filter(inspect.isfunction, vars(cls).values()):
        shared = [method.__globals__.get(name) for name in method.__code__.co_names]
        values = (*method.__code__.co_consts, *shared)
        yield from (each for each in values if isinstance(each, str | Path))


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
    """The class of the innermost component, fitted model or predictor, or the module's name."""
    while frame:
        cls = type(frame.f_locals.get("self"))
        if issubclass(cls, Component) or hasattr(cls, "factors") or hasattr(cls, "forecast"):
            return cls.__name__
        if frame.f_code.co_name == "<module>":
            # A library reads settings of its own as it is imported, and a script its input.
            module, file = frame.f_globals.get("__name__"), Path(frame.f_code.co_filename)
            is_library = any(map(file.is_relative_to, _installed()))
            return None if is_library or module == "__main__" else module
        frame = frame.f_back
    return None
