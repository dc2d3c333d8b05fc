"""The report as files."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from factorsieve import InputError, Result
from factorsieve.data import When
from factorsieve.results import as_text, last_trades, write_whole
from factorsieve_adapters.reading import GivenHoldings, read_weights
from factorsieve_adapters.report.document import document
from factorsieve_adapters.report.layout import Section
from factorsieve_adapters.report.sections import TOPICS
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.wording import labels

PAGE_FILE, TRADES_FILE = "report.html", "trades.csv"
REPORT_FILES = (PAGE_FILE, TRADES_FILE)
"""The files of a report."""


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
    result: Result,
    holdings: "GivenHoldings | None" = None,
    splits: Sequence[When] | None = None,
    more: Sequence[Section] = (),
) -> dict[str, str]:
    """The page and the CSV of trades by file name, as `Result.save` takes them.

    `more` are sections of the caller's own, which follow the verdict.
    """
    weights = None if holdings is None else read_weights(holdings)
    trades = last_trades(result, weights)
    splits = [splits] if isinstance(splits, When) else [] if splits is None else list(splits)
    subject, dates = Subject(result, trades, weights, splits), result.returns.index
    verdict, *rest = (section for topic in TOPICS for section in topic(subject))
    page = document(
        f"Backtest, {dates[0]:%F} to {dates[-1]:%F}",
        _subtitle(subject),
        [verdict, *more, *rest],
        result.data.get("notes", []),
        dict(zip(subject.names, labels(subject.names), strict=True)),
    )
    names = {column: trades[column].map(as_text) for column in ("strategy", "asset")}
    table = trades.assign(**names).to_csv(index=False, lineterminator="\n")
    return {PAGE_FILE: page, TRADES_FILE: table}


def next_trades(result: Result, holdings: "GivenHoldings | None" = None) -> pd.DataFrame:
    """The table of `factorsieve.results.last_trades`, from holdings in any form."""
    return last_trades(result, None if holdings is None else read_weights(holdings))


def _subtitle(subject: Subject) -> str:
    result, (periods, count) = subject.result, subject.result.returns.shape
    terms = result.settings["backtest"]
    parts = [
        f"{count} {'strategy' if count == 1 else 'strategies'}",
        f"{periods:,} {result.data['frequency']} period{'s' * (periods > 1)}",
        f"net of the {terms['costs']['use']} cost model"
        if terms.get("costs")
        else f"net of {terms['cost_bps']:g} bp on each amount traded",
    ]
    if (drawn := len(subject.names)) < count:
        parts.append(f"figures show {drawn}: any control, the ensembles, and the best in hindsight")
    return " · ".join(parts)
