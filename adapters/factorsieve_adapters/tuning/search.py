"""`tune`: an Optuna search that sees data up to a date, and one honest look at the rest."""

import json
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from factorsieve import (
    Cache,
    Ensemble,
    InputError,
    Panel,
    Result,
    Settings,
    Strategy,
    backtest,
    suggest,
)
from factorsieve.contracts import hooks
from factorsieve.data import When
from factorsieve.engine import Backtest, Plan, Strategies
from factorsieve.results import deflated_sharpe
from factorsieve.work import shared
from factorsieve_adapters.scratch import scratch_folder
from factorsieve_adapters.tuning.space import SearchSpace
from factorsieve_adapters.tuning.trials import LOWER_IS_BETTER, Objective, Outcome, Trials, score

if TYPE_CHECKING:
    from factorsieve_adapters.tuning.studies import Study

UNTUNED = "untuned "


class Search(Settings):
    """The arguments of `tune` that an experiment file's `[tune]` table gives."""

    space: dict[str, Any]
    until: Any
    target: str | None = None
    objective: Objective = "sharpe"
    trials: PositiveInt = 50
    prune: bool = True


@dataclass(frozen=True)
class Tuning:
    """What a search found."""

    target: str
    objective: Objective
    best: dict[str, Any]
    """The winning values by path."""
    strategies: dict[str, Strategy | Ensemble]
    """The target and its members, with those values."""
    scores: pd.DataFrame
    """The objective of the winner and of the untuned target, in tuning and on held-back periods."""
    deflated_sharpe: float
    """The chance that the winner's true Sharpe ratio is above zero, allowing for the trials."""
    trials: pd.DataFrame
    held_back_from: pd.Timestamp
    looks: int
    """How many different winners this study has scored on the held-back periods."""
    result: Result
    """The winner and the untuned target over all periods."""
    rescored: int = 0
    """How many of the study's trials were from another release, and were scored again."""

    def __str__(self) -> str:
        counts = self.trials["state"].str.lower().value_counts()
        verdict = "" if self.deflated_sharpe >= 0.95 else ", which is no discovery (0.95 would be)"
        lines = [
            f"{counts.sum()} trials: " + ", ".join(f"{n} {state}" for state, n in counts.items()),
            *(f"  {path} = {value!r}" for path, value in self.best.items()),
            f"\n{self.objective} of {self.target!r}\n{self.scores.round(4).to_string()}\n",
        ]
        if self.objective not in LOWER_IS_BETTER:
            lines.append(f"Deflated Sharpe ratio: {self.deflated_sharpe:.2f}{verdict}")
        if self.rescored:
            lines.append(
                f"{self.rescored} trials were from another release of factorsieve, and were scored "
                "again under this one's defaults, costs and accounting."
            )
        if self.looks > 1:
            lines.append(
                f"The held-back periods have now scored {self.looks} winners: trust them less."
            )
        return "\n".join(lines)


def tune(
    panel: Panel,
    strategies: Strategies,
    space: Mapping[str, Any],
    *,
    until: When,
    target: str | None = None,
    objective: Objective = "sharpe",
    trials: int = 50,
    prune: bool = True,
    folder: str | PathLike[str] | None = None,
    cache: Cache | str | PathLike[str] | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Tuning:
    """Search for the values that make `target` best up to `until`, then score the rest once.

    Args:
        space: By path, such as `"boot.selector.lookback"`: `{"low": 6, "high": 36}`, with
            `"log": True` if wanted, or a list of choices.
        until: The last period that tuning may see. Later ones are held back.
        target: The strategy or ensemble to score, if there is more than one candidate.
        trials: The total for the study, those of earlier or parallel calls included.
        prune: Stop a trial that is below the median halfway or three quarters through.
        folder: Where the study is kept, so that it can resume or be shared.
        cache: As in `backtest`. Without one, trials share their work through a temporary one.
        executor: Runs trials side by side.
        progress: Called with the number of trials begun, and `trials`.
        settings: Other arguments of `backtest`. `controls` and `explain` apply only to the final
            result, and may differ when a study resumes.
    """
    from factorsieve_adapters.tuning.studies import Study

    search = Search(
        space=dict(space),
        until=until,
        target=target,
        objective=objective,
        trials=trials,
        prune=prune,
    )
    target = _target(strategies, target)
    untuned = _with_members(strategies, target)
    dimensions, whole = SearchSpace(space, untuned), Backtest(**settings)
    # `controls` and `explain` change no score, so neither trials nor the study's terms have them.
    early = Backtest(**settings | {"end": until, "controls": False, "explain": False})
    seen, first_held_back = _split(panel, untuned, whole, early, objective)
    terms = {
        "data": seen.fingerprint(),
        "search space": dimensions.describe(),
        "objective": [target, objective],
        "backtest settings": early.model_dump(mode="json"),
        "strategies": {name: part.model_dump(mode="json") for name, part in untuned.items()},
    }
    chosen = {
        "search space": terms["search space"],
        "objective": terms["objective"],
        "backtest settings": early.model_dump(mode="json", include={*settings, "end"}),
    }
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(scratch_folder()))
        store = cache if isinstance(cache, Cache) else Cache(cache or scratch / "cache")
        terms, chosen = json.loads(json.dumps([terms, chosen]))
        minimise = objective in LOWER_IS_BETTER
        study = Study(Path(folder or scratch), terms, minimise, whole.seed, chosen)
        if executor:  # so that the first trials do not each make the same fits
            backtest(seen, untuned, **dict(early), cache=store, executor=executor)
        source = shared(executor, seen) if executor else lambda: seen
        run = Trials(source, early, target, objective, store)
        _search(study, dimensions, run, search, executor, progress)

        winner = study.best()
        best = dimensions.values(winner.params)
        tuned = dimensions.apply(best)
        both = {**tuned, **_renamed(untuned)}
        result = backtest(panel, both, **dict(whole), cache=store, executor=executor)
        looks = study.look(winner)
        sharpes = [trial.user_attrs.get("sharpe") for trial in study.counted]
        table = study.optuna.trials_dataframe(("number", "value", "params", "state"))
        table = table[table["number"].isin([trial.number for trial in study.counted])]

    def scores(names: Mapping[str, Any], name: str) -> list[float]:
        own = replace(result, forecasts=result.forecasts[result.forecasts["strategy"].isin(names)])
        return [
            score(own, name, objective, end=until),
            score(own, name, objective, first_held_back),
        ]

    rows = {"tuned": scores(tuned, target), "untuned": scores(_renamed(untuned), UNTUNED + target)}
    excess = result.excess_returns(end=until)[target].to_numpy()
    note = (
        f"{target} was tuned on the returns up to {seen.date:%F}, which flatter it and the "
        "verdict. Only the periods after that are a fair test."
    )
    return Tuning(
        target,
        objective,
        best,
        tuned,
        pd.DataFrame.from_dict(rows, "index", columns=["tuning", "held back"]),
        deflated_sharpe(excess, np.array(sharpes, dtype=float)),
        table.reset_index(drop=True),
        first_held_back,
        looks,
        replace(result, data=result.data | {"notes": [note]}),
        study.rescored,
    )


