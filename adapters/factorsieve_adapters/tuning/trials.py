"""One trial of a search: a walk-forward run, scored as it goes and stopped if it lags."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from factorsieve import Cache, InputError, Panel, Result
from factorsieve.contracts import hooks
from factorsieve.data import When
from factorsieve.engine import Backtest, Plan, Strategies, collect

Objective = Literal["sharpe", "sortino", "volatility", "pinball"]
LOWER_IS_BETTER = ("volatility", "pinball")
CHECKPOINTS = (0.5, 0.75)
"""The shares of the tuning period at which a trial may be pruned."""


def score(
    result: Result,
    target: str,
    objective: Objective,
    start: When | None = None,
    end: When | None = None,
) -> float:
    """The objective, net of costs, over a sub-period. NaN if it is undefined."""
    if objective != "pinball":
        return float(result.summary(start, end)[objective][target])
    losses = result.calibration(start, end)["pinball"]
    return float(losses.mean()) if len(losses) else np.nan


class Outcome(NamedTuple):
    """A trial's scores at the checkpoints, and then its final one unless it was pruned."""

    scores: list[float]
    sharpe: float = np.nan
    """Per period, whatever the objective."""
    refusal: str | None = None


@dataclass(frozen=True)
class Trials:
    """What all trials share. `panel` gives data that ends where tuning must stop."""

    panel: Callable[[], Panel]
    settings: Backtest
    target: str
    objective: Objective
    cache: Cache

    def __call__(self, strategies: Strategies, bars: Mapping[int, float]) -> Outcome:
        """Run until a score at a checkpoint is worse than its bar."""
        try:
            return self._run(strategies, bars)
        except InputError as error:
            return Outcome([], refusal=str(error))

    def _run(self, strategies: Strategies, bars: Mapping[int, float]) -> Outcome:
        plan = Plan(self.panel(), strategies, self.settings, hooks([]), self.cache)
        stops = [plan.times[int(share * (len(plan.times) - 1))] for share in CHECKPOINTS]
        sign, scores = -1 if self.objective in LOWER_IS_BETTER else 1, []

        def so_far() -> Result:
            return collect(plan, brief=self.objective != "pinball")

        with closing(plan.walk()) as dates:
            for t in dates:
                for _ in range(stops.count(t)):
                    scores.append(score(so_far(), self.target, self.objective))
                    if sign * scores[-1] < sign * bars.get(len(scores) - 1, np.nan):
                        return Outcome(scores)
        result = so_far()
        sharpe = score(result, self.target, "sharpe") / np.sqrt(result.periods_per_year)
        return Outcome([*scores, score(result, self.target, self.objective)], sharpe)
