"""Finished runs in the cache, and the keys under which they may be shared."""

import hashlib
import pickle
import sys
from collections.abc import Collection, Mapping
from functools import cache as memoised

from factorsieve.contracts.component import Component
from factorsieve.contracts.parameters import Contents
from factorsieve.engine.controls import controls_of
from factorsieve.engine.loop import Run
from factorsieve.engine.plan import Plan
from factorsieve.engine.transcripts import Transcript, replay
from factorsieve.work.cache import Cache
from factorsieve.work.keys import Identity, digest

_SHARED_ROWS = ("factors", "forecasts")
"""These are large, and the same for much of a grid, so they have entries of their own."""


def replay_cached(plan: Plan) -> None:
    """Replay the members that the cache has, for a caller who needs only brief results."""
    if plan.cache and (members := {m for mix in plan.ensemble_runs.values() for m in mix.runs}):
        replay(plan, Keys(plan, members).cached(plan.cache))


def is_self_contained(settings: object) -> bool:
    """Whether the package of each plugin in them has `SELF_CONTAINED = True` at its top level.

    That is its promise to read only what it is handed and the files that its parameters name. No
    key could cover anything else.
    """
    plugins = Contents(settings).of_type(Component)
    packages = {sys.modules.get(type(each).__module__.partition(".")[0]) for each in plugins}
    return all(getattr(package, "SELF_CONTAINED", False) is True for package in packages)


class Keys:
    """The cache key of each run that can be pinned down, with everything that it holds.

    A key covers all the data, every setting, and the code, files, libraries and hardware.
    """

    def __init__(self, plan: Plan, names: Collection[str]) -> None:
        self._keys: dict[str, str] = {}
        self._identities: dict[str, Identity] = {}
        unrelated = {"controls": False, "explain": False, "refit_every": None}
        shared = plan.settings.model_copy(update=unrelated), plan.tariff.model
        for name, run in plan.runs.items():
            if name in names and (parts := self._parts(plan, name, run)) is not None:
                identity = Identity([shared, plan.strategies[name], run.desk.traders, parts])
                if identity.key:
                    self._keys[name] = digest("run", identity.key, plan.panel.fingerprint())
                    self._identities[name] = identity

    def of(self, name: str) -> str | None:
        """None if it has none, or if a file that it reads has changed since it was made."""
        holds = name in self._keys and self._identities[name].still_holds()
        return self._keys[name] if holds else None

    def cached(self, cache: Cache) -> dict[str, Transcript]:
        """The transcripts that the cache has under these keys."""
        found, table_under = {}, memoised(cache.get)
        for name, key in self._keys.items():
            if entry := cache.get(key):
                transcript, parts = entry
                rows = {field: table_under(part) for field, part in parts.items()}
                if all(table is not None for table in rows.values()):
                    found[name] = transcript._replace(rows=transcript.rows | rows)
        return found

    def keep(self, cache: Cache, transcripts: Mapping[str, Transcript]) -> None:
        """Put those that have a key into the cache."""
        part_of: dict[int, str] = {}
        for name, transcript in transcripts.items():
            if not (key := self.of(name)):
                continue
            rows, parts = dict(transcript.rows), {}
            for field in rows.keys() & _SHARED_ROWS:
                if id(table := rows.pop(field)) not in part_of:
                    part = hashlib.sha256(pickle.dumps(table, protocol=5)).hexdigest()
                    if part not in part_of.values():
                        cache.put(part, table)
                    part_of[id(table)] = part
                parts[field] = part_of[id(table)]
            cache.put(key, (transcript._replace(rows=rows), parts))

    def _parts(self, plan: Plan, name: str, run: Run) -> object:
        if not is_self_contained([plan.strategies[name], run.desk.traders, plan.tariff.model]):
            return None
        if strategy := plan.strategy_runs.get(name):
            return strategy.timeline, controls_of(strategy.steps.strategy, plan.settings.draws)
        members = [self._keys.get(member) for member in plan.ensemble_runs[name].runs]
        return members if all(members) else None
