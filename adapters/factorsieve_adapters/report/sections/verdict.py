"""What the returns do and do not show, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from factorsieve.engine import BENCHMARK
from factorsieve.results import is_grid, performance
from factorsieve_adapters.report import figures
from factorsieve_adapters.report.evidence import LEVEL, Evidence
from factorsieve_adapters.report.figures.of_returns import intervals_of
from factorsieve_adapters.report.layout import Section, Table
from factorsieve_adapters.report.lineup import CONTROL, best_first, ruined
from factorsieve_adapters.report.sections.grid import TITLE as GRID
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.wording import listed, number


def sections(subject: Subject) -> Iterator[Section]:
    """Which strategy won, whether that could be luck, and any reason to doubt it."""
    result, names = subject.result, subject.names
    tests = [each for each in (subject.evidence, subject.active) if each]
    # A fund that must hold the market gets no credit for the market's return.
    if (active := subject.active) and subject.ranked[0] in active.result.returns:
        tests.reverse()
    first = tests[0] if 2 * len(tests[0].summary) >= len(result.returns.columns) else tests[1]
    drawn = [name for name in names if name in first.result.returns]
    pictures = [intervals_of(result, first, drawn), figures.cumulative_returns(result, names)]
    yield Section(
        "Verdict",
        "Intervals and tests come from Ledoit and Wolf's studentised block bootstrap of net "
        f"returns, with {first.resamples:,} resamples and blocks of {first.block_size}. A "
        "difference is clear if p ≤ 0.05 after Holm's correction for the strategies on this page. "
        "Intervals are not corrected, and nothing here allows for settings that were tried in "
        "other runs."
        + " Volatility can linger for years, so its intervals are wide in a short test."
        * first.low_risk,
        [pictures, *([_table(each)] for each in tests)],
        _sentences(subject, tests),
        result.cautions(),
    )


def _sentences(subject: Subject, tests: list[Evidence]) -> list[str]:
    result, lost = subject.result, ruined(subject.result)
    tracking = list(subject.active.result.returns) if subject.active else []
    said = [f"{listed(lost)} lost everything, and held nothing after."] if lost else []
    for evidence in tests:
        for name in [name for name in best_first(evidence.result) if name not in lost][:1]:
            # Holding the market is enough for a Sharpe ratio above zero.
            tested = evidence is subject.active or name not in tracking
            said.append("Of the rest, " * bool(lost) + _about(evidence, name, tested))
        for baseline, rows in evidence.against.items():
            said.append(_versus(evidence, baseline, rows["finding"].drop(lost, errors="ignore")))
    if not subject.evidence.baselines and not subject.active:
        said.append("There is no benchmark or control to compare with.")
    if len(result.returns.columns) > LEVEL * (subject.evidence.resamples + 1):
        said.append(
            "With so many strategies, these tests have too few resamples to find a clear "
            "difference even where there is one."
        )
    if (count := len(result.returns.columns) - len(lost)) > 1:
        further = f" “{GRID}”, below, allows for that." * is_grid(result)
        said.append(f"The best of {count}, picked in hindsight, is likely to flatter.{further}")
    return [sentence for sentence in said if sentence]


def _about(evidence: Evidence, name: str, against_zero: bool) -> str:
    measure, form = evidence.measure, evidence.form
    estimate, low, high = evidence.levels([name]).iloc[0]
    if np.isnan(estimate):
        return f"{name} has no {measure}: its returns are too few, or never vary."
    is_active = measure == "information ratio"
    what = f"{measure} against its benchmark" if is_active else measure
    if len(evidence.summary) > 1:
        said = f"{name} had the {'lowest' if evidence.low_risk else 'highest'} {what},"
    else:
        said = f"{name} had an {what} of" if is_active else f"{name} had a {what} of"
    said += f" {number(estimate, form)}"
    if np.isnan(low):
        return f"{said}. A test needs 24 periods of returns that vary, so this shows nothing."
    said += f" (95% interval {number(low, form)} to {number(high, form)})."
    if evidence.low_risk or not against_zero:
        return said
    if evidence.own["holm"][name] <= LEVEL:
        if is_active:
            return f"{said} It clearly {'beat' if estimate > 0 else 'trailed'} the benchmark."
        return f"{said} That is clearly {'above' if estimate > 0 else 'below'} zero."
    opening = "Allowing for the number tested, that" if low > 0 or high < 0 else "That"
    return f"{said} {opening} cannot be told from zero."


def _versus(evidence: Evidence, baseline: str, findings: "pd.Series[str]") -> str:
    result, tested = evidence.result, findings[findings != "not tested"]
    if tested.empty:
        return ""
    returns = (result.market if baseline == BENCHMARK else result.returns)[baseline]
    own = performance(returns, result.periods_per_year, result.market["risk_free"])
    level = number(own["volatility" if evidence.low_risk else "sharpe"], evidence.form)
    rival = f"{'the ' * (baseline in (BENCHMARK, CONTROL))}{baseline} ({level})"
    good, bad = ("lower", "higher") if evidence.low_risk else ("higher", "lower")
    better, worse, unclear = (
        list(tested.index[tested == word]) for word in (good, bad, "no clear difference")
    )
    who = listed(better) if better else "No strategy"
    said = f"{who} had a clearly {good} {evidence.measure} than {rival}"
    said += f". It was clearly {bad} for {listed(worse)}" if worse else ""
    return said + (f". For {listed(unclear)} the gap could be chance." if unclear else ".")


def _table(evidence: Evidence) -> Table:
    """Every strategy, best first: its interval, and its test against each baseline."""
    low_risk, names = evidence.low_risk, best_first(evidence.result)
    form, rows = ".2%" if low_risk else ".2f", []
    for name, (estimate, *ends) in zip(names, evidence.levels(names).to_numpy(), strict=True):
        interval = " to ".join(number(end, form) for end in ends) if np.isfinite(ends[0]) else "–"
        cells = [name, number(estimate, form), interval]
        for tests in evidence.against.values():
            if name not in tests.index or tests["finding"][name] == "not tested":
                cells.append("–")
                continue
            gap = tests["estimate"][name]
            size = number(np.expm1(gap / 2), "+.0%") if low_risk else number(gap, "+.2f")
            p = "p < 0.001" if tests["holm"][name] < 0.001 else f"p = {tests['holm'][name]:.3f}"
            cells.append(f"{tests['finding'][name]} ({size}, {p})")
        rows.append(cells)
    rivals = [f"against {name}" for name in evidence.against]
    return Table("", ["strategy", evidence.measure, "95% interval", *rivals], rows)
