"""Progress bars, as an observer of the loop."""

from typing import Any

import pandas as pd
from rich.console import Console
from rich.markup import escape
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)

from factorsieve import hookimpl

_MOST_BARS = 12


class ProgressBars:
    """A bar per strategy on standard error. Use it as `with ProgressBars() as bars:`."""

    def __init__(self, shown: bool = True) -> None:
        self._progress = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[date]}"),
            TimeElapsedColumn(),
            console=Console(stderr=True, quiet=not shown),
            refresh_per_second=2,
            disable=not shown,
        )
        self._tasks: dict[str, TaskID] = {}

    def __enter__(self) -> "ProgressBars":
        return self

    def __exit__(self, *error: object) -> None:
        if self._progress.live.is_started:
            self._progress.stop()

    def count(self, label: str, done: int, total: int) -> None:
        """Show how far some other work is."""
        if label not in self._tasks:
            self._tasks[label] = self._progress.add_task(label, total=total, date="")
            self._progress.start()
        self._progress.update(self._tasks[label], completed=done)

    @hookimpl
    def factorsieve_run_started(self, settings: dict[str, Any], dates: pd.DatetimeIndex) -> None:
        names = [*settings["strategies"], *settings["ensembles"]]
        together = {f"{len(names)} strategies": names}
        bars = together if len(names) > _MOST_BARS else {name: [name] for name in names}
        for label, covered in bars.items():
            task = self._progress.add_task(escape(label), total=len(dates) * len(covered), date="")
            self._tasks |= dict.fromkeys(covered, task)
        self._progress.start()

    @hookimpl
    def factorsieve_decision_made(self, strategy: str, date: pd.Timestamp) -> None:
        self._progress.update(self._tasks[strategy], advance=1, date=f"{date:%F}")

    @hookimpl
    def factorsieve_work_done(self, task: str, done: int, total: int) -> None:
        self.count(task, done, total)

    @hookimpl
    def factorsieve_run_finished(self) -> None:
        self.__exit__()
