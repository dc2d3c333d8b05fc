"""Every command and its options, from the parser that reads them."""

import argparse

from factorsieve_adapters.cli.arguments import _parser
from parameter_tables import table


def commands():
    """Each command's parser, by name."""
    return next(a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction)).choices


def markdown():
    """A table of the commands, and then a section for each."""
    rows = [[f"[`{name}`](#{name})", parser.description] for name, parser in commands().items()]
    parts = [table(["command", "does"], rows)]
    for name, parser in commands().items():
        usage = parser.format_usage().replace("usage: ", "").replace("\n" + " " * 7, "\n")
        options = [[_typed(each), each.help or ""] for each in parser._actions[1:]]
        parts += [f"## {name}", parser.description, f"```text\n{usage}```"]
        parts.append(table(["argument", "meaning"], options))
    return "\n\n".join(parts)


def undocumented():
    """The options that have no help."""
    return [
        f"factorsieve {name} {_typed(each)}"
        for name, parser in commands().items()
        for each in parser._actions
        if not each.help
    ]


def _typed(action):
    if action.choices and not action.option_strings:
        return ", ".join(f"`{choice}`" for choice in action.choices)
    return "`" + " ".join([*action.option_strings, action.metavar or ""]).strip() + "`"
