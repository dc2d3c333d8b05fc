"""The errors that factorsieve raises on purpose."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice


class FactorsieveError(Exception):
    """Base of every deliberate error."""


class InputError(FactorsieveError, ValueError):
    """The data or the settings cannot be used. The message gives the cause and the remedy."""


class PluginError(FactorsieveError):
    """A plugin raised an exception or broke its contract."""


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence with the known names nearest to `name`, or the first few if none is near."""
    names = {str(item).lower(): str(item) for item in known}
    if near := get_close_matches(str(name).lower(), names, n=3):
        return f"Did you mean {' or '.join(repr(names[item]) for item in near)}?"
    if not names:
        return "There are none to choose from."
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from {', '.join(list(names.values())[:20])}{more}."


def first_few(names: Collection[object]) -> str:
    """Up to five names for a message, and how many more there are."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(repr(str(name)) for name in islice(names, 5)) + more


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a file, table or key before any complaint about input inside the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place} {error}".strip()) from None
