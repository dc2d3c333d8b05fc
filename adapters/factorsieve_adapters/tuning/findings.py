"""What a search found, and whether it helped."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import Ensemble, Result, Strategy
from factorsieve.results import write_whole
from factorsieve_adapters.report import REPORT_FILES, report_files
from factorsieve_adapters.tuning.objectives import WORDS, Objective, sign
from factorsieve_adapters.tuning.sections import deflation, sections

_LEVEL = 0.05


@dataclass(frozen=True)
class Tuning:
    """What a search found. Where it walked forward, the winner is that of the last date."""

    target: str
    objective: Objective
    """The first, if there are several."""
    best: dict[str, Any]
    """The winning values by path."""
    strategies: dict[str, Strategy | Ensemble]
    """The target and its members, with those values."""
    objectives: dict[Objective, pd.DataFrame]
    """For each, the scores `tuned` and `untuned`, in `tuning` and on the periods `held back`."""
    p_value: float
    """Of the held-back difference in the first objective. NaN if it was not tested."""
    deflated_sharpe: float
    """The chance that the winner's true Sharpe ratio is above zero, allowing for the trials."""
    trials: pd.DataFrame
    front: pd.DataFrame
    """The trials that no other beats on every objective."""
    importance: "pd.Series[float]"
    """Each setting's share in what sets the best trials apart, on the first objective."""
    path: pd.DataFrame
    """By the last date that each choice saw: its values; its score in `tuning`; and its score as
    `traded` until the next choice, beside the `untuned` one."""
    held_back_from: pd.Timestamp
    looks: int
    """How many different winners this study has scored on the held-back periods."""
    result: Result
    """The tuned and the untuned target over all periods."""
    track: dict[str, Strategy | Ensemble] | None = None
    """If it walked forward, the strategies that trade its choices in turn."""
    rescored: int = 0
    """How many of the study's trials were from another release, and were scored again."""

    @property
    def scores(self) -> pd.DataFrame:
        """Those of the first objective."""
        return self.objectives[self.objective]

    @property
    def verdict(self) -> str:
        """One sentence on whether tuning helped."""
        tuned, untuned = self.scores["held back"]
        gain, periods = (
            sign(self.objective) * (tuned - untuned),
            self.result.between(self.held_back_from),
        )
        clear, untested = self.p_value <= _LEVEL, np.isnan(self.p_value)
        if np.isnan(gain):
            lead, doubt = "Whether tuning helped cannot be said", ""
        elif gain <= 1e-12:
            lead, doubt = "Tuning did harm" if clear else "Tuning did not help", ""
        elif clear:
            lead, doubt = "Tuning helped", f", a gap beyond chance (p = {self.p_value:.3f})"
        else:
            lead = "Tuning is not shown to have helped"
            test = "was not tested" if untested else f"could be chance (p = {self.p_value:.2f})"
            doubt = f", a gap that {test}"
        first, *rest = (
            "the {} was {:.3g} against {:.3g} untuned".format(WORDS[name], *table["held back"])
            for name, table in self.objectives.items()
        )
        said = f"{lead}: in the {len(periods)} periods that it had not seen, {first}{doubt}"
        return ", and ".join([said, *rest]) + "."

    def summary(self) -> dict[str, Any]:
        """All but the result and the strategies, as plain values for JSON."""

        def plain(table: "pd.DataFrame | pd.Series[float]", orient: Any) -> Any:
            return json.loads(table.to_json(orient=orient, default_handler=str))

        path = self.path.set_axis(pd.DatetimeIndex(self.path.index).strftime("%F"))
        return {
            "target": self.target,
            "objective": self.objective,
            "verdict": self.verdict,
            "best": self.best,
            "scores": plain(self.scores, "index"),
            "objectives": {name: plain(table, "index") for name, table in self.objectives.items()},
            "p_value": self.p_value if self.p_value >= 0 else None,
            "deflated_sharpe": self.deflated_sharpe if self.deflated_sharpe >= 0 else None,
            "trials": len(self.trials),
            "looks": self.looks,
            "held_back_from": f"{self.held_back_from:%F}",
            "importance": plain(self.importance, "index"),
            "front": self.front["number"].tolist(),
            "path": plain(path, "index"),
        }

    def write_report(self, path: str | PathLike[str]) -> None:
        """Write the result's page, with the trials, what mattered, the front and the path."""
        more = sections(self.summary(), self.trials)
        files = report_files(self.result, splits=[self.held_back_from], more=more)
        write_whole(Path(path), files[REPORT_FILES[0]])

    def __str__(self) -> str:
        counts = self.trials["state"].str.lower().value_counts()
        lines = [f"{counts.sum()} trials: " + ", ".join(f"{n} {k}" for k, n in counts.items())]
        if self.track:
            lines.append(f"\nThe choice on each date\n{self.path.round(4).to_string()}")
        else:
            lines += [f"  {path} = {value!r}" for path, value in self.best.items()]
        if len(self.objectives) > 1:
            front = self.front.drop(columns="state").round(4).to_string(index=False)
            lines.append(f"\nThe front; the winner is nearest to the best of each\n{front}")
        for name, table in self.objectives.items():
            lines.append(f"\n{name} of {self.target!r}\n{table.round(4).to_string()}")
        lines.append("")
        lines += deflation(self.summary())
        if self.rescored:
            lines.append(
                f"{self.rescored} trials were from another release of factorsieve, and were scored "
                "again under this one's defaults, costs and accounting."
            )
        if self.looks > 1:
            lines.append(
                f"The held-back periods have now scored {self.looks} winners: trust them less."
            )
        return "\n".join([*lines, self.verdict])
