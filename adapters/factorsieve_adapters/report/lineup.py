"""What a result's strategies aim at, and which of them the figures show."""

from collections.abc import Iterable, Sequence
from itertools import cycle

import pandas as pd

from factorsieve import InputError, Result, suggest
from factorsieve.engine import BENCHMARK

CONTROL = "control"
MOST_SHOWN, _MOST_ENSEMBLES = 8, 4
_GREY = "#7d8793"
_COLOURS = (
    *("#2166ac", "#e08214", "#1b9e77", "#b2182b", "#7b52ab", "#17a5c4", "#d6609e", "#8c6d1f"),
    *("#0b3a6b", "#f4563c", "#6b8e23", "#6d2a4d", "#8aa7f0", "#d1b000", "#00564a", "#c49ad9"),
)


def aiming_at(result: Result, goal: str) -> list[str]:
    """The strategies whose allocator declares this goal."""
    return [name for name, own in result.data["goals"].items() if own == goal]


def using(result: Result, kind: str, *components: str) -> list[str]:
    """The strategies whose part of this kind is one of the components."""
    return [
        name
        for name, parts in result.settings["strategies"].items()
        if (parts.get(kind) or {}).get("use") in components
    ]


def seeks_low_risk(result: Result) -> bool:
    """Whether it is a minimum-variance study: every other strategy is a plain yardstick."""
    seekers, yardsticks = aiming_at(result, "risk"), [*aiming_at(result, "index"), CONTROL]
    return bool(seekers) and set(result.settings["strategies"]) <= {*seekers, *yardsticks}


def ruined(result: Result) -> list[str]:
    """The strategies that lost everything."""
    return list(result.returns.columns[(result.returns <= -1).any()])


def best_first(result: Result) -> list[str]:
    """The strategies by net Sharpe ratio or, in a minimum-variance study, by volatility.

    A ruined strategy comes last, whatever its ratio.
    """
    excess = result.excess_returns()
    merit = excess.mean() / excess.std().where(excess.std() > 1e-12)
    merit = -result.returns.std() if seeks_low_risk(result) else merit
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
    """The net returns of the strategies shown, and then of any benchmark."""
    return result.returns[shown(result, strategies)].join(result.market.filter([BENCHMARK]))
