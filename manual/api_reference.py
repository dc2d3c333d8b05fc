"""Every name in an `__all__` of the three packages, as directives for mkdocstrings."""

import json
from functools import cache
from importlib import import_module
from pathlib import Path

import griffe

import parameter_tables
import plugin_reference
from factorsieve.contracts import installed
from factorsieve.settings import Settings

PACKAGES = {
    "factorsieve": "framework",
    "factorsieve_plugins": "plugins",
    "factorsieve_adapters": "adapters",
}


@cache
def _source():
    folders = [Path(__file__).parents[1] / folder for folder in PACKAGES.values()]
    loader = griffe.GriffeLoader(search_paths=folders)
    for package in PACKAGES:
        loader.load(package)
    return loader.modules_collection


def public_modules(package):
    """The package, and each module in it that has an `__all__`, outermost first."""
    found = [_source()[package]]
    for module in found:
        found += [each for _, each in sorted(module.members.items()) if _is_submodule(each)]
    return [module for module in found if module.exports]


def _is_submodule(member):
    return not member.is_alias and member.is_module


def public_names(package):
    """For each public name: its module, the name, its definition in the source, and its value."""
    for module in public_modules(package):
        imported = import_module(module.path)
        for name in sorted(imported.__all__, key=str.lower):
            value, member = getattr(imported, name), module.members[name]
            if _is_submodule(member) and callable(value):  # a function hides its own module
                member = member[name]
            yield module, name, member.final_target if member.is_alias else member, value


@cache
def _homes():
    """Where each definition is described: under the first public name that it has."""
    homes = {}
    for package in PACKAGES:
        for module, name, definition, _ in public_names(package):
            homes.setdefault(definition.path, f"{module.path}.{name}")
    return homes


def markdown(package):
    """A section for each of the package's public modules."""
    sections = {}
    for module, name, definition, value in public_names(package):
        parts = sections.setdefault(
            module.path, [f"## `{module.path}` {{#{module.path}}}", module.docstring.value]
        )
        path, home = f"{module.path}.{name}", _homes()[definition.path]
        if definition.is_module:
            parts.append(f"### `{name}` {{#name-{path}}}\n\nSee [`{path}`](#{path}).")
        elif home != path:
            parts.append(f"### `{name}` {{#{path}}}\n\nThe same as [`{home}`][{home}].")
        else:
            parts += _described(path, definition, value)
    return "\n\n".join(part for parts in sections.values() for part in parts)


def _is_settings(value):
    return isinstance(value, type) and issubclass(value, Settings)


def _described(path, definition, value):
    if not definition.is_class:
        return [f"::: {path}"]
    if entry := installed().entry_of(value):
        link = f"plugins.md#{plugin_reference.anchor(entry)}"
        note = f"The {entry.kind} [`{entry.name}`]({link}), where its parameters are listed."
        return [_directive(path, members=False), note]
    # A base that is not public has no entry of its own, so its members are shown here.
    hidden = [base for base in definition.mro() if base.path not in _homes()]
    inherited = [name for base in hidden for name in base.members]
    fields = value.model_fields if _is_settings(value) else ()
    members = [
        name
        for name in dict.fromkeys([*definition.members, *inherited])
        if not name.startswith("_") and name not in (*fields, "model_config")
    ]
    if not _is_settings(value):
        return [_directive(path, members=members or False, inherited_members=True)]
    parts = [_directive(path, members=False, merge_init_into_class=False)]
    parts.append(parameter_tables.parameters(value))
    return parts + [_directive(f"{path}.{name}", heading_level=4) for name in members]


def _directive(path, **options):
    return f"::: {path}\n    options: {json.dumps(options)}"


def undocumented():
    """The public names, and the parameters of public classes, that have no docstring."""
    bare = set()
    for package in PACKAGES:
        for _, _, definition, value in public_names(package):
            if not definition.has_docstring:
                bare.add(definition.path)
            if _is_settings(value):
                bare.update(parameter_tables.undescribed(value))
    return sorted(bare)
