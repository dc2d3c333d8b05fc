"""Everything about a component that could change its answers, as a part of cache keys."""

import hashlib
import os
import platform
import shutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from factorsieve.contracts.component import Component, declared_files, files_state
from factorsieve.contracts.parameters import Contents
from factorsieve.settings import Settings
from factorsieve.work.source_code import source_digest


def digest(*parts: object) -> str:
    """SHA-256 of the parts' representations."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class Identity:
    """A component's settings, source code, files, libraries and hardware, in this process."""

    def __init__(self, component: object) -> None:
        contents = Contents(component)
        self._settings = contents.of_type(Settings)
        # Any text may turn out to name a file that it reads, whether or not it says so.
        self._files = [
            Path(each)
            for each in contents.objects
            if isinstance(each, str | Path) and os.path.isfile(each)  # noqa: PTH113  (never raises)
        ]
        source = source_digest(contents) if contents.is_complete else None
        self._outside = self._external_state()
        self.key = source and digest(contents.digest, source, self._outside, _environment())
        """None if its code cannot be pinned down: some of it was defined in a notebook, a script
        or a function, or was edited after this process started. Its work is then not cached."""

    def still_holds(self) -> bool:
        """False once a file that it reads has changed, as work done since may rest on either."""
        with suppress(OSError):
            return self._external_state() == self._outside
        return False

    def _external_state(self) -> str:
        own = [
            part.external_state() if isinstance(part, Component) else declared_files(part)
            for part in self._settings
        ]
        return Contents([own, [files_state(file) for file in self._files]]).digest


@cache
def _environment() -> str:
    """Every installed package, down to its files' digests, and the kind of machine."""
    records = {
        hashlib.sha256(record.read_bytes()).hexdigest()
        for folder in sys.path
        for record in Path(folder).glob("*.dist-info/RECORD")
    }
    packages = {info.name for folder in sys.path for info in Path(folder).glob("*.*-info")}
    processor = platform.machine(), np.show_config("dicts").get("SIMD Extensions")
    gpus = bool(shutil.which("nvidia-smi")), os.environ.get("CUDA_VISIBLE_DEVICES")
    return digest(sys.version, sorted(packages), sorted(records), processor, gpus)
