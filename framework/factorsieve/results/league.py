"""The league table of forecasters.

Every test takes a date's factors together as one observation, and allows for dependence between
dates. Factors are correlated, so counting them apart would overstate the evidence many times.
"""

import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.results.confidence_set import confidence_set
from factorsieve.results.significance import holm, standard_error
from factorsieve.results.storage import FORMAT_VERSION, as_text, check_absent, check_writable

COLUMNS = [
    *["factors", "dates", "pinball", "baseline_pinball", "gain", "gain_low", "gain_high"],
    *["p_value", "holm", "best_p_value", "among_best", "interval", "coverage"],
    *["center_r_squared", "center_p_value"],
]
LEAGUE_FILES = ("league.csv", "scored_forecasts.parquet", "score.json")
"""The files of a saved league table."""
_TABLE, _FORECASTS, _MANIFEST = LEAGUE_FILES
_SIZE = 0.1


def league_table(rows: pd.DataFrame, baseline: str, factors: Mapping[str, str]) -> pd.DataFrame:
    """A row for each strategy of a table like `Result.forecasts`, the best on its factors first.

    `baseline` is the column of quantiles to beat. `factors` names each strategy's factors: only
    those with the same are compared.
    """
    lines, losses = {}, {}
    # A constant factor is always forecast exactly, which would flatter the coverage.
    outcome, mean = rows.reindex(columns=["outcome", "mean"]).to_numpy(float).T
    constant = np.isclose(outcome, mean, rtol=1e-12, atol=0)
    for name, own in rows.loc[np.asarray(np.isfinite(outcome) & ~constant)].groupby(
        "strategy", sort=False
    ):
        lines[name] = {"factors": factors.get(str(name), name), "dates": own["date"].nunique()}
        lines[name] |= _center_skill(own[own["level"] == own["level"].min()])
        if own["predictive"].iloc[0]:
            figures, losses[name] = _pinball(own, baseline)
            lines[name] |= figures | _coverage(own)
    table = pd.DataFrame(list(lines.values()), pd.Index(list(lines), name="forecaster"), COLUMNS)
    table = table.astype(dict.fromkeys(COLUMNS[2:], float))
    groups = []
    for _, group in table.groupby("factors", sort=False):
        best = confidence_set(pd.DataFrame({n: losses[n] for n in group.index if n in losses}))
        tested = group.assign(holm=holm(group["p_value"].to_numpy()), best_p_value=best)
        groups.append(tested.sort_values("gain", ascending=False, kind="stable"))
    table = pd.concat(groups) if groups else table
    # Where there are too few dates to test, nothing can be told from the best.
    return table.assign(among_best=table["gain"].notna() & ~(table["best_p_value"] < _SIZE))


def _pinball(rows: pd.DataFrame, baseline: str) -> tuple[dict[str, float], "pd.Series[float]"]:
    """Its figures, and by date its loss beyond the baseline's, as a share of the latter."""
    misses = rows[["quantile", baseline]].rsub(rows["outcome"], axis=0)
    sums = (misses * (misses < 0).rsub(rows["level"], axis=0)).groupby(rows["date"]).sum()
    own, base = sums.to_numpy().T / (sums[baseline].mean() or np.inf)
    gain = float(np.mean(base - own))
    error = standard_error(base - own - gain * base)
    return {
        "pinball": sums["quantile"].sum() / len(rows),
        "baseline_pinball": sums[baseline].sum() / len(rows),
        "gain": gain,
        "gain_low": gain - 1.96 * error,
        "gain_high": gain + 1.96 * error,
        "p_value": 2 * _above(abs(gain), error),
    }, pd.Series(own - base, sums.index)


def _coverage(rows: pd.DataFrame) -> dict[str, float]:
    """Of the 80% interval if it gives one, or else of its widest."""
    levels = rows["level"].round(9)
    low, high = (0.1, 0.9) if {0.1, 0.9} <= set(levels.unique()) else (levels.min(), levels.max())
    under = (rows["outcome"] < rows["quantile"])[levels == low].mean()
    over = (rows["outcome"] > rows["quantile"])[levels == high].mean()
    return {"interval": round(high - low, 9), "coverage": 1 - under - over} if high > low else {}


def _center_skill(rows: pd.DataFrame) -> dict[str, float]:
    """Campbell and Thompson's R² against the long-run mean, and Clark and West's test of it."""
    if "mean" not in rows or rows["mean"].isna().any():
        return {}
    surprise, move = rows["outcome"] - rows["mean"], rows["center"] - rows["mean"]
    move *= move.abs() > 1e-9 * surprise.abs().max()
    total = float((surprise**2).sum())
    products: Floats = (move * surprise).groupby(rows["date"]).sum().to_numpy()
    return {
        "center_r_squared": 1 - float(((surprise - move) ** 2).sum()) / total if total else np.nan,
        "center_p_value": _above(float(products.mean()), standard_error(products)),
    }


def _above(estimate: float, error: float) -> float:
    """The chance of so large an estimate if the truth is 0."""
    return NormalDist().cdf(-estimate / error) if error > 0 else np.nan


@dataclass(frozen=True, eq=False, repr=False)
class League:
    """What `score` gives back."""

    table: pd.DataFrame
    """A row for each forecaster: as `Result.league`, but against `scaled`, and with `seconds`."""
    forecasts: pd.DataFrame
    """As `Result.forecasts`, with the quantile of `scaled` as `baseline`."""
    repairs: pd.DataFrame
    """Every repair and fallback: `date`, `strategy`, `source`, `message`, `times`."""
    settings: dict[str, Any]
    """Every setting that bears on the table, with defaults filled in."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Write `league.csv`, `scored_forecasts.parquet` and `score.json`, each whole."""
        check_league_folder(folder := Path(folder))
        folder.mkdir(parents=True, exist_ok=True)
        manifest = {"format_version": FORMAT_VERSION, "settings": self.settings}
        manifest["repairs"] = self.repairs.to_dict("records")
        with tempfile.TemporaryDirectory(prefix=".factorsieve-scratch", dir=folder) as scratch:
            text = json.dumps(manifest, indent=1, ensure_ascii=False, default=str) + "\n"
            Path(scratch, _MANIFEST).write_text(text, encoding="utf-8")
            self.forecasts.to_parquet(Path(scratch, _FORECASTS))
            self.table.map(as_text).rename(index=as_text).to_csv(Path(scratch, _TABLE))
            for name in (_MANIFEST, _FORECASTS, _TABLE):  # the first claims the others
                Path(scratch, name).replace(folder / name)

    def _brief(self) -> pd.DataFrame:
        shown = ["gain", "p_value", "among_best", "interval", "coverage", "center_r_squared"]
        first = ["factors"] if self.table["factors"].nunique() > 1 else []
        return self.table[[*first, *shown, "center_p_value", "seconds"]].round(4)

    def __repr__(self) -> str:
        return self._brief().to_string()

    def _repr_html_(self) -> str:
        return self._brief().to_html()


def check_league_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, or where saving would replace someone's file."""
    check_writable(folder)
    with suppress(OSError, ValueError, TypeError):
        if "format_version" in json.loads((folder / _MANIFEST).read_text(encoding="utf-8")):
            return
    check_absent(folder, LEAGUE_FILES)
