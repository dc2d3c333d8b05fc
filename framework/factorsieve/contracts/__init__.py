"""What a plugin is, what it is handed, and what it must give back."""

from factorsieve.contracts.component import components_in
from factorsieve.contracts.description import describe_object
from factorsieve.contracts.forecast import checked_forecast
from factorsieve.contracts.hookspecs import KINDS
from factorsieve.contracts.parameters import Contents, anchored, replaced
from factorsieve.contracts.registry import Entry, Registry, hooks, installed

__all__ = [
    "KINDS",
    "Contents",
    "Entry",
    "Registry",
    "anchored",
    "checked_forecast",
    "components_in",
    "describe_object",
    "hooks",
    "installed",
    "replaced",
]
