"""What a result's controls and sums of squares say."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from factorsieve.results import metrics
from factorsieve.results.significance import quick_difference

ALL, VOLATILITY, RANDOM = "all", "volatility", "random"
CONTROL_COLUMNS = ["date", "strategy", "control", "return", "turnover"]
SQUARES_COLUMNS = ["date", "strategy", "assets", "returns", "total_error", "predictive_error"]
IMPORTANCE_COLUMNS = ["strategy", "characteristic", "importance"]
_COMPARED = [
    *("sharpe", "random_sharpe", "random_low", "random_high", "draws", "beaten", "p_value"),
    *(f"{c}_{what}" for c in (ALL, VOLATILITY) for what in ("sharpe", "difference", "p_value")),
    *("turnover", "random_turnover"),
]
_TIE = 1e-9
"""The same factors in another order give the same Sharpe ratio, but for rounding."""


def against_controls(
    excess: pd.DataFrame,
    turnover: pd.DataFrame,
    controls: pd.DataFrame,
    risk_free: "pd.Series[float]",
    periods_per_year: int,
) -> pd.DataFrame:
    """`Result.controls`, over the periods of `excess`."""
    rows = {}
    for name, own in controls[controls["date"].isin(excess.index)].groupby("strategy", sort=False):
        returns = own.pivot(index="date", columns="control", values="return")
        rivals = returns.sub(risk_free.loc[returns.index], axis=0)
        mine = excess[str(name)].to_numpy()
        sharpe = metrics.sharpe(mine, periods_per_year)
        sharpes = {
            c: metrics.sharpe(rivals[c].to_numpy(), periods_per_year) for c in rivals.columns
        }
        # A draw that stayed in cash has no ratio, and counts as earning nothing.
        draws = np.nan_to_num([sharpes[c] for c in sharpes if c.startswith(RANDOM)])
        beaten = int((draws < sharpe - _TIE).sum())
        p_value = np.nan if np.isnan(sharpe) else (1 + len(draws) - beaten) / (1 + len(draws))
        row = [sharpe, *np.quantile(draws, [0.5, 0, 1]), len(draws), beaten, p_value]
        for control in (ALL, VOLATILITY):
            test = quick_difference(mine, rivals[control].to_numpy(), "sharpe")
            row += [sharpes[control], sharpe - sharpes[control], test.p_value]
        drawn = own["turnover"][own["control"].str.startswith(RANDOM)]
        rows[name] = [*row, turnover[str(name)].loc[excess.index].mean(), drawn.mean()]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="strategy"), _COMPARED)


def r_squared(squares: pd.DataFrame, owners: Mapping[str, str]) -> pd.DataFrame:
    """1 − Σerror² / Σr², for each strategy from the rows of the one that owns its fit."""
    sums = squares.groupby("strategy")[SQUARES_COLUMNS[2:]].sum()
    names = [name for name, owner in owners.items() if owner in sums.index]
    sums = sums.loc[[owners[name] for name in names]].set_axis(pd.Index(names, name="strategy"))
    scale = sums["returns"].where(sums["returns"] > 0)
    columns = {kind: 1 - sums[f"{kind}_error"] / scale for kind in ("total", "predictive")}
    return pd.DataFrame(columns | {"observations": sums["assets"]})
