"""What a result's strategies aim at, and which of them the figures show."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from itertools import cycle
from typing import TypeVar
from weakref import WeakKeyDictionary

import pandas as pd

from factorsieve import InputError, Result, suggest
from factorsieve.engine import BENCHMARK

CONTROL = "control"
MOST_SHOWN, _MOST_ENSEMBLES = 8, 4
_T = TypeVar("_T")
_GREY = "#7d8793"
_COLOURS = (
    *("#2166ac", "#e08214", "#1b9e77", "#b2182b", "#7b52ab", "#17a5c4", "#d6609e", "#8c6d1f"),
    *("#0b3a6b", "#f4563c", "#6b8e23", "#6d2a4d", "#8aa7f0", "#d1b000", "#00564a", "#c49ad9"),
)


def once(function: Callable[[Result], _T]) -> Callable[[Result], _T]:
    """Many figures ask the same, so the answer is kept for as long as its result lives."""
    answers: WeakKeyDictionary[Result, _T] = WeakKeyDictionary()

    @wraps(function)
    def remembering(result: Result) -> _T:
        if result not in answers:
            answers[result] = function(result)
        return answers[result]

    return remembering


def aiming_at(result: Result, goal: str) -> list[str]:
    """The strategies whose allocator declares this goal."""
    return [name for name, own in result.data["goals"].items() if own == goal]


def seeks_low_risk(result: Result) -> bool:
    """Whether it is a minimum-variance study: every other strategy is a plain yardstick."""
    seekers, yardsticks = aiming_at(result, "risk"), [*aiming_at(result, "index"), CONTROL]
    return bool(seekers) and set(result.settings["strategies"]) <= {*seekers, *yardsticks}


@once
def benchmarks(result: Result) -> pd.DataFrame:
    """The returns of the benchmark of each strategy that is judged against one.

    That is a strategy whose mandate names one or, if the data has one, which seeks return and
    never sold short.
    """
    own = result.benchmark_returns.pivot(index="date", columns="strategy", values="return")
    indices = {name: own[name] for name in own.columns}
    if BENCHMARK in result.market and not seeks_low_risk(result):
        least = result.positions.groupby("strategy")["weight"].min()
        calm = aiming_at(result, "risk")
        long_only = [name for name in least.index[least >= 0] if name not in calm]
        indices = dict.fromkeys(long_only, result.market[BENCHMARK]) | indices
    ordered = {name: indices[name] for name in result.returns.columns if name in indices}
    return pd.DataFrame(ordered, result.returns.index, dtype=float)


def seeks_active_return(result: Result) -> bool:
    """Whether every strategy but the plain yardsticks is judged against a benchmark."""
    seekers, yardsticks = benchmarks(result).columns, [*aiming_at(result, "index"), CONTROL]
    return bool(len(seekers)) and set(result.returns.columns) <= {*seekers, *yardsticks}


def ruined(result: Result) -> list[str]:
    """The strategies that lost everything."""
    return list(result.returns.columns[(result.returns <= -1).any()])


@once
def best_first(result: Result) -> list[str]:
    """The strategies by net Sharpe ratio, or by the volatility or information ratio that all seek.

    A ruined strategy comes last, whatever its ratio.
    """
    active = seeks_active_return(result)
    excess = result.returns - benchmarks(result) if active else result.excess_returns()
    merit = excess.mean() / excess.std().where(excess.std() > 1e-12)
    merit = -result.returns.std() if seeks_low_risk(result) else merit
    merit = merit.reindex(result.returns.columns)
    merit = merit.mask(merit.index.isin(ruined(result)))
    return list(merit.sort_values(ascending=False, kind="stable").index)


def shown(result: Result, strategies: Sequence[str] | None = None) -> list[str]:
    """The strategies asked for, or all. Of too many: the control, the ensembles and the best."""
    names = list(result.returns.columns)
    if strategies:
        asked = [strategies] if isinstance(strategies, str) else list(dict.fromkeys(strategies))
        for name in asked:
            if name not in names:
                raise InputError(f"The result has no {name!r}. {suggest(name, names)}")
        return asked
    if len(names) <= MOST_SHOWN:
        return names
    ranked = best_first(result)
    mixes = [name for name in ranked if name in result.settings["ensembles"]]
    first = {CONTROL, *mixes[:_MOST_ENSEMBLES]}
    kept = sorted(ranked, key=lambda name: name not in first)[:MOST_SHOWN]
    return [name for name in names if name in kept]


def colours(result: Result, together: Iterable[object] = ()) -> dict[str, str]:
    """Each strategy's colour in every figure.

    Of more strategies than there are colours, those drawn `together` still get different ones.
    """
    names = dict.fromkeys([*shown(result), *result.returns.columns])
    if len(names) > len(_COLOURS):
        others = [name for name in map(str, together) if name in names]
        names = dict.fromkeys([*list(names)[:MOST_SHOWN], *others]) | names
    return dict(zip(names, cycle(_COLOURS))) | {BENCHMARK: _GREY}


def beside_benchmark(result: Result, strategies: Sequence[str] | None) -> pd.DataFrame:
    """The net returns of the strategies shown, and then of the data's and their own benchmarks."""
    names = shown(result, strategies)
    own = result.benchmark_returns.pivot(index="date", columns="strategy", values="return")
    own = own.filter(names).round(12).T.drop_duplicates().T
    alone = own.shape[1] == 1 and BENCHMARK not in result.market
    own = own.rename(columns=lambda name: BENCHMARK if alone else f"benchmark of {name}")
    return result.returns[names].join(result.market.filter([BENCHMARK])).join(own)
