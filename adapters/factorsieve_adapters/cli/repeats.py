"""The files that `run` wrote, kept so that the very same command need only write them again."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from factorsieve import Cache, Result, files_state
from factorsieve.contracts import hooks, installed
from factorsieve.engine import Backtest, is_self_contained
from factorsieve.results import save_files, saved_files
from factorsieve.work import Identity, digest
from factorsieve_adapters.experiments.experiment import Experiment
from factorsieve_adapters.reading import FILES

_OBSERVED = ("run_started", "fit_done", "decision_made", "run_finished")
_LARGEST_SHARE = 0.05
"""Of the cache, so that a large grid's files do not push out its fits."""


class Repeat:
    """One entry of the cache, under the experiment, its data's bytes and all the code."""

    def __init__(self, experiment: Experiment, splits: Sequence[str], cache: Cache | None) -> None:
        self._experiment, self._splits, self._cache = experiment, splits, cache
        self._key = self._current_key()

    def restore(self, folder: Path) -> Result | None:
        """The result, saved in `folder`, if it was kept."""
        if not (self._cache and self._key and (files := self._cache.get(self._key))):
            return None
        save_files(folder, files)
        return Result.load(folder)

    def keep(self, folder: Path) -> None:
        """Keep the result in `folder`, unless a file changed while it was being made."""
        if self._cache and self._key and self._key == self._current_key():
            room = _LARGEST_SHARE * self._cache.max_bytes
            if files := saved_files(folder, room):
                self._cache.put(self._key, files)

    def _current_key(self) -> str | None:
        if not self._cache:
            return None
        experiment, relay = self._experiment, hooks(installed().plugins)
        parts = [experiment.strategies, Backtest(**experiment.backtest).cost_model]
        listened = any(getattr(relay, f"factorsieve_{hook}").get_hookimpls() for hook in _OBSERVED)
        if listened or installed().metrics or not is_self_contained(parts):
            return None
        given = [value for name, value in experiment.data.items() if name in FILES]
        tables = [each.get("path") if isinstance(each, dict) else each for each in given]
        contents = []
        for path in (each for each in tables if not isinstance(each, int | float)):
            if not isinstance(path, str) or not Path(path).is_file():  # a source, or a folder
                return None
            with Path(path).open("rb") as file:
                contents.append(hashlib.file_digest(file, "sha256").hexdigest())
        templates = [e for e in files_state(Path(__file__).parents[1]) if not e[0].endswith(".pyc")]
        key = Identity([experiment, parts]).key
        return key and digest("repeat", key, contents, templates, list(self._splits))
