"""The ensembles' mixes, what trading cost, and the last portfolio."""

from collections.abc import Iterator

import pandas as pd

from factorsieve import Result
from factorsieve.results import break_even_costs, sharpe_by_capital
from factorsieve_adapters.report import charts, figures
from factorsieve_adapters.report.layout import Fold, Section, Table
from factorsieve_adapters.report.lineup import benchmarks, colours
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.wording import number

_COSTS = {
    "turnover": ("turnover", ".2f"),
    "drag": ("cost a year", ".2%"),
    "spread": ("of which spread", ".2%"),
    "impact": ("impact", ".2%"),
    "borrow": ("borrowing", ".2%"),
    "limit": ("break-even, bp", ",.0f"),
    "active": ("against its benchmark", ",.0f"),
}
_WEIGHTS = {"target": ("weight", ".2%"), "current": ("before", ".2%"), "trade": ("trade", "+.2%")}


def ensembles(subject: Subject) -> Iterator[Section]:
    """The members' weights."""
    result = subject.result
    mixes = [name for name in subject.names if name in result.settings["ensembles"]]
    yield Section("Ensembles", "", [[figures.ensemble_weights(result, name) for name in mixes]])


def costs(subject: Subject) -> Iterator[Section]:
    """Turnover, what it cost, and what it would cost a fund of another size."""
    result, year = subject.result, subject.result.periods_per_year
    kinds = result.ledger.groupby("strategy")[["spread", "impact", "borrow"]].mean() * year
    paid = (kinds > 0).any()
    table = {
        "turnover": result.turnover.mean(),
        "drag": (result.gross_returns - result.returns).mean() * year,
        "limit": break_even_costs(result),
    }
    if subject.active:
        table["active"] = break_even_costs(result, benchmarks(result))
    parts = kinds if paid["impact"] or paid["borrow"] else kinds[[]]
    left_out = [_COSTS[kind][0] for kind in ("impact", "borrow") if not paid[kind]]
    yield Section(
        "Costs",
        "Turnover is the sum of the trades' sizes in a period, as a fraction of wealth. At the "
        "break-even cost on each amount traded, the mean return falls to the risk-free rate"
        + ", or to the benchmark's" * bool(subject.active)
        + "; a dash means that there was no profit before costs."
        + f" Nothing was charged for {' or '.join(left_out)}." * bool(left_out),
        [
            [Table.of("", pd.DataFrame(table).join(parts), _COSTS)],
            [figures.turnover(result, subject.names)],
        ],
    )
    if paid["impact"] and result.settings["backtest"].get("capital"):
        sizes = sharpe_by_capital(result)[subject.names]
        title, own = "Net Sharpe ratio by the size of the fund", colours(result)
        yield Section(
            "Capacity",
            "The same trades at other sizes, with impact that grows as the square root of the "
            "size. A larger fund would trade more gently and lose less, which the command "
            "“factorsieve capacity” measures.",
            [
                [charts.lines(title, sizes, colours=own, log_x=True)],
                [Table.of("", sizes.rename(index=_money).T, ".2f")],
            ],
        )


def last_portfolio(subject: Subject) -> Iterator[Section]:
    """Every position and trade of the last decision."""
    result, trades, holdings = subject.result, subject.trades, subject.holdings
    date, warnings = f"{result.decisions[-1]:%F}", []
    if not (live := result.data["live"] and (trades.empty or trades["live"].any())):
        warnings.append(
            f"This is not a live portfolio: it was decided on {date}, and the return that followed "
            "is already in the data. For a live one, run to the end of data that reaches today, "
            "with any forward returns of the last date left blank."
        )
    if holdings is not None and len(strangers := _strangers(result, holdings)):
        warnings.append(
            f"The result does not know {len(strangers)} of your {len(holdings)} holdings, such "
            f"as {strangers[0]}, so the trades close them. Check how they are spelt."
        )
    own = holdings is None and result.orders.empty
    origin = "each strategy's own holdings, drifted" if own else "your holdings"
    yield Section(
        "Next portfolio" if live else "Last portfolio",
        f"Decided on {date}. Every position, the largest first, and the trade that reaches it "
        f"from {origin}. Weights are fractions of wealth.",
        [
            [_positions(name, trades[trades["strategy"] == name], name == subject.ranked[0])]
            for name in subject.ranked
        ],
        warnings=warnings,
    )


def _money(amount: float) -> str:
    units = {1e12: " trillion", 1e9: " billion", 1e6: " million", 0: ""}
    unit = next(unit for unit in units if amount >= unit)
    return f"{amount / (unit or 1):,g}{units[unit]}"


def _strangers(result: Result, holdings: "pd.Series[float]") -> pd.Index:
    strangers = holdings.index.difference(pd.Index(result.positions["asset"].unique()))
    return strangers.difference(result.assets.index)


def _positions(name: str, rows: pd.DataFrame, opened: bool) -> Fold:
    target = rows["target"]
    long, short = target.clip(lower=0).sum(), target.clip(upper=0).abs().sum()
    title = (
        f"{name}: {(target > 0).sum()} long ({long:.0%}) and {(target < 0).sum()} short "
        f"({short:.0%}), net {number(long - short, '+.0%')} and gross {long + short:.0%}, "
        f"after trading {rows['trade'].abs().sum():.0%} of wealth"
    )
    rows = rows.sort_values("target", key=abs, ascending=False, kind="stable")
    return Fold(title, [[Table.of("", rows.set_index("asset"), _WEIGHTS, "asset")]], opened, name)
