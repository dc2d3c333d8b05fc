"""An Optuna study in a folder, which resumes and which several processes can share."""

import os
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import psutil
from optuna.trial import FrozenTrial, TrialState

from factorsieve import InputError
from factorsieve.work import digest
from factorsieve_adapters.tuning.journal import open_journal
from factorsieve_adapters.tuning.trials import CHECKPOINTS, Outcome

JOURNAL = "study.journal"
FORMAT_VERSION = 2
_BEFORE_PRUNING = 5


class Study:
    """The trials of one search. `terms` are what must not change while it goes on.

    Another release may account differently and have other defaults, so its scores are never
    mixed with ours: the journal holds an Optuna study for each, and the trials of the one before
    are scored again. Only `chosen`, the part of the terms that the user spelt out, must match it.
    """

    def __init__(
        self,
        folder: Path,
        terms: Mapping[str, Any],
        minimise: bool,
        seed: int,
        chosen: Mapping[str, Any] | None = None,
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        folder.mkdir(parents=True, exist_ok=True)
        storage, self._seed = open_journal(folder / JOURNAL), seed
        name, names = f"factorsieve {version('factorsieve')}", optuna.get_all_study_names(storage)
        before = names[: names.index(name)] if name in names else names
        self._earlier = [optuna.load_study(study_name=each, storage=storage) for each in before]
        if self._earlier and name not in names:
            stored = self._earlier[-1].user_attrs.get("terms", {})
            _refuse(folder, [k for k, v in (chosen or {}).items() if _clash(stored.get(k, v), v)])
        self.optuna = optuna.create_study(
            storage=storage,
            study_name=name,
            direction="minimize" if minimise else "maximize",
            load_if_exists=True,
        )
        if "terms" not in self.optuna.user_attrs:
            self.optuna.set_user_attr("format_version", FORMAT_VERSION)
            self.optuna.set_user_attr("terms", dict(terms))
        stored = self.optuna.user_attrs["terms"]
        _refuse(folder, [term for term, value in terms.items() if stored.get(term) != value])
        self._release_orphans()
        self.rescored = self._take_over()
        """How many trials of another release this call scores again."""

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.optuna.get_trials(deepcopy=False, states=states or None)

    @property
    def counted(self) -> list[FrozenTrial]:
        """Every trial that was or is being tried, but for those that were interrupted."""
        return [t for t in self.trials() if _counts(t) and t.state != TrialState.WAITING]

    def wants_more(self, total: int) -> bool:
        """Whether to begin another trial."""
        return len(self.counted) < total or bool(self.trials(TrialState.WAITING))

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

    def look(self, winner: FrozenTrial) -> int:
        """Note a look at the held-back periods, and count the winners that have had one."""
        looks = sorted({*self.optuna.user_attrs.get("looks", []), winner.number})
        self.optuna.set_user_attr("looks", looks)
        return len(
            {
                tuple(sorted(trial.params.items()))
                for study in (*self._earlier, self.optuna)
                for trial in study.get_trials(deepcopy=False)
                if trial.number in study.user_attrs.get("looks", [])
            }
        )

    def _take_over(self) -> int:
        """Queue the trials of the release before that have no new score yet."""
        taken = {trial.user_attrs.get("earlier") for trial in self.trials() if _counts(trial)}
        for trial in self._earlier[-1].get_trials(deepcopy=False) if self._earlier else ():
            if _counts(trial) and trial.params and trial.number not in taken:
                self.optuna.enqueue_trial(trial.params, {"earlier": trial.number})
        return len(self.trials(TrialState.WAITING))

    def _release_orphans(self) -> None:
        """A killed process leaves its trials marked as running."""
        running = self.trials(TrialState.RUNNING)
        if unsigned := {trial.number for trial in running if "owner" not in trial.user_attrs}:
            time.sleep(1)  # a process that is alive signs a trial as soon as it has begun it
        for trial in self.trials(TrialState.RUNNING):
            host, pid, born = trial.user_attrs.get("owner", (None, 0, 0))
            died = host == socket.gethostname() and not _is_alive(pid, born)
            if died or (host is None and trial.number in unsigned):
                self.abandon(trial.number)


def _counts(trial: FrozenTrial) -> bool:
    return trial.state != TrialState.FAIL or "failure" in trial.user_attrs


def _clash(stored: Any, chosen: Any) -> bool:
    """Whether they differ in anything that both have."""
    if isinstance(stored, dict) and isinstance(chosen, dict):
        return any(_clash(stored[key], chosen[key]) for key in stored.keys() & chosen.keys())
    return bool(stored != chosen)


def _refuse(folder: Path, changed: list[str]) -> None:
    if changed:
        raise InputError(
            f"The study in {folder} was started with other {' and '.join(changed)}, so its "
            "trials cannot be compared with new ones. Restore them, or use another folder."
        )


def _is_alive(pid: int, born: float) -> bool:
    try:
        process = psutil.Process(pid)
        return bool(abs(process.create_time() - born) < 2 and process.status() != "zombie")
    except psutil.NoSuchProcess:
        return False
