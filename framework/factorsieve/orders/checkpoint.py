"""The state of a plan's runs, kept in the cache so that the next decision starts from there."""

import io
import pickle
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.data.panel import Panel
from factorsieve.engine.exchange import Positions
from factorsieve.engine.plan import Plan
from factorsieve.engine.result_tables import describe
from factorsieve.work.feeds import FactorFeed
from factorsieve.work.keys import Identity, digest


def _carried(plan: Plan) -> Iterator[tuple[object, str]]:
    """Everything that passes from one date to the next: each part's `CARRIED` attributes."""
    parts: list[Any] = [*plan.ensemble_runs.values()]
    for run in plan.strategy_runs.values():
        parts += [run, run.steps]
    for each in plan.runs.values():
        parts += [each.desk, each.desk.account]
    for feed in plan.feeds.values():
        parts += [feed, *feed.forecast_feeds]
    return ((part, name) for part in parts for name in part.CARRIED)


class Checkpoint:
    """One entry for each set of strategies and settings. It is used only on the same past."""

    def __init__(self, plan: Plan) -> None:
        self.settings = describe(plan)
        self.history: list[str] = []
        """The digests of the data that the last decision with these settings saw."""
        self._plan, self._carried = plan, list(_carried(plan))
        self._accounts = [run.desk.account for run in plan.runs.values()]
        self._schedules = [calendar.scheduled for calendar in plan.calendars.values()]
        # The last scheduled decision is made again, since its outcome is not yet known.
        self._date = min(dates[-1] for dates in self._schedules)
        self._key = self._identity = None
        if plan.cache:
            settings = plan.settings.model_copy(update={"end": None})
            self._identity = Identity([dict(plan.strategies), settings, plan.panel._universe])
            self._key = self._identity.key and digest(
                "checkpoint", self._identity.key, plan.panel._window, plan.times.start
            )

    def restore(self) -> int | None:
        """Put the plan's runs as they were before some date, and give that date; or None."""
        plan = self._plan
        if not (plan.cache and self._key and (saved := plan.cache.get(self._key))):
            return None
        date, self.history, schedules, content = saved
        pairs = [(self.history, plan.market.digests), *zip(schedules, self._schedules, strict=True)]
        if not all(_begins_with(new, old) for old, new in pairs):
            return None
        values, rates, managed = _Unpickler(content, plan.exchange.names).load()
        for (part, name), value in zip(self._carried, values, strict=True):
            setattr(part, name, value)
        for account, table in zip(self._accounts, rates, strict=True):
            account.rates = table.reindex(plan.exchange.names, fill_value=0.0).to_numpy().T.copy()
        for (feed, past), tables in zip(self._pasts(date), managed, strict=True):
            feed.skip_to(past._now + 1)
            past._derived.managed.update(tables)
        return int(date)

    def reached(self, t: int) -> None:
        """Save the runs if they stand before the last scheduled decision."""
        plan, names = self._plan, self._plan.exchange.names
        if t != self._date or not (plan.cache and self._key and self._identity):
            return
        if any(run.desk.orders for run in plan.runs.values()) or not self._identity.still_holds():
            return
        values = [getattr(part, name) for part, name in self._carried]
        rates = [pd.DataFrame(account.rates.T, names) for account in self._accounts]
        # These spare the next decision from ranking every past date's characteristics.
        managed = [
            {ridge: table.head(past._now + 1) for ridge, table in past._derived.managed.items()}
            for _, past in self._pasts(t)
        ]
        # A plugin's state may not pickle. The next decision then walks from the start.
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            _Pickler(content := io.BytesIO(), names).dump((values, rates, managed))
            history = plan.market.digests[: plan.times.stop]
            plan.cache.put(self._key, (t, history, self._schedules, content.getvalue()))

    def _pasts(self, t: int) -> Iterator[tuple[FactorFeed, Panel]]:
        """Each generator's feed, with what it saw at its last decision before date t."""
        for run in self._plan.strategy_runs.values():
            if feed := run.steps.factor_feed:
                yield feed, run.timeline.past(feed.panel, run.calendar.latest(t - 1))


def _begins_with(new: Any, old: list[Any]) -> bool:
    return bool(new[: len(old)] == old)


class _Pickler(pickle.Pickler):
    """Saves positions by name, since a new asset shifts the codes of those after it."""

    def __init__(self, file: io.BytesIO, names: pd.Index) -> None:
        super().__init__(file, protocol=5)
        self._names = names

    def persistent_id(self, value: Any) -> Any:
        is_positions = isinstance(value, Positions)
        return (self._names[value.codes], value.weights) if is_positions else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, names: pd.Index) -> None:
        super().__init__(io.BytesIO(content))
        self._names = names

    def persistent_load(self, saved: Any) -> Positions:
        return Positions(np.asarray(self._names.get_indexer(saved[0])), saved[1])
