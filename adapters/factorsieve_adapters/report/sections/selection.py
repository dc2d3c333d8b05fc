"""How many factors were kept, and whether choosing among them helped."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from factorsieve import Result
from factorsieve_adapters.report import figures
from factorsieve_adapters.report.evidence import LEVEL
from factorsieve_adapters.report.figures.of_factors import controls_of
from factorsieve_adapters.report.layout import Section, Table
from factorsieve_adapters.report.lineup import ruined
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.wording import number

_TITLE = "Did selection help?"
_OF_TARGETS = (
    "These are the returns of target portfolios, before the trader and before costs. What was held "
    "may have earned something else, at another risk."
)
_SWITCHED_OFF = (
    "To test the ranking against chance, as traded and net of costs, run with --controls."
)
_METHOD = (
    "Each control is the strategy with one change, on the same fits and forecasts and at the same "
    "cost. A random ranking is the strategy's own with the factors' labels shuffled once, so it "
    "changes as slowly; its p-value is the share of all the rankings, the strategy's included, "
    "with a net Sharpe ratio as high as the strategy's. The other two p-values are two-sided, from "
    "Ledoit and Wolf's bootstrap. None is corrected for the number of strategies."
)
_RIVALS = {"all": "keeping all factors", "volatility": "ranking by volatility"}
_CONTROLS = {
    "sharpe": ("Sharpe", ".2f"),
    "random_sharpe": ("random, median", ".2f"),
    "p_value": ("p", ".3f"),
    "all_sharpe": ("all factors", ".2f"),
    "all_p_value": ("p", ".3f"),
    "volatility_sharpe": ("by volatility", ".2f"),
    "volatility_p_value": ("p", ".3f"),
    "turnover": ("turnover", ".2f"),
    "random_turnover": ("random turnover", ".2f"),
}
_TARGETS = {
    "mean_kappa": ("mean κ*", ".1f"),
    "most": ("out of", ".0f"),
    "chosen_sharpe": ("Sharpe, as chosen", ".2f"),
    "most_sharpe": ("keeping them all", ".2f"),
    "p_value": ("p", ".3f"),
}


def sections(subject: Subject) -> Iterator[Section]:
    """The answer, from the controls or else from the selector's record; and the path of κ*."""
    result = subject.result
    records = result.records[result.records["strategy"].isin(subject.names)]
    result, counts = replace(result, records=records), records.groupby("strategy")["kappa"]
    choosing = [name for name in subject.names if counts.nunique().get(name, 0) > 1]
    if len(result.control_returns):
        comparison = result.controls()
        drawn = comparison[comparison.index.isin(subject.names)]
        table = Table.of("Net Sharpe ratios", comparison, _CONTROLS)
        pictures = [controls_of(result, drawn, name) for name in drawn.index]
        yield Section(_TITLE, _METHOD, [[table], pictures], _sentences(result, drawn))
    elif choosing:
        targets = result.selection(*choosing)
        said = [_by_record(str(name), row) for name, row in targets.iterrows()]
        note = f"{_OF_TARGETS} {_SWITCHED_OFF}"
        yield Section(_TITLE, note, [[Table.of("", targets, _TARGETS)]], said)
    elif result.data["selecting"]:
        yield Section(_TITLE, _SWITCHED_OFF, [], ["This run cannot tell: it tried only one κ."])
    if choosing:
        yield Section(
            "How many factors",
            "In a chart of risk and return, each grey point keeps the first κ factors throughout, "
            f"and the best is known only in hindsight. {_OF_TARGETS} The point “as traded” is what "
            "was held, also before costs.",
            [
                [figures.kappa_path(replace(result, kappa=result.kappa[choosing]), subject.names)],
                [figures.frontier(result, name) for name in choosing],
            ],
        )


def _by_record(name: str, row: "pd.Series[float]") -> str:
    own, most = (number(row[f"{each}_sharpe"], ".2f") for each in ("chosen", "most"))
    if row["mean_kappa"] >= row["most"]:
        return f"{name}: it played no part, since all {row['most']:.0f} factors were always kept."
    if np.isnan(row["p_value"]):
        answer = "there are too few returns to tell"
    elif row["p_value"] > LEVEL:
        answer = "there is no evidence that it did"
    else:
        answer = "yes" if row["chosen_sharpe"] > row["most_sharpe"] else "no, it did harm"
    return (
        f"{name}: {answer}. Its chosen targets had a Sharpe ratio of {own}, against {most} for "
        f"keeping all {row['most']:.0f} factors."
    )


def _sentences(result: Result, comparison: pd.DataFrame) -> list[str]:
    """A verdict for each row of `Result.controls`."""
    lost = ruined(result)
    return [
        f"{name} lost everything, so its Sharpe ratio says nothing."
        if name in lost
        else _verdict(str(name), result.settings["strategies"][name]["ranker"]["use"], row)
        for name, row in comparison.iterrows()
    ]


def _verdict(name: str, ranker: str, row: "pd.Series[float]") -> str:
    if np.isnan(row["p_value"]):
        return f"{name} has no Sharpe ratio: its returns are too few, or never vary."
    if row["p_value"] <= LEVEL:
        finding = f"the {ranker} ranking did better than chance"
    elif 1 / (1 + row["draws"]) > LEVEL:
        finding = f"it takes {1 / LEVEL - 1:.0f} random rankings or more to tell"
    else:
        finding = f"there is no evidence that the {ranker} ranking helped"
    count = f"{row['beaten']:.0f} of {row['draws']:.0f}"
    gaps = " and ".join(_gap(row, control) for control in _RIVALS)
    return (
        f"{name}: {finding}. It beat {count} random rankings (p = {row['p_value']:.3f}). "
        f"Its net Sharpe ratio was {gaps}."
    )


def _gap(row: "pd.Series[float]", control: str) -> str:
    gap, p_value, rival = row[f"{control}_difference"], row[f"{control}_p_value"], _RIVALS[control]
    if np.isnan(gap):
        return f"not comparable with {rival}"
    if abs(gap) < 0.005:
        return f"level with that of {rival}"
    clarity = (
        "not tested" if np.isnan(p_value) else "clear" if p_value <= LEVEL else "may be chance"
    )
    return (
        f"{number(abs(gap), '.2f')} {'above' if gap > 0 else 'below'} that of {rival} ({clarity})"
    )
