"""The dates on which a search chooses, and the strategies that trade its choices."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import pandas as pd
from pydantic import Field, PositiveInt, model_validator

from factorsieve import Ensemble, InputError, Panel, Settings, Strategy, suggest
from factorsieve.contracts import hooks
from factorsieve.data import FREQUENCIES
from factorsieve.engine import Backtest, Plan, Strategies
from factorsieve_adapters.tuning.objectives import Objective
from factorsieve_plugins import Direct, Scheduled

UNTUNED = "untuned "
_MOST_STAGES = 200


class Search(Settings):
    """The arguments of `tune` that an experiment file's `[tune]` table gives."""

    space: dict[str, Any]
    until: Any
    every: PositiveInt | Literal["monthly", "quarterly", "yearly"] | None = None
    lookback: PositiveInt | Literal["expanding"] | None = None
    target: str | None = None
    objective: Objective | tuple[Objective, ...] = "sharpe"
    trials: PositiveInt = 50
    prune: bool = True
    at_once: int = Field(default=8, ge=1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not 0 < len(self.objectives) == len(set(self.objectives)):
            raise InputError("objective: name one, or list different ones.")
        if not self.dates or (self.every and len(self.dates) > 1):
            raise InputError("Give until as a list of dates, or as one date with or without every.")
        return self

    @property
    def objectives(self) -> tuple[Objective, ...]:
        """The first one leads."""
        return (self.objective,) if isinstance(self.objective, str) else self.objective

    @property
    def dates(self) -> list[Any]:
        """Those that `until` states."""
        return list(self.until) if pd.api.types.is_list_like(self.until) else [self.until]

    @property
    def walks_forward(self) -> bool:
        """Whether it chooses again and again."""
        return bool(self.every) or pd.api.types.is_list_like(self.until)


class Stage(NamedTuple):
    """One choice: the periods that are scored for it, and those in which it is then traded."""

    scored: pd.DatetimeIndex
    traded: pd.DatetimeIndex

    @property
    def date(self) -> pd.Timestamp:
        """The last that it sees."""
        return self.scored[-1]


def stages(panel: Panel, untuned: Strategies, settings: Backtest, search: Search) -> list[Stage]:
    """In order of time."""
    plan = Plan(panel, untuned, settings, hooks([]))
    earned = plan.market.dates[[t + 1 for t in plan.times if plan.exchange.pays_after(t)]]
    counts = [panel.frequency.between(earned, None, date).stop for date in search.dates]
    if counts[0] < 4 or len(earned) - counts[0] < 2:
        raise InputError(
            f"until = {str(search.dates[0])!r} leaves {counts[0]} periods for tuning and "
            f"{len(earned) - counts[0]} held back. Choose a date well inside {earned[0]:%F} to "
            f"{earned[-1]:%F}."
        )
    if counts != sorted(set(counts)):
        raise InputError("until: each date must be in a later period of the data than the last.")
    if every := search.every:
        per_year = panel.frequency.per_year
        step = every if isinstance(every, int) else per_year // FREQUENCIES[every].per_year
        counts = list(range(counts[0], len(earned) + 1, max(step, 1)))
    if len(counts) > _MOST_STAGES:
        raise InputError(f"That is {len(counts):,} searches; the limit is {_MOST_STAGES}.")
    feeds = [feed for each in plan.feeds.values() for feed in each.forecast_feeds]
    if "pinball" in search.objectives and not any(feed.forecaster.predictive for feed in feeds):
        raise InputError(
            "'pinball' needs a forecaster of the next return, which 'bootstrap' is not."
        )
    lookback = len(earned) if search.lookback == "expanding" else search.lookback or counts[0]
    if lookback < 4:
        raise InputError(f"lookback = {lookback} is too few periods to score. Make it 4 or more.")
    return [
        Stage(earned[max(count - lookback, 0) : count], earned[count:following])
        for count, following in zip(counts, [*counts[1:], len(earned)], strict=True)
    ]


def target_of(strategies: Strategies, target: str | None) -> str:
    """The one that is named, or else the only ensemble or the only strategy."""
    ensembles = [name for name, part in strategies.items() if isinstance(part, Ensemble)]
    if target is None and len(candidates := ensembles or list(strategies)) == 1:
        return candidates[0]
    if target not in strategies:
        raise InputError(f"target = {target!r}: name what to tune. {suggest(target, strategies)}")
    return str(target)


def with_members(strategies: Strategies, name: str) -> dict[str, Strategy | Ensemble]:
    """A strategy or an ensemble, and all that it holds."""
    names = [name]
    for each in names:
        names += [
            m for m in getattr(strategies[each], "members", ()) if m in strategies.keys() - names
        ]
    return {each: part for each, part in strategies.items() if each in names}


def renamed(strategies: Strategies, prefix: str) -> dict[str, Strategy | Ensemble]:
    """With a prefix to each name."""

    def part_of(part: Strategy | Ensemble) -> Strategy | Ensemble:
        if isinstance(part, Strategy):
            return part
        if part.combiner.named_members:
            raise InputError(f"The {part.combiner.label} names its members, so it cannot be tuned.")
        members = tuple(prefix * (name in strategies) + name for name in part.members)
        return part.model_copy(update={"members": members})

    return {prefix + name: part_of(part) for name, part in strategies.items()}


def track(
    target: str, untuned: Strategies, choices: Mapping[pd.Timestamp, Strategies]
) -> tuple[dict[str, Strategy | Ensemble], Sequence[str]]:
    """The untuned strategies, each choice, and as `target` one account that holds each in turn.

    Also the prefix of each choice's names. A choice that repeats an earlier one has that one's.
    """
    versions: dict[str, Strategies] = {UNTUNED: untuned}
    prefixes = []
    for date, chosen in choices.items():
        prefixes.append(next((p for p, each in versions.items() if each == chosen), f"{date:%F} "))
        versions[prefixes[-1]] = chosen
    switches = {d.date(): prefix + target for d, prefix in zip(choices, prefixes, strict=True)}
    account = Ensemble(
        members=tuple(prefix + target for prefix in versions),
        combiner=Scheduled(first=UNTUNED + target, switches=switches),
        trader=Direct(),
        max_positions=None,
    )
    parts = {k: v for prefix, each in versions.items() for k, v in renamed(each, prefix).items()}
    return parts | {target: account}, prefixes
