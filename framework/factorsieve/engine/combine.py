"""Ensembles of saved results, with nothing refitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.mandate import Mandate
from factorsieve.contracts.registry import hooks
from factorsieve.contracts.trading import Inputs
from factorsieve.contracts.undeclared import NO_FACTORS, NO_FORECAST
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Calendar
from factorsieve.engine.account import Account
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.desk import Desk, Order
from factorsieve.engine.exchange import CASH, Positions
from factorsieve.engine.plan import Plan
from factorsieve.engine.result_tables import collect
from factorsieve.engine.saved_market import saved_market
from factorsieve.engine.strategy import BENCHMARK, Ensemble
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import Repair
from factorsieve.results.long_tables import joined
from factorsieve.results.result import Result
from factorsieve.results.storage import LATER_TABLES
from factorsieve.results.variants import base_name
from factorsieve.work.calls import Caller

_RULES = ("missing_return", "write_off_months", "sell_on_exit", "delay")
_BY_PERIOD = ("attributions", "benchmark_returns")
_BY_TRADE = ("exposures", "expected_returns", "forecast_risk")


@dataclass
class SavedRun:
    """A saved strategy, which takes again the positions that it took."""

    desk: Desk
    calendar: Calendar
    positions: dict[int, Positions]
    """By the date of the trade."""
    decisions: set[int]
    decided: dict[int, int] = field(default_factory=dict)
    answers: dict[str, object] = field(default_factory=dict)

    def decide(self, t: int) -> None:
        if t in self.decisions:
            self.decided[t] = 0
        if t in self.positions:
            inputs = Inputs(self.calendar.panel, NO_FACTORS, NO_FORECAST, pd.Index([]))
            self.desk.orders[t] = Order(self.positions[t], inputs)


class _Recombination(Plan):
    """A plan whose first runs are saved ones, on the market that their results reveal."""

    def __init__(self, members: Mapping[str, tuple[Result, str]], last: int, *rest: Any) -> None:
        self._members, self._last = members, last
        super().__init__(*rest)

    def _times(self) -> range:
        return range(self._last + 1)

    def _add_runs(self) -> None:
        for member, (result, name) in self._members.items():
            self.runs[member] = self._saved_run(member, result, name)
        super()._add_runs()

    def _saved_run(self, member: str, result: Result, name: str) -> SavedRun:
        dates = self.market.dates[self.times]
        events = result.calendar[result.calendar["strategy"] == name]
        decided, traded = (dates.isin(events["date"][events[k]]) for k in ("decided", "traded"))
        # It is joined on the first date, whenever it last traded.
        has_begun = (events["date"][events["traded"]] <= dates[0]).any()
        decided[0], traded[0] = True, has_begun or not self.settings.delay
        holdings = result.holdings()
        rows = holdings[(holdings["strategy"] == name) & holdings["date"].isin(dates[traded])]
        positions = dict.fromkeys(np.flatnonzero(traded).tolist(), CASH)
        for _, held in rows.groupby("date"):
            t = int(dates.searchsorted(held["date"].iloc[0]))
            codes = self.exchange.names.get_indexer(pd.Index(held["asset"]))
            positions[t] = Positions(codes, held["weight"].to_numpy())
        # Its own repairs are carried over, and its limits were verified when it ran.
        caller = Caller(self.settings.cost_model, [member], 0, [])
        desk = Desk(Account(self.exchange, self.tariff), (), caller, Mandate())
        self._mandates[member] = _saved_mandate(result, name, member, self.repairs)
        return SavedRun(desk, self._calendar(1), positions, set(np.flatnonzero(decided).tolist()))


def _saved_mandate(result: Result, name: str, member: str, repairs: list[Repair]) -> Mandate:
    """The limits that an ensemble inherits: those that need no data but the saved weights."""
    saved = result.data.get("mandates", {}).get(name)
    whole = Mandate(**saved or {"max_positions": result.data["position_limits"][name]})
    lost = {"exposures": (), "benchmark": None, "tracking_error": None, "volatility": None}
    if whole.exposures or whole.benchmark or whole.aim:
        message = "exposures, benchmark and risk aim need the data, so they are not inherited"
        repairs.append(Repair(None, member, "combine", message))
    low, high = whole.budget
    net = "free" if np.isinf(high) else (low, high)
    return Mandate(**dict(whole) | lost | ({"net": net} if whole.benchmark or whole.aim else {}))


def combine(
    results: Mapping[str, Result],
    ensembles: Mapping[str, Ensemble],
    *,
    cost_bps: float | None = None,
) -> Result:
    """Ensembles over the time that their members share, from saved weights and returns.

    A member is `"result/strategy"`, with the result's key in `results`; or just the strategy,
    where only one result has that name. A grid's base name stands for all its variants.
    Costs are by default those that the results share.
    """
    if not isinstance(results, Mapping):
        raise InputError("Give the results as a dict by name, such as {'first': result}.")
    offered = _offered(results)
    ensembles = {name: _with_variants(each, offered, ensembles) for name, each in ensembles.items()}
    members = _members(offered, ensembles)
    sources = list({id(result): result for result, _ in members.values()}.values())
    saved = [Backtest().model_dump() | result.settings["backtest"] for result in sources]
    if cost_bps is None:
        remedy = "Give the cost to charge: cost_bps, or --cost-bps."
        if any(each["costs"] for each in saved):
            raise InputError(f"A cost model needs the data, which a result lacks. {remedy}")
        cost_bps = _agreed([each["cost_bps"] for each in saved], "cost_bps", remedy)
    rules = {rule: _agreed([each[rule] for each in saved], rule) for rule in _RULES}
    _agreed([result.data["frequency"] for result in sources], "frequency")
    if any(BENCHMARK in ensemble.members for ensemble in ensembles.values()):
        sources += [result for result in results.values() if "benchmark" in result.market][:1]
    market, last = saved_market(sources)
    settings = Backtest(start=market.dates[1].date(), cost_bps=cost_bps, **rules)
    plan = _Recombination(members, last, Panel(market), ensembles, settings, hooks([]))
    for _ in plan.walk():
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
    live = all(result.data["live"] for result in sources)
    goals = {m: r.data["goals"][n] for m, (r, n) in members.items() if n in r.data["goals"]}
    by_period = {field: _carried(members, field, combined.returns.index) for field in _BY_PERIOD}
    by_period["benchmark_returns"] = _with_mixes(by_period["benchmark_returns"], plan)
    return replace(
        combined,
        **by_period,
        **{field: _carried(members, field, market.dates[: last + 1]) for field in _BY_TRADE},
        data=combined.data | {"notes": list(notes), "live": live, "goals": goals},
        settings=combined.settings | {"strategies": origins},
        repairs=pd.concat([*repairs, combined.repairs], ignore_index=True).astype(
            {"strategy": object}
        ),
    )


def _carried(members: Mapping[str, tuple[Result, str]], field: str, dates: pd.Index) -> Any:
    """The members' rows of a table that needs the data, which a result lacks."""
    rows = (r._rows(field, name).assign(strategy=member) for member, (r, name) in members.items())
    return joined((own[own["date"].isin(dates)] for own in rows), LATER_TABLES[field].columns)


