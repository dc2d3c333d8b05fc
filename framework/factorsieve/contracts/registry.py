"""Finds plugins through their entry points and turns names into component classes."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any

import pluggy

from factorsieve.contracts import hookspecs
from factorsieve.contracts.hookspecs import KINDS
from factorsieve.errors import InputError, suggest


@dataclass(frozen=True)
class Entry:
    """A registered name, and the installed package that offers it."""

    kind: str
    name: str
    target: type | str
    package: str
    version: str

    def load(self) -> type:
        """The component class, imported if it was offered as a string."""
        return _component_class(self.kind, self.target)


class Registry:
    """The components that a set of entry points offer.

    Plugins are loaded and asked one at a time, because pluggy's own loader stops at the first
    broken one. A plugin that fails is kept in `failures` and offers nothing.
    """

    def __init__(self, points: Iterable[EntryPoint]) -> None:
        self.entries: list[Entry] = []
        self.sources: list[Entry] = []
        self.failures: dict[str, str] = {}
        self.plugins: list[object] = []
        self.metrics: dict[str, Any] = {}
        """Functions, or their import strings, by the name of their column in a summary."""
        for point in sorted(points, key=lambda point: (point.name, point.value)):
            try:
                plugin = point.load()
                offered = _entries(plugin, point)
                self.metrics |= _metrics(plugin, self.metrics)
                self.entries += [entry for entry in offered if entry.kind != "source"]
                self.sources += [entry for entry in offered if entry.kind == "source"]
                self.plugins.append(plugin)
            except (Exception, SystemExit) as error:
                self.failures[f"{point.name} ({point.value})"] = f"{type(error).__name__}: {error}"

    def resolve(self, kind: str | None, name: str) -> type:
        """The class of that kind, or of any, called `name`, `KIND/NAME` or `module:Class`."""
        if ":" in name:
            return _component_class(kind, name)
        return self.find(name, kind).load()

    def find(self, name: str, kind: str | None = None) -> Entry:
        """The one entry called `name` or `KIND/NAME`, among all kinds or within one."""
        entries = self.sources if kind == "source" else self.entries
        offered = [entry for entry in entries if kind in (None, entry.kind)]
        found = [entry for entry in offered if name in (entry.name, f"{entry.kind}/{entry.name}")]
        if len(found) == 1:
            return found[0]
        if len({entry.kind for entry in found}) > 1:
            choices = " or ".join(f"{entry.kind}/{name}" for entry in found)
            raise InputError(f"{name!r} names more than one kind of plugin. Write {choices}.")
        if found:
            packages = " and ".join(entry.package for entry in found)
            raise InputError(
                f"The {found[0].kind} {name!r} is registered by both {packages}. "
                "Uninstall one, or name the class as 'module:Class'."
            )
        broken = "".join(f" The plugin {k} failed to load: {v}" for k, v in self.failures.items())
        hint = suggest(name, (entry.name for entry in offered))
        raise InputError(f"There is no {kind or 'plugin'} called {name!r}. {hint}{broken}")

    def source(self, name: str) -> Callable[..., Any]:
        """The data source called `name`, or the function `module:function`."""
        target = name if ":" in name else self.find(name, "source").target
        if not callable(loaded := _imported(target)):
            raise InputError(f"The data source {name!r} must be a function.")
        return loaded  # type: ignore[no-any-return]

    def entry_of(self, component: type) -> Entry | None:
        """The entry that registers this very class, if any."""
        targets = (component, f"{component.__module__}:{component.__qualname__}")
        return next((entry for entry in self.entries if entry.target in targets), None)

    def name_of(self, component: type) -> str:
        """The name under which `resolve` finds the class."""
        entry = self.entry_of(component)
        if entry and sum((e.kind, e.name) == (entry.kind, entry.name) for e in self.entries) == 1:
            return entry.name
        return f"{component.__module__}:{component.__qualname__}"


@cache
def installed() -> Registry:
    """The registry of this environment's plugins, discovered once."""
    return Registry(entry_points(group="factorsieve"))


def hooks(plugins: Iterable[object]) -> pluggy.HookRelay:
    """The hooks of these plugins, once their names and arguments have been checked."""
    manager = pluggy.PluginManager("factorsieve")
    manager.add_hookspecs(hookspecs)
    known = list(vars(manager.hook))
    try:
        for plugin in plugins:
            manager.register(plugin)
    except pluggy.PluginValidationError as error:
        raise InputError(" ".join(str(error).split())) from None
    for name in vars(manager.hook):
        if name not in known:
            raise InputError(f"There is no hook called {name!r}. {suggest(name, known)}")
    return manager.hook


def _entries(plugin: object, point: EntryPoint) -> list[Entry]:
    relay = hooks([plugin])
    if not any(caller.get_hookimpls() for caller in vars(relay).values()):
        raise InputError("It implements no hook. Put @factorsieve.hookimpl on its hook functions.")
    package, version = (point.dist.name, point.dist.version) if point.dist else (point.module, "")
    entries = []
    for kind in (*KINDS, "source"):
        for offer in getattr(relay, f"factorsieve_{kind}s")():
            if not isinstance(offer, Mapping):
                raise InputError(f"factorsieve_{kind}s must return a dict of names and classes.")
            entries += [Entry(kind, name, cls, package, version) for name, cls in offer.items()]
    return entries


def _imported(target: object) -> Any:
    if not isinstance(target, str):
        return target
    try:
        return resolve_name(target)
    except Exception as error:
        raise InputError(
            f"{target!r} cannot be imported: {type(error).__name__}: {error}"
        ) from error


def _metrics(plugin: object, taken: Mapping[str, Any]) -> dict[str, Any]:
    metrics: dict[str, Any] = {}
    for offer in hooks([plugin]).factorsieve_metrics():
        if not isinstance(offer, Mapping):
            raise InputError("factorsieve_metrics must return a dict of names and functions.")
        metrics |= offer
    if twins := sorted(metrics.keys() & taken.keys()):
        raise InputError(f"Another plugin has already registered the metric {twins[0]!r}.")
    return metrics


def _component_class(kind: str | None, target: type | str) -> type:
    loaded = _imported(target)
    kinds = [kind] if kind else KINDS
    if not isinstance(loaded, type) or getattr(loaded, "kind", None) not in kinds:
        bases = " or ".join(f"factorsieve.{each.title().replace('_', '')}" for each in kinds)
        raise InputError(f"{target!r} is not a subclass of {bases}.")
    if inspect.isabstract(loaded):
        missing = ", ".join(sorted(vars(loaded)["__abstractmethods__"]))
        raise InputError(f"{loaded.__name__} does not define the method {missing}.")
    return loaded
