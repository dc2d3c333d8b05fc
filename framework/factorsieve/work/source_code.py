"""The source code on which a component's work depends."""

import hashlib
import re
import site
import sys
import sysconfig
import time
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from factorsieve.contracts.component import Component
from factorsieve.contracts.parameters import Contents

_STARTED = time.time()
_STANDARD = sys.stdlib_module_names
_WRITTEN_IN_C = 1 << 8  # the flag of an immutable type
_IMPORT_STRING = re.compile(r"([A-Za-z_]\w*)(?:[.:][A-Za-z_]\w*)+")
_IMPORTS = re.compile(
    rb"\bfrom +(\w+)[\w.]* +import\b|(?:^|[;:]) *import +([\w., ]+)|import_module\([\"'](\w+)",
    re.MULTILINE,
)


def source_digest(contents: Contents) -> str | None:
    """Of the packages that define its classes and functions, and the editable ones they import.

    None if some of that code has no file, or was edited after it may have been loaded.
    """
    classes = [each for each in _ancestry(contents) if isinstance(each, type)]
    defining, modules = _defining(contents), modules_of(contents)
    if {"__main__", "__mp_main__"} & modules or any(map(_is_made_at_run_time, classes)):
        return None
    if not all(map(_locations, defining)):
        return None
    # An installed library is covered by the environment, but a plugin may be patched in place.
    own = {type(part).__module__.partition(".")[0] for part in contents.of_type(Component)}
    try:
        return _digest(modules, own)
    except OSError:
        return None


def modules_of(contents: Contents) -> set[str]:
    """The top-level modules of its code, and of any text in it that could be an import string."""
    matches = map(_IMPORT_STRING.fullmatch, contents.of_type(str))
    return (_defining(contents) | {found[1] for found in matches if found}) - _STANDARD


def _defining(contents: Contents) -> set[str]:
    names = (
        getattr(each, "__name__" if isinstance(each, ModuleType) else "__module__", None)
        for each in _ancestry(contents)
    )
    return {name.partition(".")[0] for name in names if name} - _STANDARD


def _ancestry(contents: Contents) -> list[object]:
    return [each for code in contents.code for each in getattr(code, "__mro__", [code])]


def _is_made_at_run_time(cls: type) -> bool:
    """Whether it is a Python class that its module does not hold under its name."""
    if cls.__flags__ & _WRITTEN_IN_C or cls.__name__.endswith("]"):  # or is a generic's alias
        return False
    found: object = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is not cls


def _digest(names: set[str], own: set[str]) -> str | None:
    waiting, seen, digests = list(names), set(_STANDARD), {}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        places = [place for place in _locations(name) if name in own or not _is_installed(place)]
        for file in (file for place in places for file in _files_at(place)):
            status = file.stat()
            if status.st_mtime > _STARTED:
                return None
            digests[file], imported = _read(file, status.st_mtime_ns, status.st_size)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


def _locations(top_level: str) -> list[Path]:
    """A package's folders, or a lone module's file. Nothing is imported."""
    if module := sys.modules.get(top_level):
        folders, file = getattr(module, "__path__", None), getattr(module, "__file__", None)
    elif spec := find_spec(top_level):
        folders, file = spec.submodule_search_locations, spec.origin
    else:
        return []
    return [Path(each) for each in folders or [file] if each and Path(each).exists()]


def _files_at(place: Path) -> list[Path]:
    """A lone module comes with its neighbours, which it may load by a computed name."""
    if place.is_dir():
        return [file for file in place.rglob("*") if file.suffix in (".py", ".so", ".pyd")]
    return [place] if _is_installed(place) else [place, *place.parent.glob("*.py")]


@lru_cache(maxsize=4096)
def _read(file: Path, *state: int) -> tuple[bytes, list[str]]:
    """Its digest, and the top-level names that it imports anywhere, inside functions too."""
    content = file.read_bytes()
    lines = b"\n".join(line for line in content.splitlines() if b"import" in line)
    listed = b",".join(b"".join(groups) for groups in _IMPORTS.findall(lines))
    names = re.findall(r"(?:^|,) *([A-Za-z_]\w*)", listed.decode("ascii", "ignore"))
    return hashlib.sha256(file.name.encode() + content).digest(), names


@cache
def _is_installed(place: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    if any(place.is_relative_to(folder) for folder in folders):
        return True
    # As `pip install --target` or a cluster's modules leave it.
    listed = re.compile(b"^" + re.escape(place.name.encode()) + b"[/,]", re.MULTILINE)
    return any(listed.search(file.read_bytes()) for file in place.parent.glob("*.dist-info/RECORD"))
