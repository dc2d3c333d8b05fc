"""The `factorsieve` command. Exit codes: 0 done, 1 a check or a plugin failed, 2 bad input."""

import argparse
import io
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from factorsieve import InputError, PluginError
from factorsieve.contracts import KINDS
from factorsieve_adapters.cli import commands, judging


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console may have no Greek letters
            stream.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    try:
        with _debugger() if options.pdb else nullcontext():
            return int(options.command(options) or 0)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except PluginError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        print(f"error: {error}", file=sys.stderr)
        return 1
    except MemoryError as error:
        print(f"error: There is too little memory for these sizes. {error}", file=sys.stderr)
        return 2
    except BrokenExecutor:
        print("error: A worker died, perhaps for lack of memory. Try fewer.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command carries on from what was cached.", file=sys.stderr)
        return 130


@contextmanager
def _debugger() -> Iterator[None]:
    """Open the debugger where an error began, which for a plugin's is inside the plugin."""
    try:
        yield
    except Exception as error:
        import pdb

        cause = error.__cause__ or error
        traceback.print_exception(cause)
        pdb.post_mortem(cause.__traceback__)
        raise


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="factorsieve", description="Walk-forward backtests of latent-factor portfolios."
    )
    parser.add_argument("--version", action="version", version=version("factorsieve"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Any, *groups: Callable[[argparse.ArgumentParser], None]) -> Any:
        name, text = function.__name__.replace("_", "-"), function.__doc__
        sub = subparsers.add_parser(name, help=text, description=text)
        sub.set_defaults(command=function, pdb=False, progress=True)
        for group in groups:
            group(sub)
        return sub.add_argument

    command(commands.demo, _watching)(
        "--out", type=Path, metavar="DIR", help="a folder for the result"
    )
    command(commands.run, _file, _out, _evidence, _report, _cache, _workers, _watching)
    command(commands.score, _file, _out, _cache, _workers, _watching)
    command(commands.decide, _file, _holdings, _out, _cache, _workers, _watching)
    command(commands.capacity, _file, _out, _cache, _workers, _watching)(
        "--sizes", type=float, nargs="+", metavar="X", help="by default, six around 'capital'"
    )
    command(commands.report, _report)("folder", type=Path, metavar="DIR", help="a saved result")
    command(commands.inspect, _file)(
        "--returns", type=Path, metavar="CSV", help="write the returns as a wide table"
    )
    command(commands.audit, _file, _watching)(
        "--cuts", type=int, default=3, metavar="N", help="dates to alter the data after (3)"
    )
    command(commands.tune, _file, _out, _evidence, _cache, _workers, _watching)

    option = command(commands.combine, _out)
    option("folders", type=Path, nargs="+", metavar="DIR", help="saved results")
    option(
        "--members",
        nargs="+",
        metavar="NAME",
        required=True,
        help="as NAME or DIR/NAME; a grid's base name gives all its variants",
    )
    option("--combiner", default="tangency", metavar="NAME", help="sets their shares (tangency)")
    option("--cost-bps", type=float, metavar="BP", help="by default, that of the results")

    option = command(judging.judge)
    option("folders", type=Path, nargs="+", metavar="DIR", help="saved results")
    option("--strategies", nargs="+", metavar="NAME", help="names or grids; by default, all")
    option("--baseline", metavar="NAME", help="judge returns over this strategy, or 'benchmark'")

    command(commands.cache, _cache)(
        "action", nargs="?", choices=["show", "clear"], default="show", help="by default, show"
    )
    command(commands.plugins)("name", nargs="?", metavar="NAME", help="a name, or KIND/NAME")
    option = command(commands.new_plugin)
    option("name", metavar="NAME", help="the name to register, and the new folder")
    option("--kind", choices=KINDS, required=True, metavar="KIND", help=", ".join(KINDS))
    option = command(commands.check)
    option("name", metavar="NAME", help="a name, KIND/NAME or module:Class")
    option("--set", action="append", default=[], metavar="KEY=VALUE", help="set a parameter")
    return parser


def _file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a TOML experiment file")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a setting, as in backtest.seed=1; may be repeated",
    )


def _out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="the output folder")


def _holdings(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--strategy", metavar="NAME", help="the strategy or ensemble to trade")
    option("--holdings", type=Path, metavar="CSV", help="asset, and shares or weight; or none")
    option("--cash", type=float, metavar="X", help="cash, with the proceeds of short sales")
    option("--wealth", type=float, metavar="X", help="beside weights: the portfolio's value")
    option("--lot", type=float, default=1, metavar="N", help="order multiples of N shares (1)")
    option("--min-order", type=float, metavar="X", help="the least value worth an order")


def _evidence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--controls",
        type=int,
        nargs="?",
        const=True,
        metavar="N",
        help="test each selection of factors against all factors, the volatility ranking and N "
        "random rankings (39)",
    )
    parser.add_argument(
        "--explain",
        action="store_true",
        help="measure each generator's out-of-sample R² and its characteristics' importance",
    )


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--holdings", type=Path, metavar="CSV", help="the weights to trade from: asset, weight"
    )
    parser.add_argument(
        "--split",
        action="extend",
        nargs="+",
        default=[],
        metavar="DATE",
        help="dates that each begin a sub-period in the report",
    )


def _cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache",
        metavar="DIR",
        help="where fits and forecasts are kept, or 'none'; by default $FACTORSIEVE_CACHE or "
        "your cache folder",
    )
    parser.add_argument("--cache-gb", type=float, default=5, metavar="GB", help="its cap (5)")


def _watching(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-progress", dest="progress", action="store_false", help="show no progress bars"
    )
    parser.add_argument(
        "--pdb", action="store_true", help="on an error, open the debugger where it was raised"
    )


def _workers(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--workers", type=int, metavar="N", help="use N local processes")
    group.add_argument("--scheduler", metavar="ADDRESS", help="use a Dask cluster")
