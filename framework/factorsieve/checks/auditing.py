"""The audit: no decision may change when later data does."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.checks.watching import files_read
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.registry import hooks
from factorsieve.data.market import Market
from factorsieve.data.panel import Panel
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.plan import Plan, Strategies
from factorsieve.engine.steps import Targets
from factorsieve.engine.strategy import recommended
from factorsieve.errors import InputError

_MOST_CUTS = 1000
_Step = tuple[pd.Timestamp, str, str]
"""A date, a strategy, and the label of the component that acted."""


@dataclass(frozen=True)
class Audit:
    """What an audit found. It is true if nothing moved."""

    cuts: list[pd.Timestamp]
    """The dates after which the data was altered."""
    date: pd.Timestamp | None = None
    """The first decision that moved."""
    strategy: str | None = None
    component: str | None = None
    cause: str | None = None
    unvaried: dict[Path, str] = field(default_factory=dict)
    """Each file that a plugin read for itself, and that plugin. It may hold the future."""
    from_files: bool = False
    """Whether the test began at the data's files, and so covered the reader too."""

    def __bool__(self) -> bool:
        return self.cause is None

    def __str__(self) -> str:
        cuts = ", ".join(f"{cut:%F}" for cut in self.cuts)
        if self:
            altered = "the data's files were" if self.from_files else "the data was"
            lines = [f"Passed: no decision moved when {altered} altered after {cuts}."]
        else:
            owner = f" of {self.strategy!r}" if self.strategy else "'s output"
            lines = [f"Failed: the {self.component}{owner} on {self.date:%F} {self.cause}"]
        lines += [
            f"Not tested: {plugin} reads {path}, which the audit could not vary. If it holds data "
            "by date, pass it as covariates."
            for path, plugin in self.unvaried.items()
        ]
        return "\n".join(lines)


def audit(
    panel: Panel, strategies: Strategies | None = None, *, cuts: int = 3, **settings: Any
) -> Audit:
    """Rerun a backtest without a cache, on data that is altered after each of `cuts` dates.

    After each date the values and the membership are changed, and then the data is cut short.
    Every step of every decision up to that date must stay the same to the last digit.
    A file that a plugin reads for itself cannot be altered, and is named in the outcome.
    `settings` are those of `backtest`.
    """
    if not 1 <= cuts <= _MOST_CUTS:
        raise InputError(
            f"cuts = {cuts} must be from 1 to {_MOST_CUTS}. Each costs two reruns of the backtest."
        )
    chosen = recommended() if strategies is None else strategies
    with files_read([chosen, Backtest(**settings)]) as unvaried:
        outcome = _rerun(panel, chosen, cuts, settings)
    return replace(outcome, unvaried=unvaried)


def altered_after(panel: Panel, date: pd.Timestamp) -> Panel:
    """The panel as the audit alters it: with other values and members after one of its dates."""
    t = int(panel._market.dates.searchsorted(date))
    market = _altered(panel._market, t, np.random.default_rng(t))
    return Panel(market, panel._window, panel._universe)


def _rerun(panel: Panel, chosen: Strategies, cuts: int, settings: dict[str, Any]) -> Audit:
    def plan(market: Market) -> Plan:
        return Plan(
            Panel(market, panel._window, panel._universe), chosen, Backtest(**settings), hooks([])
        )

    original = Plan(panel, chosen, Backtest(**settings), hooks([]))
    market, times = original.market, _cuts(original, cuts)
    dates, expected = list(market.dates[times]), dict(_steps(original, times[-1]))

    def first_to_move(data: Market, until: int) -> _Step | None:
        return next(
            (step for step, seen in _steps(plan(data), until) if expected.get(step) != seen), None
        )

    for t in times:
        altered = _altered(market, t, np.random.default_rng(t))
        futures = {"had other values and members": altered, "was cut short": _shortened(altered, t)}
        for how, data in futures.items():
            if moved := first_to_move(data, t):
                cause = (
                    f"changed when the data after {market.dates[t]:%F} {how}. It sees the future."
                )
                if unsteady := first_to_move(market, t):
                    moved, cause = unsteady, (
                        "changed in a second run on the very same data. It keeps state between "
                        "runs, or draws random numbers from elsewhere than `rng`."
                    )  # fmt: skip
                return Audit(dates, *moved, cause)
    return Audit(dates)


