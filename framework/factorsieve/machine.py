"""The cores and the memory that this process may use, within any container's limits."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from factorsieve.errors import InputError

# A container's limit, its usage and its statistics, under cgroups of version 2 and 1.
_CGROUP = Path("/sys/fs/cgroup")
_MEMORY_FILES = (
    ("memory.max", "memory.current", "memory.stat"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
)


def usable_cores() -> int:
    """`OMP_NUM_THREADS` if it is set, and otherwise the cores that the process is allowed."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(asked) if asked.isdecimal() and int(asked) else _allowed_cores()


@cache
def _allowed_cores() -> int:
    import loky

    return int(loky.cpu_count())


def usable_memory() -> int:
    """The bytes that are free, within a container's limit and one on the address space."""
    import psutil

    room = [psutil.virtual_memory().available]
    for names in _MEMORY_FILES:
        with suppress(OSError, ValueError):  # no container, or no limit
            limit, used, text = ((_CGROUP / name).read_text() for name in names)
            statistics = dict(line.split() for line in text.splitlines())
            room.append(int(limit) - int(used) + int(statistics.get("inactive_file", 0)))
    if sys.platform == "linux":
        process = psutil.Process()
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(most - process.memory_info().vms)
    return max(0, int(min(room)))


def check_memory(needed: float, remedy: str) -> None:
    """Raise `InputError` for work that needs more bytes than are free. Call it in `check`."""
    if needed > (free := usable_memory()):
        raise InputError(
            f"it needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"{remedy}"
        )
