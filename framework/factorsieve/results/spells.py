"""Returns over stretches of time: drawdowns, months and years."""

from typing import Literal

import numpy as np
import pandas as pd

from factorsieve.errors import InputError
from factorsieve.results.metrics import drawdowns

_ROUNDING = 1e-12


def drawdown_spells(returns: "pd.Series[float]", opening: pd.Timestamp) -> pd.DataFrame:
    """`Result.drawdowns`, for returns that began on the date `opening`."""
    falls = np.append(0, drawdowns(returns.to_numpy(float)))
    dates = pd.DatetimeIndex([opening, *returns.index, pd.NaT]).as_unit("us")
    edges = np.flatnonzero(np.diff(falls > _ROUNDING, append=False))
    peaks, recoveries = edges[::2], edges[1::2] + 1
    spells = zip(peaks, recoveries, strict=True)
    troughs = np.array([peak + falls[peak:end].argmax() for peak, end in spells], dtype=int)
    columns = {
        "depth": falls[troughs],
        "peak": dates[peaks],
        "trough": dates[troughs],
        "recovery": dates[recoveries],
        "periods": np.minimum(recoveries, len(returns)) - peaks,
    }
    return pd.DataFrame(columns).sort_values("depth", ascending=False, ignore_index=True)


def calendar_returns(returns: pd.DataFrame, by: Literal["month", "year"]) -> pd.DataFrame:
    """`Result.calendar_returns`."""
    if by not in ("month", "year"):
        raise InputError(f"Returns are compounded by 'month' or by 'year', not by {by!r}.")
    periods = pd.DatetimeIndex(returns.index).to_period(by[0].upper()).rename(by)
    return (1 + returns).groupby(periods).prod() - 1
