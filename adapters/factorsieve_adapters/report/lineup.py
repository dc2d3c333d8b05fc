"""What a result's strategies aim at, and which of them the figures show."""

from collections.abc import Sequence

import pandas as pd

from factorsieve import InputError, Result, suggest
from factorsieve.engine import BENCHMARK

CONTROL = "control"
MOST_SHOWN = 8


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
    """The strategies asked for; or all; or, where those are too many, the control and the best."""
    names = list(result.returns.columns)
    if strategies:
        asked = [strategies] if isinstance(strategies, str) else list(dict.fromkeys(strategies))
        for name in asked:
            if name not in names:
                raise InputError(f"The result has no {name!r}. {suggest(name, names)}")
        return asked
    if len(names) <= MOST_SHOWN:
        return names
    kept = sorted(best_first(result), key=lambda name: name != CONTROL)[:MOST_SHOWN]
    return [name for name in names if name in kept]


def beside_benchmark(result: Result, strategies: Sequence[str] | None) -> pd.DataFrame:
    """The net returns of the strategies shown, and then of any benchmark."""
    return result.returns[shown(result, strategies)].join(result.market.filter([BENCHMARK]))
