"""`tune`: Optuna searches that see data up to a date, and one honest look at what followed."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from factorsieve import Cache, Ensemble, Panel, Result, Strategy, backtest
from factorsieve.data import When
from factorsieve.engine import Backtest, Strategies
from factorsieve.results import deflated_sharpe, only
from factorsieve.work import shared
from factorsieve_adapters.scratch import scratch_folder
from factorsieve_adapters.tuning.findings import Tuning
from factorsieve_adapters.tuning.objectives import Objective, p_value, score
from factorsieve_adapters.tuning.space import SearchSpace
from factorsieve_adapters.tuning.stages import (
    UNTUNED,
    Search,
    Stage,
    renamed,
    stages,
    target_of,
    track,
    with_members,
)
from factorsieve_adapters.tuning.trials import Trials

if TYPE_CHECKING:
    from factorsieve_adapters.tuning.studies import Study


def tune(
    panel: Panel,
    strategies: Strategies,
    space: Mapping[str, Any],
    *,
    until: When | Sequence[When],
    every: int | Literal["monthly", "quarterly", "yearly"] | None = None,
    lookback: int | Literal["expanding"] | None = None,
    target: str | None = None,
    objective: Objective | Sequence[Objective] = "sharpe",
    trials: int = 50,
    prune: bool = True,
    at_once: int = 8,
    folder: str | PathLike[str] | None = None,
    cache: Cache | str | PathLike[str] | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Tuning:
    """Search for the values that make `target` best up to `until`, then score what followed.

    Args:
        space: By path, such as `"boot.selector.lookback"`: `{"low": 6, "high": 36}`, with
            `"log": True` if wanted, or a list of choices.
        until: The last period that tuning may see. With a list of dates it walks forward: it
            searches at each, and trades that choice until the next.
        every: Walk forward from `until`, with this time or number of periods between searches.
        lookback: How many of the latest periods score a trial, or `"expanding"`. By default, as
            many as the first search has.
        target: The strategy or ensemble to score, if there is more than one candidate.
        objective: One or several. Of several, the winner is the point of their front that is
            nearest to the best of each, and no trial is pruned.
        trials: The total for each search, those of earlier or parallel calls included.
        prune: Stop a trial that is below the median halfway or three quarters through.
        at_once: The most trials that may run side by side. Each learns only from those that
            began at least so many before it, so workers never change the outcome.
        folder: Where the study is kept, so that it can resume or be shared.
        cache: As in `backtest`. Without one, trials share their work through a temporary one.
        executor: Runs trials side by side.
        progress: Called with the number of trials finished, and their total.
        settings: Other arguments of `backtest`. `controls` and `explain` apply only to the final
            result, and may differ when a study resumes.
    """
    arguments = locals() | {"space": dict(space)}
    search = Search(**{name: arguments[name] for name in Search.model_fields})
    target = target_of(strategies, target)
    dimensions = SearchSpace(space, with_members(strategies, target))
    planned = stages(panel, dimensions.strategies, Backtest(**settings), search)
    with scratch_folder() as scratch:
        store = cache if isinstance(cache, Cache) else Cache(cache or Path(scratch) / "cache")
        tuner = _Tuner(
            panel, target, dimensions, search, settings, Path(folder or scratch), store, executor
        )
        studies, total = {}, len(planned) * trials
        for place, stage in enumerate(planned):

            def report(done: int, before: int = place * trials) -> None:
                if progress:
                    progress(before + done, total)

            studies[stage.date] = tuner.study(stage, report)
        return tuner.findings(planned, studies)


@dataclass(frozen=True)
class _Tuner:
    panel: Panel
    target: str
    space: SearchSpace
    search: Search
    settings: dict[str, Any]
    folder: Path
    cache: Cache
    executor: Executor | None

    def study(self, stage: Stage, progress: Callable[[int], None]) -> "Study":
        """Search on the data up to the stage's date."""
        from factorsieve_adapters.tuning.sampling import Sampling
        from factorsieve_adapters.tuning.studies import Study

        search, untuned, executor = self.search, self.space.strategies, self.executor
        end = f"{stage.date:%F}" if search.walks_forward else search.until
        # `controls` and `explain` change no score, so neither trials nor a study's terms have them.
        early = Backtest(**self.settings | {"end": end, "controls": False, "explain": False})
        seen = self.panel.until(str(end))
        chosen = {
            "search space": self.space.describe(),
            "objective": [self.target, *search.objectives],
            "backtest settings": early.model_dump(mode="json", include={*self.settings, "end"}),
        }
        terms = chosen | {
            "data": seen.fingerprint(),
            "backtest settings": early.model_dump(mode="json"),
            "strategies": {name: part.model_dump(mode="json") for name, part in untuned.items()},
            "lookback": f"{stage.scored[0]:%F}",
        }
        terms, chosen = json.loads(json.dumps([terms, chosen]))
        title = f"until {end}" if search.walks_forward else ""
        study = Study(self.folder, terms, search.objectives, early.seed, chosen, title)
        if (executor or len(untuned) > 1) and study.wants_more(search.trials):
            # So that trials do not each make the same fits, nor walk the members that they keep.
            backtest(seen, untuned, **dict(early), cache=self.cache, executor=executor)
        source = shared(executor, seen) if executor else lambda: seen
        run = Trials(source, early, self.target, search.objectives, stage.scored[0], self.cache)
        sampling = Sampling(study, self.space, run, search.at_once, search.prune)
        sampling.until(search.trials, executor, progress)
        return study

    def findings(self, planned: Sequence[Stage], studies: Mapping[pd.Timestamp, "Study"]) -> Tuning:
        """Trade the winners beside the untuned target, and score both."""
        target, search, untuned = self.target, self.search, self.space.strategies
        winners = {date: study.best() for date, study in studies.items()}
        values = {date: self.space.values(trial.params) for date, trial in winners.items()}
        choices = {date: self.space.apply(each) for date, each in values.items()}
        last, first_unseen = planned[-1], planned[0].traded[0]
        parts: dict[str, Strategy | Ensemble] = choices[last.date] | renamed(untuned, UNTUNED)
        prefixes: Sequence[str] = [""]
        if search.walks_forward:
            parts, prefixes = track(target, untuned, choices)
        result = backtest(
            self.panel, parts, **self.settings, cache=self.cache, executor=self.executor
        )
        tuned = only(result, list(untuned) if not search.walks_forward else [target])
        tuned = replace(tuned, forecasts=self._forecasts(result, planned, prefixes))
        sides = (tuned, target), (only(result, renamed(untuned, UNTUNED)), UNTUNED + target)

        def scores(objective: Objective, dates: pd.DatetimeIndex) -> list[float]:
            return [score(*s, objective, *dates[[0, -1]]) if len(dates) else np.nan for s in sides]

        objectives = {}
        for i, objective in enumerate(search.objectives):
            flattered = np.mean([trial.values[i] for trial in winners.values()])
            plain = np.mean([scores(objective, stage.scored)[1] for stage in planned])
            held_back = [score(*side, objective, first_unseen) for side in sides]
            columns = {"tuning": [flattered, plain], "held back": held_back}
            objectives[objective] = pd.DataFrame(columns, ["tuned", "untuned"])
        first, final = search.objectives[0], studies[last.date]
        rows = [
            [*values[s.date].values(), winners[s.date].values[0], *scores(first, s.traded)]
            for s in planned
        ]
        excess = result.excess_returns(*last.scored[[0, -1]])[prefixes[-1] + target].to_numpy()
        sharpes = np.array([trial.user_attrs.get("sharpe") for trial in final.counted], dtype=float)
        tables = {date: study.table() for date, study in studies.items()}
        trials = tables[last.date]
        if search.walks_forward:
            trials = pd.concat([t.assign(until=f"{d:%F}") for d, t in tables.items()])
        front = tables[last.date]["number"].isin([trial.number for trial in final.front()])
        importance = pd.DataFrame([study.importance() for study in studies.values()]).mean()
        return Tuning(
            target=target,
            objective=first,
            best=values[last.date],
            strategies=choices[last.date],
            objectives=objectives,
            p_value=p_value(*sides, first, first_unseen),
            deflated_sharpe=deflated_sharpe(excess, sharpes),
            trials=trials.reset_index(drop=True),
            front=tables[last.date][front].reset_index(drop=True),
            importance=importance.sort_values(ascending=False, kind="stable"),
            path=pd.DataFrame(
                rows,
                pd.DatetimeIndex(list(studies), name="until"),
                [*values[last.date], "tuning", "traded", "untuned"],
            ),
            held_back_from=first_unseen,
            looks=max(study.look(winners[date]) for date, study in studies.items()),
            result=self._noted(result, planned[0].date),
            track=parts if search.walks_forward else None,
            rescored=sum(study.rescored for study in studies.values()),
        )

    def _forecasts(
        self, result: Result, planned: Sequence[Stage], prefixes: Sequence[str]
    ) -> pd.DataFrame:
        """Those that the choice in force on each date made."""
        rows, dates = result.forecasts, pd.DatetimeIndex([stage.date for stage in planned])
        in_force = np.maximum(dates.searchsorted(pd.DatetimeIndex(rows["date"]), "right") - 1, 0)
        kept = np.zeros(len(rows), dtype=bool)
        for place, prefix in enumerate(prefixes):
            names = [prefix + name for name in self.space.strategies]
            kept |= (in_force == place) & rows["strategy"].isin(names).to_numpy()
        return rows[kept]

    def _noted(self, result: Result, date: pd.Timestamp) -> Result:
        """Walking forward, the choices themselves go: each is flattered before its date."""
        target, goals = self.target, result.data["goals"]
        if not self.search.walks_forward:
            note = (
                f"{target} was tuned on the returns up to {date:%F}, which flatter it and the "
                "verdict. Only the periods after that are a fair test."
            )
            return replace(result, data=result.data | {"notes": [note]})
        note = f"{target} is untuned up to {date:%F}, and then trades each search's choice in turn."
        goal = {target: goals[UNTUNED + target]} if UNTUNED + target in goals else {}
        result = replace(result, data=result.data | {"notes": [note], "goals": goals | goal})
        return only(result, [target, *renamed(self.space.strategies, UNTUNED)])
