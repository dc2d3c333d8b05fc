"""The `factorsieve` command."""

from factorsieve_adapters.cli.arguments import main

__all__ = ["main"]
