"""The returns: their metrics, falls, months and years, and sub-periods."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd

from factorsieve import InputError, Result, risk_table
from factorsieve.data import FREQUENCIES, When
from factorsieve.engine import BENCHMARK
from factorsieve.results import calendar_returns, performance
from factorsieve_adapters.report import figures
from factorsieve_adapters.report.evidence import Evidence
from factorsieve_adapters.report.layout import Fold, Section, Table
from factorsieve_adapters.report.lineup import aiming_at, beside_benchmark
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.wording import labels, number

_METRICS = {
    "sharpe": ("Sharpe", ".2f"),
    "annual_return": ("return", ".1%"),
    "volatility": ("volatility", ".1%"),
    "cagr": ("CAGR", ".1%"),
    "total_return": ("total", ",.1%"),
    "sortino": ("Sortino", ".2f"),
    "omega": ("Omega", ".2f"),
    "max_drawdown": ("drawdown", ".1%"),
    "beta": ("beta", ".2f"),
    "alpha": ("alpha", ".1%"),
    "turnover": ("turnover", ".2f"),
}
_ACTIVE = {
    "information_ratio": ("information ratio", ".2f"),
    "active_return": ("active return", "+.1%"),
    "tracking_error": ("tracking error", ".1%"),
    "beta": ("beta", ".2f"),
    "ahead": ("periods ahead", ".0%"),
}
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_DEEPEST = 5


def metrics(subject: Subject) -> Iterator[Section]:
    """Every metric, net and before costs."""
    result, names = subject.result, subject.names
    several = len(names) > 1 or BENCHMARK in result.market
    yield Section(
        "Performance",
        "All but the total return, the drawdown and the turnover per period are annualised. "
        "Sharpe, Sortino, Omega, beta and alpha use returns over the risk-free rate, which is zero "
        "unless the data gave one. Sortino is the Sharpe ratio with only losses counted as risk, "
        "and Omega is the sum of the gains over that of the losses.",
        [
            [_metrics(result, "Net of costs", subject.evidence.summary)],
            [_metrics(result, "Before costs", result.summary(gross=True))],
            [figures.correlations(result, names)] if several else [],
        ],
    )


def active(subject: Subject) -> Iterator[Section]:
    """The strategies that are judged against a benchmark."""
    if not subject.active:
        return
    result, returns = subject.result, subject.active.result.returns
    table = subject.evidence.summary.loc[returns.columns].assign(ahead=(returns > 0).mean())
    names = [name for name in subject.names if name in returns]
    yield Section(
        "Against the benchmark",
        "The active return is the net return less that of the strategy's benchmark, which pays no "
        "costs. The tracking error is its yearly standard deviation, and the information ratio is "
        "the one over the other.",
        [[Table.of("", table, _ACTIVE)], [figures.active_returns(result, names)] if names else []],
    )


def through_time(subject: Subject) -> Iterator[Section]:
    """Drawdowns, months and years, and sub-periods."""
    result, names = subject.result, subject.names
    spells = {name: result.drawdowns(name) for name in subject.ranked}
    worst = {name: table.iloc[0] for name, table in spells.items() if len(table)}
    deepest = [
        [_spells(name, "rank", {str(i + 1): row for i, row in enumerate(_top(spells[name]))})]
        for name in worst
    ]
    yield Section(
        "Drawdowns",
        "A drawdown is a fall of wealth, net of costs, from its highest so far. It lasts from that "
        "peak until wealth is back there.",
        [
            [figures.drawdowns(result, names)],
            [_spells("The worst of each", "strategy", worst)] if worst else [],
            [Fold(f"The {_DEEPEST} deepest of each", deepest)] if worst else [],
        ],
    )
    years = calendar_returns(beside_benchmark(result, names), "year")
    months = result.calendar_returns("month") if result.periods_per_year >= 12 else None
    yield Section(
        "Years and months" if months is not None else "Years",
        "Net of costs. The first and the last may be only partly in the test.",
        [
            [figures.yearly_returns(result, names)],
            [Table.of("", years.set_axis(labels(years), axis=1), ".1%", "year")],
            *(
                subject.folds(lambda name: [[_months(months[name], years[name])]], "by month")
                if months is not None
                else []
            ),
        ],
    )
    yield Section("Sub-periods", "Net of costs.", [sub_periods(result, subject.splits)])


def against_factors(subject: Subject) -> Iterator[Section]:
    """The table of a minimum-variance study, and alphas."""
    result, evidence = subject.result, subject.evidence
    if aiming_at(result, "risk"):
        evidence = evidence if evidence.low_risk else Evidence(result, "volatility")
        stars = (
            "One, two and three stars mark a difference in variance at 10%, 5% and 1%, after "
            "Holm's correction."
            if evidence.baselines
            else "No differences were tested, since there is no benchmark or control."
        )
        note = f"SD is the yearly standard deviation of net returns. {stars}"
        yield Section("Risk", note, [[risk(evidence)]])
    if len(result.observed.columns):
        yield Section(
            "Alphas",
            "Yearly net alpha, and in brackets its Newey–West t-statistic, as each factor joins "
            "those to its left.",
            [[_alphas(result)]],
        )


def _metrics(result: Result, title: str, summary: pd.DataFrame) -> Table:
    if BENCHMARK in result.market:
        index, risk_free = result.market[BENCHMARK], result.market["risk_free"]
        summary = summary.copy()
        summary.loc[BENCHMARK] = pd.Series(performance(index, result.periods_per_year, risk_free))
    return Table.of(title, summary, _METRICS)


def _top(spells: pd.DataFrame) -> list["pd.Series[float]"]:
    return [row for _, row in spells.head(_DEEPEST).iterrows()]


def _spells(title: str, key: str, spells: "dict[str, pd.Series[float]]") -> Table:
    dated = ["peak", "trough", "recovery"]
    rows = [
        [
            name,
            number(row["depth"], ".1%"),
            *("not yet" if pd.isna(row[each]) else f"{row[each]:%F}" for each in dated),
            f"{row['periods']:,}",
        ]
        for name, row in spells.items()
    ]
    return Table(title, [key, "depth", *dated, "periods"], rows)


def _months(months: "pd.Series[float]", years: "pd.Series[float]") -> Table:
    periods = pd.PeriodIndex(months.index)
    table = months.set_axis(pd.MultiIndex.from_arrays([periods.year, periods.month])).unstack()
    table = table.reindex(columns=range(1, 13)).set_axis(_MONTHS.split(), axis=1)
    return Table.of("", table.assign(**{"whole year": years.to_numpy()}), ".1%", "year")


def _alphas(result: Result) -> Table:
    cells = [
        f"{number(alpha, '.1%')} ({number(t, '.1f')})"
        for alpha, t in result.alphas()[["alpha", "t_statistic"]].to_numpy()
    ]
    names = result.returns.columns
    rows = np.column_stack([names, np.reshape(cells, (len(names), -1))])
    first, *rest = result.observed.columns
    return Table("", ["strategy", first, *(f"+ {name}" for name in rest)], rows.tolist())


def risk(evidence: Evidence) -> Table:
    """Huynh and Lenhard's columns, with stars for the test against the first baseline."""
    baseline = next(iter(evidence.baselines), None)
    table = risk_table(
        {"": evidence.result},
        baseline,
        block_size=evidence.block_size,
        resamples=evidence.resamples,
    ).droplevel(0, axis=1)
    title = f"Stars: the variance differs from that of {baseline}" if baseline else ""
    return Table(
        title, ["strategy", "SD, %", "rank", "Sharpe"], table.reset_index().to_numpy().tolist()
    )


