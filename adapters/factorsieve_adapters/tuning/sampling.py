"""Runs a study's trials, in such a way that neither workers nor a kill change any of them."""

import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait

import numpy as np
import optuna
from optuna.samplers import PartialFixedSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from factorsieve import InputError
from factorsieve.engine import Strategies
from factorsieve.work import digest, submitter
from factorsieve_adapters.tuning.space import SearchSpace
from factorsieve_adapters.tuning.studies import Study, turn_of
from factorsieve_adapters.tuning.trials import CHECKPOINTS, Outcome, Trials

_BEFORE_PRUNING = 5
_RANDOM_TRIALS = 10


class Sampling:
    """Each trial is drawn and pruned by what the trials at least `at_once` turns before it gave.

    So that many can run side by side, and the search is the same however many do.
    """

    def __init__(
        self, study: Study, space: SearchSpace, run: Trials, at_once: int, prune: bool
    ) -> None:
        self.study, self.space, self.run = study, space, run
        self.at_once, self.prune = at_once, prune
        self._running: dict[Future[Outcome], tuple[optuna.Trial, int]] = {}

    def until(self, total: int, executor: Executor | None, progress: Callable[[int], None]) -> None:
        """Go on until the study has `total` trials."""
        study, running = self.study, self._running
        width = getattr(executor, "count", 2) if executor else 1
        try:
            while running or study.wants_more(total):
                while len(running) < width and study.wants_more(total) and self._may_begin():
                    self._begin(executor)
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    study.tell(running[future][0], future.result())
                    del running[future]
                progress(len(study.counted) - len(running))
        finally:
            for future, (trial, _) in running.items():
                future.cancel()
                study.abandon(trial.number)

    def _may_begin(self) -> bool:
        last_known = self.study.free_turn() - self.at_once
        return all(turn > last_known for _, turn in self._running.values())

    def _begin(self, executor: Executor | None) -> None:
        (trial, turn), future = self.study.ask(), Future[Outcome]()
        self._running[future] = trial, turn
        finished = [t for t in self.study.counted if t.state.is_finished()]
        known = [each for each in finished if turn_of(each) <= turn - self.at_once]
        try:
            strategies = self._draw(trial, turn, known)
        except InputError as error:  # each value is sound, but not these together
            future.set_result(Outcome(refusal=str(error)))
            return
        bars = _bars(known) if self.prune else {}
        twins = (self.study.outcome(each) for each in finished if each.params == trial.params)
        outcomes = (twin.under(bars, self.run.objectives[0]) for twin in twins)
        if outcome := next(filter(None, outcomes), None):
            future.set_result(outcome)
        elif executor:
            parts = [part for each in strategies.values() for part in each.components]
            submitted = submitter(executor, parts)(self.run, strategies, bars)
            self._running[submitted] = self._running.pop(future)
        else:
            future.set_result(self.run(strategies, bars))

    def _draw(self, trial: optuna.Trial, turn: int, known: list[FrozenTrial]) -> Strategies:
        seed = int(digest(self.study.seed, turn)[:8], 16)
        startup = max(_RANDOM_TRIALS - self.at_once // 2, 1)
        sampler = TPESampler(seed=seed, n_startup_trials=startup)
        view = optuna.create_study(directions=self.study.optuna.directions, sampler=sampler)
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            view.add_trials(known)
            self.space.draw(drawn := view.ask())
            self.study.optuna.sampler = PartialFixedSampler(drawn.params, RandomSampler())
        return self.space.apply(self.space.draw(trial))


def _bars(trials: list[FrozenTrial]) -> dict[int, float]:
    """The median rule: at each checkpoint, the median score of the trials that finished."""
    complete, bars = [trial for trial in trials if trial.state == TrialState.COMPLETE], {}
    for step in range(len(CHECKPOINTS)):
        scores = np.array([trial.intermediate_values.get(step, np.nan) for trial in complete])
        if np.isfinite(scores).sum() >= _BEFORE_PRUNING:
            bars[step] = float(np.nanmedian(scores))
    return bars
