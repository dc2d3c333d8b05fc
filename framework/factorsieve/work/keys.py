"""Everything about a component that could change its answers, as a part of cache keys."""

import hashlib
import inspect
import os
import platform
import shutil
import site
import sys
import sysconfig
import time
from functools import cache
from pathlib import Path

import numpy as np

from factorsieve.contracts.component import Component

_STARTED = time.time()


def digest(*parts: object) -> str:
    """SHA-256 of the parts' representations."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def identity(component: Component) -> str | None:
    """A digest of its settings, source code, files, libraries and hardware.

    None if its code cannot be pinned down: it was defined in a notebook, a script or a function,
    or was edited after this process started. Its work is then not cached.
    """
    sources = [_source(type(part)) for part in _with_parts(component)]
    if None in sources:
        return None
    outside = [part.external_state() for part in _with_parts(component)]
    return digest(component.model_dump_json(), sources, outside, _environment())


def _with_parts(component: Component) -> list[Component]:
    inner = [value for value in vars(component).values() if isinstance(value, Component)]
    return [component, *(part for value in inner for part in _with_parts(value))]


def _source(cls: type) -> str | None:
    if cls.__module__ == "__main__" or "<locals>" in cls.__qualname__:
        return None
    own = cls.__module__.partition(".")[0]
    waiting, seen, files = [own, "factorsieve"], set(), set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        # An installed library is covered by its version. Other code may be edited at any time.
        file = getattr(sys.modules.get(name), "__file__", None)
        if name not in (own, "factorsieve") and file and _is_installed(Path(file)):
            continue
        if not (found := _files_of(name)) and name == own:
            return None
        files.update(found)
        waiting += _imported_by(name)
    if any(file.stat().st_mtime > _STARTED for file in files):
        return None
    contents = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return digest(cls.__module__, cls.__qualname__, contents)


def _files_of(top_level: str) -> list[Path]:
    """A package's source files, or a lone module's with its neighbours, which it may import."""
    module = sys.modules.get(top_level)
    if folders := getattr(module, "__path__", None):
        return [file for folder in folders for file in Path(folder).rglob("*.py")]
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file():
        return []
    return [file] if _is_installed(file) else [file, *file.parent.glob("*.py")]


def _imported_by(top_level: str) -> set[str]:
    """The top-level names of whatever the package's loaded modules refer to."""
    names = set()
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == top_level:
            for value in list(vars(module).values()):
                if inspect.ismodule(value):
                    names.add(value.__name__)
                elif inspect.isclass(value) or inspect.isfunction(value):
                    names.add(str(value.__module__))
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def _is_installed(file: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(file.is_relative_to(folder) for folder in folders)


@cache
def _environment() -> str:
    """Every installed version, and what decides the device and precision, without importing any."""
    packages = {info.name for folder in sys.path for info in Path(folder).glob("*.dist-info")}
    processor = platform.machine(), np.show_config("dicts").get("SIMD Extensions")
    gpus = bool(shutil.which("nvidia-smi")), os.environ.get("CUDA_VISIBLE_DEVICES")
    return digest(sys.version, sorted(packages), processor, gpus)
