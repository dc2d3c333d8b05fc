"""Temporary folders that do not pile up when their process is killed."""

import hashlib
import os
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """A new one. Any that a process of this machine left behind when it died is removed."""
    import psutil

    # Machines and containers may share the folder, and number their processes apart.
    processes = Path("/proc/self/ns/pid")
    machine = f"{socket.gethostname()} {processes.stat().st_ino if processes.exists() else ''}"
    prefix = f"factorsieve-{hashlib.sha256(machine.encode()).hexdigest()[:8]}-"
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*-*"):
        with suppress(ValueError):
            if not psutil.pid_exists(int(folder.name.split("-")[2])):
                shutil.rmtree(folder, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", ignore_cleanup_errors=True)
