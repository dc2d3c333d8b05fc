"""An Optuna study in a folder, which resumes and which several processes can share."""

import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import psutil
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from factorsieve import InputError
from factorsieve.work import digest
from factorsieve_adapters.tuning.trials import CHECKPOINTS, Outcome

JOURNAL = "study.journal"
FORMAT_VERSION = 1
_BEFORE_PRUNING = 5


class Study:
    """The trials of one search. `terms` are what must not change while it goes on."""

    def __init__(self, folder: Path, terms: Mapping[str, Any], minimise: bool, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        folder.mkdir(parents=True, exist_ok=True)
        path = str(folder / JOURNAL)
        storage = optuna.storages.JournalStorage(
            JournalFileBackend(path, JournalFileOpenLock(path, grace_period=5))
        )
        self._seed = seed
        self.optuna = optuna.create_study(
            storage=storage,
            study_name="factorsieve",
            direction="minimize" if minimise else "maximize",
            load_if_exists=True,
        )
        if "terms" not in self.optuna.user_attrs:
            self.optuna.set_user_attr("format_version", FORMAT_VERSION)
            self.optuna.set_user_attr("terms", dict(terms))
        stored = self.optuna.user_attrs["terms"]
        if changed := [name for name, value in terms.items() if stored.get(name) != value]:
            raise InputError(
                f"The study in {folder} was started with other {' and '.join(changed)}, so its "
                "trials cannot be compared with new ones. Restore them, or use another folder."
            )
        self._release_orphans()

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.optuna.get_trials(deepcopy=False, states=states or None)

    @property
    def counted(self) -> list[FrozenTrial]:
        """Every trial that was or is being tried, but for those that were interrupted."""
        tried = self.trials()
        return [t for t in tried if t.state != TrialState.FAIL or "failure" in t.user_attrs]

    def ask(self) -> optuna.Trial:
        """A new trial. Its draws are seeded by its number, so a resumed study never repeats."""
        trial = self.optuna.ask()
        trial.set_user_attr(
            "owner", [socket.gethostname(), os.getpid(), psutil.Process().create_time()]
        )
        seed = int(digest(self._seed, trial.number)[:8], 16)
        self.optuna.sampler = optuna.samplers.TPESampler(seed=seed)
        return trial

    def bars(self) -> dict[int, float]:
        """The median rule: at each checkpoint, the median score of the trials that finished."""
        finished = self.trials(TrialState.COMPLETE)
        bars = {}
        for step in range(len(CHECKPOINTS)):
            scores = np.array([trial.intermediate_values.get(step, np.nan) for trial in finished])
            if np.isfinite(scores).sum() >= _BEFORE_PRUNING:
                bars[step] = float(np.nanmedian(scores))
        return bars

    def tell(self, trial: optuna.Trial, outcome: Outcome) -> None:
        for step, value in enumerate(outcome.scores[: len(CHECKPOINTS)]):
            trial.report(value, step)
        if not outcome.refusal and len(outcome.scores) <= len(CHECKPOINTS):
            self.optuna.tell(trial, state=TrialState.PRUNED)
        elif outcome.refusal or np.isnan(outcome.scores[-1]):
            trial.set_user_attr("failure", outcome.refusal or "The objective is undefined.")
            self.optuna.tell(trial, state=TrialState.FAIL)
        else:
            trial.set_user_attr("sharpe", None if np.isnan(outcome.sharpe) else outcome.sharpe)
            self.optuna.tell(trial, outcome.scores[-1])

    def abandon(self, number: int) -> None:
        """Mark a trial as interrupted, so that another takes its place."""
        with suppress(RuntimeError, ValueError):  # another process may just have done so
            self.optuna.tell(number, state=TrialState.FAIL, skip_if_finished=True)

    def best(self) -> FrozenTrial:
        if not self.trials(TrialState.COMPLETE):
            reasons = [trial.user_attrs.get("failure") for trial in self.counted]
            raise InputError(f"No trial gave a score. {next(filter(None, reasons), '')}")
        return self.optuna.best_trial

    def _release_orphans(self) -> None:
        """A killed process leaves its trials marked as running."""
        for trial in self.trials(TrialState.RUNNING):
            host, pid, born = trial.user_attrs.get("owner", (None, 0, 0))
            if host == socket.gethostname() and not _is_alive(pid, born):
                self.abandon(trial.number)


def _is_alive(pid: int, born: float) -> bool:
    try:
        process = psutil.Process(pid)
        return bool(abs(process.create_time() - born) < 2 and process.status() != "zombie")
    except psutil.NoSuchProcess:
        return False