def _with_mixes(benchmarks: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """An ensemble whose members all have one benchmark is judged against that too."""
    for name, run in plan.ensemble_runs.items():
        first, *others = (benchmarks[benchmarks["strategy"] == each] for each in run.members)
        if len(first) and all(
            len(own) == len(first) and np.allclose(own["return"], first["return"], 0, 1e-10)
            for own in others
        ):
            benchmarks = pd.concat([benchmarks, first.assign(strategy=name)], ignore_index=True)
    return benchmarks


def _offered(results: Mapping[str, Result]) -> dict[str, tuple[Result, str]]:
    offered = {f"{k}/{name}": (r, name) for k, r in results.items() for name in r.returns.columns}
    for result, name in list(offered.values()):
        if sum(name in each.returns for each in results.values()) == 1:
            offered[name] = result, name
    return offered


def _with_variants(
    ensemble: Ensemble, offered: Mapping[str, object], others: Mapping[str, Ensemble]
) -> Ensemble:
    members = []
    for member in ensemble.members:
        variants = [name for name in offered if base_name(name) == member]
        members += variants if variants and member not in (*offered, *others) else [member]
    return ensemble.model_copy(update={"members": tuple(dict.fromkeys(members))})


def _members(
    offered: Mapping[str, tuple[Result, str]], ensembles: Mapping[str, Ensemble]
) -> dict[str, tuple[Result, str]]:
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
