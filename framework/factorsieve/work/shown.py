"""What a forecaster is shown on a date, and how that is keyed and sent without growing costs."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, read_only
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.track_record import Issued, TrackRecord
from factorsieve.data.panel import Panel
from factorsieve.work.keys import digest

_ROWS_A_DIGEST = 128
_LATEST_DATES = 260


class Shown(NamedTuple):
    """The factors' history on a date, and the extras that a forecaster asked for."""

    date: pd.Timestamp
    history: pd.DataFrame
    extras: dict[str, Any]

    def arguments(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Tables of its own for one call."""
        history, extras = self.history.copy(deep=False), dict(self.extras)
        if "covariates" in extras:
            extras["covariates"] = extras["covariates"].copy(deep=False).set_axis(history.index)
        if "members" in extras:
            extras["members"] = [member.copy() for member in extras["members"]]
        return history, extras


def covariates_for(history: pd.DataFrame, past: Panel) -> pd.DataFrame:
    """The covariates as they were known on each date of the history."""
    known = past.covariates
    if (latest := known.iloc[-len(history) :]).index.equals(history.index):
        return latest
    return known.reindex(history.index, method="ffill")


class Histories:
    """What the forecasters on one generator share, so that it is worked out once a date."""

    def __init__(self) -> None:
        self._latest: tuple[Factors, pd.DataFrame] | None = None
        self._hashed: dict[str, tuple[pd.DataFrame, list[bytes], str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Histories, ()

    def of(self, factors: Factors) -> pd.DataFrame:
        """Their returns. Regular dates have their `freq`, for time-series libraries."""
        if self._latest is None or self._latest[0] is not factors:
            history = factors.returns
            before = self._latest[1].index if self._latest else None
            history.index = _with_frequency(pd.DatetimeIndex(history.index), before)
            self._latest = factors, history
        return self._latest[1]

    def digest(self, shown: Shown) -> str:
        """Of the very numbers shown. Rows that a table shares with the last are hashed once."""
        parts: list[object] = [str(shown.date), self._of_table("history", shown.history)]
        if "covariates" in shown.extras:
            parts.append(self._of_table("covariates", shown.extras["covariates"]))
        if "record" in shown.extras:
            parts.append(_of_record(shown.extras["record"]))
        parts += map(_of_forecast, shown.extras.get("members", ()))
        return digest(*parts)

    def _of_table(self, name: str, table: pd.DataFrame) -> str:
        before, digests, found = self._hashed.get(name, (table, [], ""))
        if found and table is before:
            return found
        values, done = table.to_numpy(float), _ROWS_A_DIGEST * len(digests)
        if not _same_bits(before.to_numpy(float)[:done], values[:done]):
            done, digests = 0, []
        starts = range(done, len(values), _ROWS_A_DIGEST)
        digests = digests + [_of_arrays(values[i : i + _ROWS_A_DIGEST]) for i in starts]
        dates = pd.DatetimeIndex(table.index).to_numpy()
        found = digest(dates.dtype, _of_arrays(dates, np.array(digests)), table.columns.tolist())
        self._hashed[name] = table, digests[: len(values) // _ROWS_A_DIGEST], found
        return found


def _with_frequency(dates: pd.DatetimeIndex, before: pd.Index | None) -> pd.DatetimeIndex:
    """Inferring it reads every date. The last history's, or a recent holiday, often settles it."""
    if len(dates) > _LATEST_DATES:
        if isinstance(before, pd.DatetimeIndex) and before.freq:
            longer = pd.DatetimeIndex(before.insert(len(before), dates[-1])[-len(dates) :])
            if longer.freq and longer.equals(dates):
                return longer
        if not pd.DatetimeIndex(dates[-_LATEST_DATES:], freq="infer").freq:
            return dates
    return pd.DatetimeIndex(dates, freq="infer")


def _same_bits(first: Floats, second: Floats) -> bool:
    return np.array_equal(first.view(np.int64), second.view(np.int64))


def _of_arrays(*arrays: Any) -> bytes:
    running = hashlib.sha256(repr([array.shape for array in arrays]).encode())
    for array in arrays:
        running.update(array.tobytes())
    return running.digest()


def _of_forecast(forecast: Forecast) -> str:
    assert forecast.record.latest
    joint = () if forecast.covariance is None else (forecast.covariance.to_numpy(),)
    return digest(_chained(_of_record(forecast.record), forecast.record.latest), _of_arrays(*joint))


def _of_record(record: TrackRecord) -> str:
    return record.fold(_chained, "")


def _chained(before: str, each: Issued) -> str:
    numbers = each.center, each.levels, each.quantiles, each.mean, each.volatility, each.outcome
    members = [_chained("", member) for member in each.members]
    return digest(before, str(each.date), each.factors.tolist(), _of_arrays(*numbers), members)


class Parcel:
    """Several dates for a worker. A history that the last one begins with travels as a length."""

    def __init__(self, dates: Sequence[Shown]) -> None:
        self._last = dates[-1].history
        self._dates = [
            (
                each.date,
                len(each.history) if self._begins(each.history) else each.history,
                each.extras,
            )
            for each in dates
        ]

    def _begins(self, history: pd.DataFrame) -> bool:
        values, whole = history.to_numpy(), self._last.to_numpy()
        return (
            # The last digits of a sum depend on the layout.
            values.flags.c_contiguous == whole.flags.c_contiguous
            and history.columns.equals(self._last.columns)
            and getattr(history.index, "freq", None) == getattr(self._last.index, "freq", None)
            and history.index.equals(self._last.index[: len(history)])
            and _same_bits(values, whole[: len(values)])
        )

    def __iter__(self) -> Iterator[Shown]:
        for date, history, extras in self._dates:
            if isinstance(history, int):
                values = read_only(np.array(self._last.to_numpy()[:history]))
                index = self._last.index[:history]
                history = pd.DataFrame(values, index, self._last.columns, copy=False)
            yield Shown(date, history, extras)