def _cuts(plan: Plan, count: int) -> list[int]:
    """From the first decision to the last with a future, falling inside batches of fits."""
    open_dates = [t for t in plan.decisions if plan.exchange.pays_after(t)]
    batches = [
        (feed.panel._market.unsampled(f.dates[-1])[1], f.dates.step * run.calendar.spacing)
        for run in plan.strategy_runs.values()
        if (feed := run.steps.factor_feed)
        for f in feed.fittings.values()
        if f.batched
    ]
    inside = [t for t in open_dates if not any(last <= t < last + step for last, step in batches)]
    choices = inside or open_dates
    return sorted({choices[round(place)] for place in np.linspace(0, len(choices) - 1, count)})


def _steps(plan: Plan, until: int) -> Iterator[tuple[_Step, bytes]]:
    """A digest of what each component gave on each date, in the order in which they acted."""
    for t in plan.walk():
        date, names = plan.market.dates[t], plan.exchange.names
        for name, run in plan.runs.items():
            for label, value in run.answers.items() if t in run.decided else ():
                if isinstance(value, Targets):
                    held = value.weights.any(axis=1)
                    value = names[value.codes[held]], value.weights[held]
                yield (date, name, label), _digest(value)
            codes, weights = run.desk.account.bookings[-1].positions
            last = f"rebalancing of the {run.desk.caller.label}"
            yield (date, name, last), _digest((names[codes], weights))
        if t == until:
            return


def _digest(value: object) -> bytes:
    if isinstance(value, Factors):
        return _digest(value.computed())
    if isinstance(value, Forecast):
        return _digest(
            (
                value.center.to_numpy(),
                value.quantiles,
                0 if value.covariance is None else value.covariance,
            )
        )
    if isinstance(value, pd.DataFrame):
        return _digest((value.index, value.columns, value.to_numpy()))
    if isinstance(value, tuple):
        content = b"".join(map(_digest, value))
    elif isinstance(value, pd.Index):
        content = pd.util.hash_array(value.to_numpy(), categorize=False).tobytes()
    else:
        content = np.asarray(value).tobytes()
    return hashlib.sha256(content).digest()


def _altered(market: Market, t: int, rng: np.random.Generator) -> Market:
    """After date t every value differs, and half the assets give way to ones with new names."""
    names = np.concatenate([market.names, " new " + market.names])
    place = np.argsort(order := np.argsort(names))
    count, later = len(market.names), slice(int(market.offsets[t + 1]), None)
    heir = np.arange(count) + count * (rng.random(count) < 0.5)

    def disturbed(values: Any, scale: float) -> Any:
        values = values.copy()
        values[t + 1 :] = -0.5 * np.tanh(values[t + 1 :]) + rng.normal(
            0, scale, values[t + 1 :].shape
        )
        return values

    def renamed(values: Any, blank: object) -> Any:
        wide = np.full((len(market.dates), 2 * count), blank)
        wide[: t + 1, place[:count]], wide[t + 1 :, place[heir]] = values[: t + 1], values[t + 1 :]
        return wide

    codes = place[np.concatenate([market.codes[: later.start], heir[market.codes[later]]])]
    times = np.repeat(np.arange(len(market.dates)), np.diff(market.offsets))
    rows = np.arange(len(codes))
    rows[later] = rng.permutation(rows[later])
    return replace(
        market,
        names=pd.Index(names[order], dtype=object),
        returns=renamed(disturbed(market.returns, 0.02), np.nan),
        payoffs=renamed(disturbed(market.payoffs, 0.02), np.nan),
        halted=renamed(market.halted, False),
        delisted=renamed(market.delisted, False),
        member=market.member[rows],
        shortable=market.shortable[rows],
        codes=codes[np.lexsort((codes, times))],
        characteristics=market.characteristics_of(rows),
        attributes={name: column[rows] for name, column in market.attributes.items()},
        risk_free=disturbed(market.risk_free, 0.001),
        benchmark=None if market.benchmark is None else disturbed(market.benchmark, 0.02),
        observed=disturbed(market.observed, 0.02),
        prices=None if market.prices is None else market.prices[rows],
        covariates=None if market.covariates is None else disturbed(market.covariates, 1),
    )


def _shortened(market: Market, t: int) -> Market:
    """Date t is the last decision, with one period of returns after it."""
    short = market.head(t + 2)
    return replace(short, offsets=np.minimum(short.offsets, short.offsets[t + 1]))
