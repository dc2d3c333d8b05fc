"""Keeps a command from writing over anything that it reads."""

import os
from collections.abc import Iterable
from pathlib import Path

from factorsieve import InputError
from factorsieve.contracts import Contents
from factorsieve.results import written_files


def protect_inputs(out: Path, inputs: object, written: Iterable[str] = ()) -> None:
    """Refuse an output folder that is an input, or in which saving would replace one.

    Args:
        out: The folder to be written.
        inputs: Paths, or anything that holds them, such as an `Experiment`.
        written: The files to be written. Those of a result in `out` count too, as they are removed.
    """
    names = {*written, *written_files(out)}
    doomed = [path for path in (out, *(out / name for name in names)) if path.exists()]
    for each in Contents(inputs).objects:
        # Other text, such as a strategy's name, may happen to be that of the folder.
        is_path = isinstance(each, Path) or (isinstance(each, str) and Path(each).is_absolute())
        if is_path and os.path.exists(each) and any(path.samefile(each) for path in doomed):  # noqa: PTH110
            raise InputError(
                f"{each} is an input of this command, and writing to {out} would replace it. "
                "Choose another folder, or read a copy."
            )
