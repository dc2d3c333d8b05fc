"""Ensembles of saved results, with nothing refitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.registry import hooks
from factorsieve.data.frequency import FREQUENCIES
from factorsieve.data.market import BENCHMARK_ASSET, Market
from factorsieve.data.panel import Panel
from factorsieve.engine.account import Exchange, Positions
from factorsieve.engine.loop import walk
from factorsieve.engine.plan import Backtest, Plan
from factorsieve.engine.result_tables import collect
from factorsieve.engine.strategy import BENCHMARK, Ensemble
from factorsieve.errors import InputError, suggest
from factorsieve.results.result import Result


def combine(
    results: Mapping[str, Result],
    ensembles: Mapping[str, Ensemble],
    *,
    cost_bps: float | None = None,
) -> Result:
    """Ensembles over the dates that their members share, from saved weights and returns.

    A member is `"result/strategy"`, with the result's key in `results`; or just the strategy,
    where only one result has that name. Costs are by default those that the results share.
    """
    if not isinstance(results, Mapping):
        raise InputError("Give the results as a dict by name, such as {'first': result}.")
    members = _members(results, ensembles)
    sources = list({id(result): result for result, _ in members.values()}.values())
    if cost_bps is None:
        cost_bps = _agreed(
            [each.settings["backtest"]["cost_bps"] for each in sources],
            "cost_bps",
            "Give the cost to charge: cost_bps, or --cost-bps.",
        )
    held = {m: r.positions[r.positions["strategy"] == name] for m, (r, name) in members.items()}
    if any(BENCHMARK in ensemble.members for ensemble in ensembles.values()):
        sources += [result for result in results.values() if "benchmark" in result.market][:1]
    market = _market(sources, pd.concat(held.values()))
    names = Exchange(market, 0.0).names
    replays = {}
    for member, (result, name) in members.items():
        by_date = {
            int(market.dates.searchsorted(rows["date"].iloc[0])): Positions(
                names.get_indexer(pd.Index(rows["asset"])), rows["weight"].to_numpy()
            )
            for _, rows in held[member][held[member]["date"].isin(market.dates)].groupby("date")
        }
        replays[member] = by_date, result.data["position_limits"][name]
    settings = Backtest(start=market.dates[1].date(), cost_bps=cost_bps)
    plan = Plan(Panel(market), ensembles, settings, hooks([]), replays=replays)
    for _ in walk(plan):
        pass
    combined = collect(plan)
    origins = {
        m: {"saved": name, "data": r.data["fingerprint"]} for m, (r, name) in members.items()
    }
    repairs = [
        result.repairs[result.repairs["strategy"] == name].assign(strategy=member)
        for member, (result, name) in members.items()
    ]
    notes = dict.fromkeys(note for result in sources for note in result.data.get("notes", []))
    return replace(
        combined,
        data=combined.data | {"notes": list(notes)},
        settings=combined.settings | {"strategies": origins},
        repairs=pd.concat([*repairs, combined.repairs], ignore_index=True).astype(
            {"strategy": object}
        ),
    )


def _members(
    results: Mapping[str, Result], ensembles: Mapping[str, Ensemble]
) -> dict[str, tuple[Result, str]]:
    offered = {f"{k}/{name}": (r, name) for k, r in results.items() for name in r.returns.columns}
    for result, name in list(offered.values()):
        if sum(name in each.returns for each in results.values()) == 1:
            offered[name] = result, name
    named = [member for ensemble in ensembles.values() for member in ensemble.members]
    wanted = [member for member in named if member not in (*ensembles, BENCHMARK)]
    if not wanted:
        raise InputError("The ensembles name no saved strategy.")
    for member in wanted:
        if member not in offered:
            raise InputError(f"No result has the member {member!r}. {suggest(member, offered)}")
    return {member: offered[member] for member in wanted}


def _agreed(values: Sequence[Any], what: str, remedy: str = "They must share one.") -> Any:
    if any(value != values[0] for value in values):
        raise InputError(f"The results differ in {what}: {list(values)}. {remedy}")
    return values[0]


def _market(results: Sequence[Result], positions: pd.DataFrame) -> Market:
    """As much of the market as the saved positions and their returns reveal."""
    name, per_year = _agreed(
        [(r.data["frequency"], r.periods_per_year) for r in results], "frequency"
    )
    decided = reduce(pd.Index.intersection, (result.kappa.index for result in results))
    earned = reduce(pd.Index.intersection, (result.returns.index for result in results))
    if decided.empty or not (earned > decided[0]).any():
        raise InputError("The results have no period in common.")
    earned = earned[earned > decided[0]]
    dates = pd.DatetimeIndex(decided.union(earned), name="date")
    stocks = positions[positions["date"].isin(decided) & (positions["asset"] != BENCHMARK_ASSET)]
    names = pd.Index(np.unique(stocks["asset"].to_numpy(object)), dtype=object)
    returns = np.full((len(dates) + 1, len(names)), np.nan)
    stocks = stocks.dropna()
    cells = (
        dates.get_indexer(pd.Index(stocks["date"])) + 1,
        names.get_indexer(pd.Index(stocks["asset"])),
    )
    returns[cells] = stocks["return"]
    if len(clash := stocks[np.abs(returns[cells] - stocks["return"]) > 1e-6]):
        raise InputError(
            f"The results disagree on the return of {clash['asset'].iloc[0]!r} after "
            f"{clash['date'].iloc[0]:%F}. They must come from the same data."
        )

    def series(column: str) -> Any:
        found = [r.market.loc[earned, column] for r in results if column in r.market]
        if any(not np.allclose(each, found[0], 0, 1e-9) for each in found):
            raise InputError(f"The results differ in their {column} series. They must share one.")
        return found[0].reindex(dates).to_numpy(float, copy=True) if found else None

    # One token listing a date marks the decisions; the replayed members need no more.
    offsets = np.concatenate([[0], np.cumsum(dates.isin(decided))])
    observed = results[0].observed.reindex(dates)
    return Market(
        frequency=replace(FREQUENCIES[name], per_year=per_year),
        dates=dates,
        names=names,
        returns=returns[:-1],
        payoffs=returns[:-1],
        halted=np.zeros(returns[:-1].shape, dtype=bool),
        delisted=np.zeros(returns[:-1].shape, dtype=bool),
        member=np.ones(offsets[-1], dtype=bool),
        shortable=np.ones(offsets[-1], dtype=bool),
        earned=dates.isin(earned),
        offsets=offsets,
        codes=np.zeros(offsets[-1], dtype=np.intp),
        characteristic_names=pd.Index([], dtype=object),
        characteristics=np.empty((offsets[-1], 0), dtype=np.float32),
        attributes={},
        risk_free=series("risk_free"),
        benchmark=series("benchmark"),
        observed_names=observed.columns,
        observed=observed.to_numpy(float, copy=True),
    )
