"""An Optuna study in a folder, which resumes and which several processes can share."""

import os
import socket
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
import psutil
from optuna.exceptions import ExperimentalWarning
from optuna.trial import FrozenTrial, TrialState

from factorsieve import InputError
from factorsieve_adapters.tuning.journal import open_journal
from factorsieve_adapters.tuning.objectives import sign
from factorsieve_adapters.tuning.trials import Outcome

JOURNAL = "study.journal"
FORMAT_VERSION = 2
_FOR_IMPORTANCE = 5


class Study:
    """The trials of one search. `terms` are what must not change while it goes on.

    Another release may account differently and have other defaults, so its scores are never
    mixed with ours: the journal holds an Optuna study for each, and the trials of the one before
    are scored again. Only `chosen`, the part of the terms that the user spelt out, must match it.
    A `title` tells apart the searches of one walk forward.
    """

    def __init__(
        self,
        folder: Path,
        terms: Mapping[str, Any],
        objectives: Sequence[str],
        seed: int,
        chosen: Mapping[str, Any] | None = None,
        title: str = "",
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        folder.mkdir(parents=True, exist_ok=True)
        storage, self.seed = open_journal(folder / JOURNAL), seed
        self._objectives, self._signs = objectives, np.array([sign(each) for each in objectives])
        name = f"factorsieve {version('factorsieve')} {title}".strip()
        names = [n for n in optuna.get_all_study_names(storage) if n.split()[2:] == title.split()]
        before = names[: names.index(name)] if name in names else names
        self._earlier = [optuna.load_study(study_name=each, storage=storage) for each in before]
        if self._earlier and name not in names:
            stored = self._earlier[-1].user_attrs.get("terms", {})
            _refuse(folder, [k for k, v in (chosen or {}).items() if _clash(stored.get(k, v), v)])
        self.optuna = optuna.create_study(
            storage=storage,
            study_name=name,
            directions=["maximize" if each > 0 else "minimize" for each in self._signs],
            load_if_exists=True,
        )
        if "terms" not in self.optuna.user_attrs:
            self.optuna.set_user_attr("format_version", FORMAT_VERSION)
            self.optuna.set_user_attr("terms", dict(terms))
            with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
                self.optuna.set_metric_names(list(objectives))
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
        begun = (t for t in self.trials() if _counts(t) and t.state != TrialState.WAITING)
        return sorted(begun, key=turn_of)

    def wants_more(self, total: int) -> bool:
        """Whether to begin another trial."""
        return len(self.counted) < total or bool(self.trials(TrialState.WAITING))

    def free_turn(self, number: float = np.inf) -> int:
        """The first that no trial has, nor is about to take in another process before `number`."""
        turns = [(trial.number, trial.user_attrs.get("turn")) for trial in self.counted]
        taken = {turn for _, turn in turns}
        ahead = sum(turn is None and other < number for other, turn in turns)
        return next(islice((turn for turn in count() if turn not in taken), ahead, None))

    def ask(self) -> tuple[optuna.Trial, int]:
        """A new trial and its turn, which is that of an interrupted one if there is any."""
        trial = self.optuna.ask()
        trial.set_user_attr(
            "owner", [socket.gethostname(), os.getpid(), psutil.Process().create_time()]
        )
        trial.set_user_attr("turn", turn := self.free_turn(trial.number))
        return trial, turn

    def tell(self, trial: optuna.Trial, outcome: Outcome) -> None:
        for step, value in enumerate(outcome.interim):
            trial.report(value, step)
        if outcome.refusal or np.isnan(outcome.values).any():
            trial.set_user_attr("failure", outcome.refusal or "The objective is undefined.")
            self.optuna.tell(trial, state=TrialState.FAIL)
        elif not outcome.values:
            self.optuna.tell(trial, state=TrialState.PRUNED)
        else:
            trial.set_user_attr("sharpe", None if np.isnan(outcome.sharpe) else outcome.sharpe)
            self.optuna.tell(trial, outcome.values)

    @staticmethod
    def outcome(trial: FrozenTrial) -> Outcome:
        """What `tell` was told of a finished trial."""
        sharpe = trial.user_attrs.get("sharpe")
        return Outcome(
            list(trial.intermediate_values.values()),
            trial.values if trial.state == TrialState.COMPLETE else (),
            np.nan if sharpe is None else sharpe,
            trial.user_attrs.get("failure"),
        )

    def abandon(self, number: int) -> None:
        """Mark a trial as interrupted, so that another takes its place."""
        with suppress(RuntimeError, ValueError):  # another process may just have done so
            self.optuna.tell(number, state=TrialState.FAIL, skip_if_finished=True)

    def front(self) -> list[FrozenTrial]:
        """The trials that no other beats on every objective; of equal ones, the first."""
        if not self.trials(TrialState.COMPLETE):
            reasons = [trial.user_attrs.get("failure") for trial in self.counted]
            raise InputError(f"No trial gave a score. {next(filter(None, reasons), '')}")
        latest_first = sorted(self.optuna.best_trials, key=turn_of, reverse=True)
        distinct = {tuple(trial.values): trial for trial in latest_first}
        return sorted(distinct.values(), key=lambda trial: -self._signs[0] * trial.values[0])

    def best(self) -> FrozenTrial:
        """The nearest to the best of each objective, in units of their ranges on the front."""
        front = self.front()
        values = self._signs * np.array([trial.values for trial in front])
        gaps = (values.max(axis=0) - values) / np.maximum(np.ptp(values, axis=0), 1e-300)
        return front[int(np.square(gaps).sum(axis=1).round(12).argmin())]

    def table(self) -> pd.DataFrame:
        """A row for each trial that counts, in the order of their turns."""
        several = len(self._objectives) > 1
        names = [f"values_{each}" for each in self._objectives] if several else ["value"]
        rows = [
            {"number": trial.number}
            | dict(zip(names, trial.values or [np.nan] * len(names), strict=True))
            | {f"params_{path}": value for path, value in sorted(trial.params.items())}
            | {"state": trial.state.name}
            for trial in self.counted
        ]
        return pd.DataFrame(rows)

    def importance(self) -> dict[str, float]:
        """By PED-ANOVA, for the first objective. Nothing if too few trials finished."""
        if len(self.trials(TrialState.COMPLETE)) < _FOR_IMPORTANCE:
            return {}
        with warnings.catch_warnings(action="ignore"):
            return optuna.importance.get_param_importances(
                self.optuna,
                evaluator=optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25),
                target=lambda trial: float(-self._signs[0] * trial.values[0]),
            )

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


def turn_of(trial: FrozenTrial) -> int:
    """Its place in the search. Unlike its number, that does not count interrupted trials."""
    return int(trial.user_attrs.get("turn", trial.number))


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
