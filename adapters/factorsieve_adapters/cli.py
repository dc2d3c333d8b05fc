"""The `factorsieve` command. Exit codes: 0 done, 1 a check or a plugin failed, 2 bad input."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from factorsieve import InputError, PluginError, Result
from factorsieve.registry import installed
from factorsieve.storage import check_output_folder
from factorsieve_adapters import terminal
from factorsieve_adapters.demo import run_demo
from factorsieve_adapters.experiment import read_experiment
from factorsieve_adapters.progress import ProgressBars


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit code."""
    options = _parser().parse_args(arguments)
    try:
        return int(options.command(options) or 0)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except PluginError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="factorsieve", description="Walk-forward backtests of latent-factor portfolios."
    )
    parser.add_argument("--version", action="version", version=version("factorsieve"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: object) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
        sub.set_defaults(command=function)
        return sub

    demo = command("demo", _demo)
    demo.add_argument("--out", type=Path, metavar="DIR", help="a folder to save the result in")

    run = command("run", _run)
    run.add_argument("file", type=Path, metavar="FILE", help="a TOML experiment file")
    run.add_argument("--out", type=Path, metavar="DIR", required=True, help="the result's folder")
    run.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a setting, as in backtest.seed=1; may be repeated",
    )

    plugins = command("plugins", _plugins)
    plugins.add_argument("name", nargs="?", metavar="NAME", help="a name, or KIND/NAME")
    return parser


def _demo(options: argparse.Namespace) -> None:
    """Run the recommended strategies on a simulated market."""
    if options.out:
        check_output_folder(options.out)
    with ProgressBars() as bars:
        result = run_demo(terminal.console().print, [bars])
    _finish(result, options.out)


def _run(options: argparse.Namespace) -> None:
    """Run an experiment file and save its result."""
    experiment = read_experiment(options.file, options.set)
    check_output_folder(options.out)
    with ProgressBars() as bars:
        result = experiment.run(observers=[bars])
    _finish(result, options.out)


def _plugins(options: argparse.Namespace) -> None:
    """List the installed plugins, or show one's parameters."""
    if options.name:
        terminal.print_plugin(installed().find(options.name))
    else:
        terminal.print_plugins(installed())


def _finish(result: Result, folder: Path | None) -> None:
    if folder:
        result.save(folder)
    terminal.print_summary(result)
    if folder:
        terminal.console().print(f"Saved in {folder}", soft_wrap=True)
