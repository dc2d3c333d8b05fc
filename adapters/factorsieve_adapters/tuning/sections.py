"""The sections that a search adds to its result's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from factorsieve_adapters.report import Figure, charts
from factorsieve_adapters.report.layout import Fold, Section, Table
from factorsieve_adapters.tuning.objectives import WORDS, sign

_MOST_PANELS, _MOST_ROWS = 6, 200
_Rows = list[list[Figure | Table | Fold]]


def sections(summary: Mapping[str, Any], trials: pd.DataFrame) -> list[Section]:
    """From what `Tuning.summary` and `Tuning.trials` hold. A study of 0.1.0 has none."""
    if "verdict" not in summary:
        return []
    scores = pd.concat({k: pd.DataFrame(v).T for k, v in summary["objectives"].items()})
    scores.index = pd.Index([f"{WORDS[name]}, {row}" for name, row in scores.index])
    rows: _Rows = [[Table.of("Scores", scores.astype(float), ".3g", key="")]]
    note = (
        "Scores in tuning flatter, since the winner was picked for them. Only the held-back "
        "periods are a fair test."
    )
    if len(summary["path"]) > 1:
        rows += _path(summary)
        note += " Each choice was traded until the next, and each switch paid its costs."
    findings = [summary["verdict"], *deflation(summary)]
    return [Section("Tuning", note, rows, findings), _trials(summary, trials)]


def deflation(summary: Mapping[str, Any]) -> list[str]:
    """A sentence on the deflated Sharpe ratio, for a single search that sought return."""
    chance = summary["deflated_sharpe"]
    if chance is None or sign(summary["objective"]) < 0 or len(summary["path"]) > 1:
        return []
    low = ", which is no discovery (0.95 would be)" * (chance < 0.95)
    return [
        f"In the tuning periods the winner's deflated Sharpe ratio is {chance:.2f}{low}. "
        "That compares it with cash, and not with the untuned settings."
    ]


def _path(summary: Mapping[str, Any]) -> _Rows:
    path = pd.DataFrame.from_dict(summary["path"], orient="index")
    scores = path[["tuning", "traded", "untuned"]].astype(float)
    drawn = [charts.bars(f"The {WORDS[summary['objective']]} of each choice", scores, ".3g")]
    numbers = (
        path[list(summary["best"])].select_dtypes("number").set_axis(pd.to_datetime(path.index))
    )
    drawn += [
        charts.lines(f"The path of {name}", numbers[[name]], ".3g", zero=False, steps=True)
        for name in numbers.columns[: _MOST_PANELS - 1]
    ]
    return [[_table("The choice on each date", path.reset_index(names="until"))], *_pairs(drawn)]


def _trials(summary: Mapping[str, Any], trials: pd.DataFrame) -> Section:
    note = "Importance is Optuna's PED-ANOVA: how the best trials' values differ from the rest."
    if "until" in trials:
        trials = trials[trials["until"] == trials["until"].iloc[-1]].drop(columns="until")
        note = f"These are of the last search, and importance is the mean of all. {note}"
    first, *others = summary["objectives"]
    column = f"values_{first}" if others else "value"
    complete = trials[trials["state"] == "COMPLETE"].set_index("number")
    values = complete[column].rename(WORDS[first])
    kinds = pd.Series("trial", complete.index)
    kinds[kinds.index.isin(summary["front"])] = "front" if others else "winner"
    order = pd.Series(np.arange(len(values)) + 1, values.index, name="finished trial")
    drawn = [charts.points("Each trial", pd.concat([order, values], axis=1), kinds)]
    importance = pd.Series(summary["importance"], dtype=float).to_frame("estimate")
    if len(importance) > 1:
        drawn.append(charts.intervals("Which settings mattered", importance, ".0%"))
    for other in others:
        pair = pd.concat([complete[f"values_{other}"].rename(WORDS[other]), values], axis=1)
        drawn.append(charts.points(f"The front against {WORDS[other]}", pair, kinds))
    for name in (list(importance.index) or list(summary["best"]))[:_MOST_PANELS]:
        pair = pd.concat([complete[f"params_{name}"].rename(name), values], axis=1)
        drawn.append(charts.points(f"The score by {name}", pair, kinds))
    ranked = trials.sort_values(["state", column], ascending=[True, sign(first) < 0])[:_MOST_ROWS]
    listing = ranked.rename(
        columns=lambda name: name.removeprefix("params_").removeprefix("values_")
    )
    fold = Fold(f"The {len(listing)} best trials", [[_table("Trials", listing)]])
    return Section("Trials", note, [*_pairs(drawn), [fold]])


def _pairs(figures: list[Figure]) -> _Rows:
    return [list(figures[i : i + 2]) for i in range(0, len(figures), 2)]


def _table(title: str, table: pd.DataFrame) -> Table:
    def text(value: object) -> str:
        if isinstance(value, float):
            return "–" if np.isnan(value) else f"{value:.4g}"
        return "none" if value is None else str(value)

    rows = [[text(value) for value in row] for row in table.itertuples(index=False)]
    return Table(title, list(map(str, table.columns)), rows)
