"""One trial of a search: a walk-forward run, scored as it goes and stopped if it lags."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve import Cache, InputError, Panel, Result
from factorsieve.contracts import hooks
from factorsieve.engine import Backtest, Plan, Strategies, collect, replay_cached
from factorsieve_adapters.tuning.objectives import Objective, score, sign

CHECKPOINTS = (0.5, 0.75)
"""The shares of the scored periods at which a trial may be pruned."""


class Outcome(NamedTuple):
    """What came of a trial."""

    interim: Sequence[float] = ()
    """The first objective at each checkpoint that it reached."""
    values: Sequence[float] = ()
    """Each objective at the end, unless it was pruned."""
    sharpe: float = np.nan
    """Per period, whatever the objectives."""
    refusal: str | None = None

    def under(self, bars: Mapping[int, float], objective: str) -> "Outcome | None":
        """What the same settings would give against other bars, unless this stopped too soon."""
        for step, value in enumerate(self.interim):
            if sign(objective) * (value - bars.get(step, np.nan)) < 0:
                return Outcome(self.interim[: step + 1])
        return self if self.values or self.refusal else None


@dataclass(frozen=True)
class Trials:
    """What all trials share. `panel` gives data that ends where tuning must stop."""

    panel: Callable[[], Panel]
    settings: Backtest
    target: str
    objectives: Sequence[Objective]
    scored_from: pd.Timestamp
    cache: Cache

    def __call__(self, strategies: Strategies, bars: Mapping[int, float]) -> Outcome:
        """Run until a score at a checkpoint is worse than its bar."""
        try:
            return self._run(strategies, bars)
        except InputError as error:
            return Outcome(refusal=str(error))

    def _run(self, strategies: Strategies, bars: Mapping[int, float]) -> Outcome:
        plan = Plan(self.panel(), strategies, self.settings, hooks([]), self.cache)
        if "pinball" not in self.objectives:
            replay_cached(plan)
        scored = range(int(plan.market.dates.searchsorted(self.scored_from)) - 1, plan.times.stop)
        shares = CHECKPOINTS if len(self.objectives) == 1 else ()
        stops = [scored[int(share * (len(scored) - 1))] for share in shares]
        first, interim = self.objectives[0], []

        def so_far() -> Result:
            return collect(plan, brief="pinball" not in self.objectives)

        with closing(plan.walk()) as dates:
            for t in dates:
                for _ in range(stops.count(t)):
                    interim.append(score(so_far(), self.target, first, self.scored_from))
                    if pruned := Outcome(interim).under(bars, first):
                        return pruned
        result = so_far()
        if (result.returns[self.target] <= -1).any():  # its mean may still be the highest
            return Outcome(refusal="It lost everything.")
        sharpe, *values = (
            score(result, self.target, each, self.scored_from)
            for each in ("sharpe", *self.objectives)
        )
        return Outcome(interim, values, sharpe / np.sqrt(result.periods_per_year))
