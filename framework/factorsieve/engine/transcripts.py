"""A finished run as a value, which a worker or the cache hands over and a plan plays again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from factorsieve.data.timeline import Calendar
from factorsieve.engine.account import Booking
from factorsieve.engine.desk import Desk
from factorsieve.engine.followers import Followers, Rows
from factorsieve.engine.loop import StrategyRun
from factorsieve.engine.plan import Plan
from factorsieve.repairs import Repair
from factorsieve.work.feeds import Feed


class Transcript(NamedTuple):
    """All that a result, an observer or an ensemble needs of one run."""

    bookings: list[Booking]
    decided: dict[int, int]
    stated: set[int]
    """The dates on which its trader had the allocator's outlook, which is too large to keep."""
    kept: list[Any]
    rows: Rows
    repairs: list[Repair]


def _kept(plan: Plan, name: str) -> Iterator[tuple[object, str]]:
    """The other attributes that a result is made from."""
    desk = plan.runs[name].desk
    yield from ((desk, "expectations"), (desk.account, "before_last_trade"))
    if desk.benchmark:
        yield desk.benchmark.account, "bookings"
    if run := plan.strategy_runs.get(name):
        yield from ((run.steps, "record"), (run.steps, "trust"))
    else:
        yield plan.ensemble_runs[name], "shares"


def transcribe(plan: Plan, followers: Followers) -> dict[str, Transcript]:
    """Of the runs that were followed to the end."""
    rows, repairs = followers.rows(), {name: list[Repair]() for name in followers.stated}
    for repair in plan.repairs:
        # The cost model serves all strategies, and is asked again when they are replayed.
        if repair.strategy in repairs and repair.source != plan.tariff.caller.label:
            repairs[repair.strategy].append(repair)
    return {
        name: Transcript(
            plan.runs[name].desk.account.bookings,
            plan.runs[name].decided,
            stated,
            [getattr(*each) for each in _kept(plan, name)],
            rows.get(name, {}),
            repairs[name],
        )
        for name, stated in followers.stated.items()
    }


def replay(plan: Plan, transcripts: Mapping[str, Transcript]) -> None:
    """Make these runs take their transcripts' positions as the plan walks. Then call `restore`."""
    asked = {
        member
        for name, mix in plan.ensemble_runs.items()
        if name not in transcripts and mix.reads_outlooks
        for member in mix.runs
    }
    observed = bool(plan.hooks.factorsieve_fit_done.get_hookimpls())
    deciding = [run for name, run in plan.strategy_runs.items() if name not in transcripts]
    for name, transcript in transcripts.items():
        run, strategy = plan.runs[name], plan.strategy_runs.get(name)
        run.desk = _ReplayedDesk(run.desk, transcript)
        if strategy and name in asked and transcript.stated:
            deciding.append(strategy)
        else:
            run.decided.update(transcript.decided)
            plan.runs[name] = _Replay(
                run.desk, run.calendar, run.decided, strategy if observed else None
            )
    needed = {feed for run in deciding for feed in feeds_of(run)}
    for feed in plan.feeds.values():
        feed.forecast_feeds = [each for each in feed.forecast_feeds if each in needed]
    plan.idle_feeds = {feed for feed in plan.feeds.values() if feed not in needed}


def restore(plan: Plan, transcripts: Mapping[str, Transcript]) -> None:
    """Leave the replayed runs as if they had walked themselves."""
    shared = plan.tariff.caller.label
    plan.repairs[:] = [
        each for each in plan.repairs if each.strategy not in transcripts or each.source == shared
    ]
    for name, transcript in transcripts.items():
        for (part, attribute), value in zip(_kept(plan, name), transcript.kept, strict=True):
            setattr(part, attribute, value)
        plan.repairs += [repair._replace(strategy=name) for repair in transcript.repairs]


def has_foreign_work(plan: Plan) -> bool:
    """Whether any of its fits or forecasts is not what a key would describe."""
    return any(feed.is_foreign for run in plan.strategy_runs.values() for feed in feeds_of(run))


def feeds_of(run: StrategyRun) -> list[Feed]:
    """Those of its factors, its forecaster and that one's members, in an order that is fixed."""
    forecasts = [run.steps.forecast_feed] if run.steps.forecast_feed else []
    for feed in forecasts:
        forecasts += feed.members
    return [run.steps.factor_feed, *forecasts] if run.steps.factor_feed else []


@dataclass
class _Replay:
    """A run that decides nothing."""

    desk: Desk
    calendar: Calendar
    decided: dict[int, int]
    observed: StrategyRun | None
    """The strategy, if an observer is to hear of its fits."""
    answers: dict[str, object] = field(default_factory=dict)

    def decide(self, t: int) -> None:
        if (run := self.observed) and (now := run.calendar.decision_at.get(t)) is not None:
            run.steps.generate(now, run.timeline.past(run.calendar.panel, now))


class _ReplayedDesk(Desk):
    """Books what was booked before. If its run decides again, it has the outlook for ensembles."""

    def __init__(self, desk: Desk, transcript: Transcript) -> None:
        vars(self).update(vars(desk))
        self._transcript = transcript

    def work(self, t: int) -> None:
        account, exchange = self.account, self.account.exchange
        booking = self._transcript.bookings[len(account.bookings)]
        if booking.traded and not account.ruined and len(exchange.market.listings(t)):
            account.tariff.rates(t)
        account.bookings.append(booking)
        account.holdings, account.ruined = booking.positions, account.ruined or booking.net == -1
        if (order := self.orders.pop(t, None)) and self.allocator:
            with self.caller.collecting(exchange.market.dates[t]):
                asked = t in self._transcript.stated
                self.stated = self.allocator.outlook(order.inputs) if asked else None
            if not exchange.pays_after(t):
                self.orders.setdefault(t + 1, order)
