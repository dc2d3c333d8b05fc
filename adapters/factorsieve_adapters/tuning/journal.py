"""Optuna's journal file, mended where a kill or a full disk has torn a line."""

import json
import os
from pathlib import Path

from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from factorsieve import InputError

_RECORD = b'{"op_code"'


def open_journal(path: Path) -> JournalStorage:
    """The storage, less any record that was only half written."""
    path.touch()
    lock = _MendingLock(path)
    lock.acquire()
    try:
        _drop_torn_records(path)
    finally:
        lock.release()
    return JournalStorage(JournalFileBackend(str(path), lock))


class _MendingLock(JournalFileOpenLock):
    """Optuna takes it before each write, which must not carry on another process's torn line."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), grace_period=5)
        self._path = path

    def acquire(self) -> bool:
        super().acquire()
        with self._path.open("r+b") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            if file.read(1) not in (b"", b"\n"):
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)
        return True


def _drop_torn_records(path: Path) -> None:
    """A writer that did not mend first has put its own record on the end of the torn one."""
    lines = path.read_bytes().splitlines(keepends=True)
    whole = [line if _is_record(line) else line[line.rfind(_RECORD) :] for line in lines]
    while whole and not _is_record(whole[-1]):
        whole.pop()
    for number, line in enumerate(whole, 1):
        # Later records refer to trials by their position, so none can be skipped.
        if not _is_record(line):
            raise InputError(
                f"Line {number} of {path} is damaged. Delete it and the lines after it to keep "
                "the earlier trials, or use another folder."
            )
    if whole != lines:
        mended = path.with_suffix(".mended")
        mended.write_bytes(b"".join(whole))
        mended.replace(path)


def _is_record(line: bytes) -> bool:
    try:
        return line.startswith(_RECORD) and bool(json.loads(line))
    except ValueError:
        return False
