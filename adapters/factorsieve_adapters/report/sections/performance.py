"""The verdict, and the returns behind it."""

from collections.abc import Iterator

from factorsieve_adapters.report import figures, tables
from factorsieve_adapters.report.layout import Section
from factorsieve_adapters.report.lineup import aiming_at
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.verdict import Evidence


def sections(subject: Subject) -> Iterator[Section]:
    """The verdict, the metrics, risk, alphas and sub-periods."""
    evidence, names, splits = subject.evidence, subject.names, subject.splits
    result = evidence.result
    pictures = [figures.intervals_of(evidence, names), figures.cumulative_returns(result, names)]
    yield Section(
        "Verdict", evidence.method(), [pictures, [tables.verdict(evidence)]], evidence.sentences()
    )
    several = len(names) > 1 or "benchmark" in result.market
    yield Section(
        "Performance",
        "All but the total return, the drawdown and the turnover per period are annualised. "
        "Sharpe, Sortino, Omega, beta and alpha use returns over the risk-free rate, which is zero "
        "unless the data gave one. The first and last calendar years may be parts of years.",
        [
            [tables.performance(result, gross=False)],
            [tables.performance(result, gross=True)],
            [figures.drawdowns(result, names), *[figures.correlations(result, names)] * several],
            [figures.yearly_returns(result, names)],
        ],
    )
    if aiming_at(result, "risk"):
        yield Section(
            "Risk",
            "SD is the yearly standard deviation of net returns. One, two and three stars mark a "
            "difference in variance at 10%, 5% and 1%, after Holm's correction.",
            [[tables.risk(evidence if evidence.low_risk else Evidence(result, True))]],
        )
    if len(result.observed.columns):
        yield Section(
            "Alphas",
            "Yearly net alpha, and in brackets its Newey–West t-statistic, as each factor joins "
            "those to its left.",
            [[tables.alphas(result)]],
        )
    yield Section("Sub-periods", "Net of costs.", [tables.sub_periods(result, splits)])