def check_splits(
    splits: Iterable[When], start: When | None = None, end: When | None = None
) -> None:
    """Refuse a split that is no date, or that is not after `start` and up to `end`."""
    for split in splits:
        day = _period(split).start_time
        if (start and day <= _period(start).start_time) or (end and day > _period(end).end_time):
            raise InputError(_outside(split, start, end or "the end of the data"))


def _period(when: When) -> pd.Period:
    with suppress(ValueError):
        if isinstance(period := pd.Period(str(when)), pd.Period):
            return period
    raise InputError(f"{when!r} is not a date. Write it as 2018, 2018-02 or 2018-02-28.")


def _outside(split: When, start: object, end: object) -> str:
    return f"The split {split} is outside the test. Choose a date after {start}, up to {end}."


def sub_periods(result: Result, splits: Sequence[When]) -> list[Table]:
    """The main net metrics between the splits or, without any, in the halves of a long test."""
    check_splits(splits)
    dates, frequency = pd.DatetimeIndex(result.returns.index), FREQUENCIES[result.data["frequency"]]
    cuts = {frequency.between(dates, split, None).start: split for split in splits}
    for cut in {0, len(dates)} & cuts.keys():
        raise InputError(_outside(cuts[cut], dates[0].date(), dates[-1].date()))
    if not cuts and len(dates) < 2 * max(result.periods_per_year, 12):
        return []
    columns = {k: _METRICS[k] for k in ("sharpe", "annual_return", "volatility", "max_drawdown")}
    spans = pairwise([0, *sorted(cuts or [len(dates) // 2]), len(dates)])
    edges = [(f"{dates[first]:%F}", f"{dates[last - 1]:%F}") for first, last in spans]
    return [Table.of(" to ".join(edge), result.summary(*edge), columns) for edge in edges]
