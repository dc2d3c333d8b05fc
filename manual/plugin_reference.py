"""Every plugin that factorsieve registers, by kind, with its parameters."""

import inspect

import parameter_tables
from factorsieve.contracts import KINDS, installed


def built_in(kind):
    """This project's entries of a kind, whatever other plugins are installed."""
    entries = [*installed().entries, *installed().sources]
    own = [entry for entry in entries if entry.kind == kind and entry.package == "factorsieve"]
    return sorted(own, key=lambda entry: entry.name)


def summary(component):
    """Its docstring, without the list of parameters that `help` shows."""
    return inspect.cleandoc(component.__doc__ or "").partition("\n\nParameters:\n")[0]


def anchor(entry):
    """Names are unique only within a kind."""
    return f"{entry.kind}-{entry.name}"


def markdown():
    """A section for each kind."""
    parts = []
    for kind in KINDS:
        title = f"{kind.replace('_', ' ').capitalize()}s"
        parts += [f"## {title}", f"To write one, see [the contract](../contracts/{kind}.md)."]
        for entry in built_in(kind):
            component = entry.load()
            package = component.__module__.partition(".")[0]
            parts += [
                f"### `{entry.name}` {{#{anchor(entry)}}}",
                summary(component),
                f"In Python: `from {package} import {component.__name__}`.",
                parameter_tables.parameters(component) or "It has no parameters.",
            ]
    parts.append("## Data sources")
    for entry in built_in("source"):
        source = installed().source(entry.name)
        parts += [
            f"### `{entry.name}` {{#{anchor(entry)}}}",
            f"Takes the arguments of [`{source.__name__}`][{source.__module__}.{source.__name__}].",
        ]
    return "\n\n".join(parts)


def undocumented():
    """The plugins and the parameters that have no docstring."""
    components = [entry.load() for kind in KINDS for entry in built_in(kind)]
    bare = [each.__name__ for each in components if summary(each) in ("", each.__name__)]
    fields = {name for each in components for name in parameter_tables.undescribed(each)}
    return sorted({*bare, *fields})
