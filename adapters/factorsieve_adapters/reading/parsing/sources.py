"""Data sources that packages register, asked for as `{ use = "name", … }` in place of a path."""

import inspect
from collections.abc import Mapping
from typing import Any

from factorsieve import FactorsieveError, InputError, PluginError
from factorsieve.contracts import installed


def fetched(settings: Mapping[str, Any]) -> Any:
    """The path or the frame that a source gives for its parameters."""
    parameters = dict(settings)
    if not isinstance(name := parameters.pop("use", None), str):
        raise InputError(
            "A table in place of a path names a data source, as in { use = 'french' }."
        )
    source = installed().source(name)
    try:
        inspect.signature(source).bind(**parameters)
    except TypeError as error:
        known = ", ".join(inspect.signature(source).parameters)
        raise InputError(f"The data source {name!r} takes {known}: {error}.") from None
    try:
        return source(**parameters)
    except (FactorsieveError, MemoryError):
        raise
    except Exception as error:
        raise PluginError(
            f"The data source {name!r} raised {type(error).__name__}: {error}"
        ) from error
