"""Series that forecasters may see, each as it stood on every decision date."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError, located, record_repair
from factorsieve_adapters.reading.guards.dating import check_announcements
from factorsieve_adapters.reading.options import CovariatesFile, Layout, described
from factorsieve_adapters.reading.parsing.columns import find
from factorsieve_adapters.reading.parsing.files import read_table
from factorsieve_adapters.reading.shaping.calendars import Calendar, Dating, dating_of


class Covariate(NamedTuple):
    """A series' figures in the order of their dates."""

    values: Floats
    dating: Dating
    lag: int
    max_age: int


def read_covariates(source: Any, layout: Layout) -> dict[str, Covariate]:
    """The `covariates` argument. Each column has dates of its own: those where it has a figure."""
    with located("covariates:"):
        file = CovariatesFile(**described(source))
        with located(file.place):
            table = read_table(file)
            date = table.date_column(file.date)
            dates = table.dates(date, file)
            if dates.has_duplicates:
                raise InputError(
                    f"The date {dates[dates.duplicated()][0]:%F} has more than one row. Give it "
                    "a row for each date and a column for each series."
                )
            others = table.filled([name for name in table.names if name != date])
            names = [table.find(name, "columns") for name in file.columns or ()] or [
                name for name in others if table.is_numeric(name) and not table.holds_dates(name)
            ]
            if not names:
                raise InputError("There is no column of numbers besides the date.")
            lags = dict.fromkeys(names, 0 if isinstance(file.lag, Mapping) else file.lag)
            if isinstance(file.lag, Mapping):
                lags |= {find(name, names, "lag"): count for name, count in file.lag.items()}
            if "timing" not in layout.trust and not all(lags.values()):
                check_announcements(table, date, file)
            order, covariates = dates.argsort(), {}
            for name in names:
                values = table.numbers(name).astype(np.float64)[order]
                record_repair("an infinite covariate counts as missing", np.isinf(values).sum())
                if not (known := np.isfinite(values)).any():
                    raise InputError(f"The column {name!r} is empty.")
                dating = dating_of(dates[order][known], file.dated_by)
                covariates[name] = Covariate(values[known], dating, lags[name], file.max_age)
    return covariates


def covariates_on(calendar: Calendar, covariates: Mapping[str, Covariate]) -> pd.DataFrame:
    """For each period, the figure that was the latest `lag` periods before."""
    labels, columns = calendar.labels_around(), {}
    for name, (values, dating, lag, max_age) in covariates.items():
        if lag > len(labels):
            raise InputError(
                f"covariates: lag = {lag} is in periods, and the data has {len(labels) - 1}."
            )
        days = calendar.safe_reach(calendar.around(lag), dating)[: len(labels)]
        latest = dating.known.searchsorted(days, "right") - 1
        is_current = (latest >= 0) & (days <= expiry(dating.known, max_age)[latest])
        columns[name] = np.where(is_current, values[latest], np.nan)
    return pd.DataFrame(columns, labels)


def expiry(known: pd.DatetimeIndex, months: int) -> pd.DatetimeIndex:
    """The last day on which each figure still holds: the end of the month that many later."""
    later = known.to_numpy("datetime64[M]") + np.timedelta64(months + 1, "M")
    return pd.DatetimeIndex(later.astype("datetime64[us]")) - pd.Timedelta(days=1)
