"""What trading cost, and the last portfolio."""

from collections.abc import Iterator

import pandas as pd

from factorsieve_adapters.report import figures, tables
from factorsieve_adapters.report.layout import Section
from factorsieve_adapters.report.lineup import best_first
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.trading import next_trades

TRADES_FILE = "trades.csv"


def sections(subject: Subject) -> Iterator[Section]:
    """Costs, and the positions and trades of the last decision."""
    result, names = subject.result, subject.names
    trades, holdings = subject.trades, subject.holdings
    yield Section(
        "Costs",
        "Turnover is the sum of the trades' sizes in a period, as a fraction of wealth. At the "
        "break-even cost the mean return falls to the risk-free rate; a dash means that there was "
        "no profit before costs. Borrowing fees and market impact are not modelled.",
        [[tables.costs(result), figures.turnover(result, names)]],
    )
    date, warnings = f"{result.decisions[-1]:%F}", []
    if not (live := next_trades(result)["live"].any()):
        warnings.append(
            f"This is not a live portfolio: it was decided on {date}, and the return that followed "
            "is already in the data. For a live one, run to the end of data that reaches today, "
            "with any forward returns of the last date left blank."
        )
    if holdings is not None:
        strangers = holdings.index.difference(pd.Index(result.positions["asset"].unique()))
        if len(strangers := strangers.difference(result.assets.index)):
            warnings.append(
                f"The result does not know {len(strangers)} of your {len(holdings)} holdings, such "
                f"as {strangers[0]}, so the trades close them. Check how they are spelt."
            )
    origin = (
        "each strategy's own holdings, drifted"
        if holdings is None and result.orders.empty
        else "your holdings"
    )
    order = [name for name in best_first(result) if name in names]
    yield Section(
        "Next portfolio" if live else "Last portfolio",
        f"Decided on {date}. These are the largest trades from {origin}. A saved run has every "
        f"position and trade in {TRADES_FILE}.",
        [
            [tables.trades(name, trades[trades["strategy"] == name], folded=name != order[0])]
            for name in order
        ],
        warnings=warnings,
    )
