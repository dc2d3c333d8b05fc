"""The verdict on a grid, which allows for the choice among its strategies."""

from collections.abc import Iterator
from dataclasses import replace

from factorsieve import Judgement, Result, judge
from factorsieve.results import is_grid
from factorsieve_adapters.report.evidence import Evidence
from factorsieve_adapters.report.layout import Section, Table
from factorsieve_adapters.report.lineup import once, seeks_active_return
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.wording import number

TITLE = "The best of many"


@once
def judgement_of(result: Result) -> Judgement | None:
    """That of a grid. Funds that must hold the market get no credit for the market's return."""
    if not is_grid(result) or len(result.returns) < 2:
        return None
    if seeks_active_return(result) and (active := Evidence.against_benchmarks(result)):
        return replace(judge(active.result), measure=active.measure)
    return judge(result)


def sections(subject: Subject) -> Iterator[Section]:
    """Each setting's score with seeds as repetitions, and how much each setting matters."""
    if not (judgement := judgement_of(subject.result)):
        return
    form = ".1%" if judgement.measure == "volatility" else ".2f"
    scores = [
        [
            str(name),
            number(row["score"], form),
            str(row["seeds"]),
            " to ".join(number(row[end], form) for end in ("low", "high") if row["seeds"] > 1),
            *("yes" if row[mark] else "no" for mark in ("tied", "discovery")),
        ]
        for name, row in judgement.table.iterrows()
    ]
    header = ["strategy", judgement.measure, "seeds", "range", "tied with the best", "discovery"]
    effects = [
        [
            f"{row['grid']}.{row['setting']}".lstrip("."),
            *(str(row[end]) for end in ("best", "worst")),
            number(row["gap"], form),
            number(row["share"], ".0%"),
        ]
        for _, row in judgement.effects.iterrows()
    ]
    settings = ["setting", "best", "worst", "gap", "share of variance"]
    yield Section(
        TITLE,
        "Runs that differ only in their seed count as one. A discovery is clearly above zero, "
        "allowing for the number tried. The deflated Sharpe ratio is the chance that the best one "
        "truly beats the luckiest of so many. The probability of overfitting is how often the best "
        "in half of the periods is below the median in the other half.",
        [
            [Table("", header, scores)],
            [Table("How much each setting matters", settings, effects)] if effects else [],
        ],
        judgement.sentences(),
    )
