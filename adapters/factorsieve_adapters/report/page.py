"""The report as files."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from factorsieve import InputError, Result
from factorsieve.data import When
from factorsieve.results import as_text, write_whole
from factorsieve_adapters.reading import GivenHoldings, read_weights
from factorsieve_adapters.report.lineup import shown
from factorsieve_adapters.report.sections import TRADES_FILE, sections
from factorsieve_adapters.report.trading import next_trades

REPORT_FILES = PAGE_FILE, _ = ("report.html", TRADES_FILE)


def write_report(
    result: Result,
    path: str | PathLike[str],
    *,
    holdings: "GivenHoldings | None" = None,
    splits: Sequence[When] | None = None,
) -> None:
    """Write one HTML page that needs no other file and no network, whole or not at all.

    Args:
        result: What a backtest or `combine` gave, or `Result.load`.
        path: The file to write.
        holdings: The weights to trade from: a CSV file of `asset` and `weight`, a mapping or a
            Series. By default each strategy's own.
        splits: Dates that each begin a sub-period. By default the test is halved.
    """
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {Path(path) / PAGE_FILE}.")
    write_whole(Path(path), report_files(result, holdings, splits)[PAGE_FILE])


def report_files(
    result: Result, holdings: "GivenHoldings | None" = None, splits: Sequence[When] | None = None
) -> dict[str, str]:
    """The page and the CSV of trades by file name, as `Result.save` takes them."""
    from jinja2 import StrictUndefined, Template

    weights = None if holdings is None else read_weights(holdings)
    trades = next_trades(result, weights)
    splits = [splits] if isinstance(splits, When) else [] if splits is None else list(splits)
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = Template(
        source, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = template.render(
        result=result, drawn=len(shown(result)), sections=sections(result, trades, weights, splits)
    )
    names = {column: trades[column].map(as_text) for column in ("strategy", "asset")}
    table = trades.assign(**names).to_csv(index=False, lineterminator="\n")
    return {PAGE_FILE: page, TRADES_FILE: table}