def _search(
    study: "Study",
    space: SearchSpace,
    run: Trials,
    search: Search,
    executor: Executor | None,
    progress: Callable[[int, int], None] | None,
) -> None:
    running: dict[Future[Outcome], Any] = {}
    width = getattr(executor, "count", 2) if executor else 1
    try:
        while running or study.wants_more(search.trials):
            while len(running) < width and study.wants_more(search.trials):
                trial, future = study.ask(), Future[Outcome]()
                running[future] = trial
                bars = study.bars() if search.prune else {}
                try:
                    strategies = space.apply(space.draw(trial))
                except InputError as error:  # each value is sound, but not these together
                    future.set_result(Outcome([], refusal=str(error)))
                    continue
                if executor:
                    running[executor.submit(run, strategies, bars)] = running.pop(future)
                else:
                    future.set_result(run(strategies, bars))
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                study.tell(running[future], future.result())
                del running[future]
            if progress:
                progress(len(study.counted) - len(running), search.trials)
    finally:
        for future, trial in running.items():
            future.cancel()
            study.abandon(trial.number)


def _target(strategies: Strategies, target: str | None) -> str:
    ensembles = [name for name, part in strategies.items() if isinstance(part, Ensemble)]
    if target is None and len(candidates := ensembles or list(strategies)) == 1:
        return candidates[0]
    if target not in strategies:
        raise InputError(f"target = {target!r}: name what to tune. {suggest(target, strategies)}")
    return str(target)


def _with_members(strategies: Strategies, name: str) -> dict[str, Strategy | Ensemble]:
    names = [name]
    for each in names:
        names += [
            m for m in getattr(strategies[each], "members", ()) if m in strategies.keys() - names
        ]
    return {each: part for each, part in strategies.items() if each in names}


def _renamed(strategies: Strategies) -> dict[str, Strategy | Ensemble]:
    def renamed(part: Strategy | Ensemble) -> Strategy | Ensemble:
        if isinstance(part, Strategy):
            return part
        members = tuple(UNTUNED * (name in strategies) + name for name in part.members)
        return part.model_copy(update={"members": members})

    return {UNTUNED + name: renamed(part) for name, part in strategies.items()}


def _split(
    panel: Panel, strategies: Strategies, whole: Backtest, early: Backtest, objective: Objective
) -> tuple[Panel, pd.Timestamp]:
    """The data that tuning may see, and the first period that it may not."""
    plan = Plan(panel, strategies, whole, hooks([]))
    earned = plan.market.dates[[t + 1 for t in plan.times if plan.exchange.pays_after(t)]]
    count = panel.frequency.between(earned, None, early.end).stop
    if count < 4 or len(earned) - count < 2:
        raise InputError(
            f"until = {early.end!r} leaves {count} periods for tuning and {len(earned) - count} "
            f"held back. Choose a date well inside {earned[0]:%F} to {earned[-1]:%F}."
        )
    feeds = [feed for each in plan.feeds.values() for feed in each.forecast_feeds]
    if objective == "pinball" and not any(feed.forecaster.predictive for feed in feeds):
        raise InputError(
            "'pinball' needs a forecaster of the next return, which 'bootstrap' is not."
        )
    return panel.until(str(early.end)), earned[count]
