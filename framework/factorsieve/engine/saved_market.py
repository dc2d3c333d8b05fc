"""As much of a market as saved results reveal, on the union of their calendars."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.data.frequency import FREQUENCIES
from factorsieve.data.market import Market
from factorsieve.errors import InputError
from factorsieve.results.result import Result


def saved_market(results: Sequence[Result]) -> tuple[Market, int]:
    """The market over the time that the results share, and the last date that they all reach."""
    calendars = [result.returns.index.union(result.decisions) for result in results]
    shared = reduce(pd.Index.intersection, calendars)
    if len(shared) < 2:
        raise InputError("The results have no period in common.")
    dates = pd.DatetimeIndex(reduce(pd.Index.union, calendars), name="date")
    dates = dates[(dates >= shared[0]) & (dates <= shared[-1])]
    earned = dates.isin(np.concatenate([result.returns.index for result in results]))
    earned[0] = False
    quotes = pd.concat([result.quotes for result in results])
    quotes = quotes[quotes["date"].isin(dates)]
    codes, names = pd.factorize(quotes["asset"].to_numpy(object), sort=True)
    cells = dates.get_indexer(pd.Index(quotes["date"])), codes
    tradable, shortable, halted, delisted = marks = np.zeros((4, len(dates), len(names)), bool)
    for flags, column in zip(marks, ("tradable", "shortable", "halted", "delisted"), strict=True):
        np.logical_or.at(flags, cells, quotes[column].to_numpy(bool))
    returns, saved = np.full(tradable.shape, np.nan), quotes["return"].to_numpy(float)
    np.fmax.at(returns, cells, saved)
    if len(clash := quotes[(np.abs(returns[cells] - saved) > 1e-6) & earned[cells[0]]]):
        raise InputError(
            f"The results disagree on the return of {clash['asset'].iloc[0]!r} up to "
            f"{clash['date'].iloc[0]:%F}. They must come from the same data."
        )

    def series(column: str) -> Floats | None:
        found = [r.market[[column]] for r in results if column in r.market]
        growth = [_on(shared, each)[1:] for each in found]
        if any(not np.allclose(each, growth[0], 0, 1e-8) for each in growth):
            raise InputError(f"The results differ in their {column} series. They must share one.")
        return _on(dates, found[0])[:, 0] if found else None

    risk_free, listed = series("risk_free"), np.nonzero(tradable)[1]
    assert risk_free is not None
    market = Market(
        frequency=replace(
            FREQUENCIES[results[0].data["frequency"]], per_year=results[0].periods_per_year
        ),
        dates=dates,
        names=pd.Index(names, dtype=object),
        returns=returns,
        payoffs=returns,
        halted=halted & ~tradable,
        delisted=delisted,
        earned=earned,
        offsets=np.concatenate([[0], tradable.sum(axis=1).cumsum()]),
        codes=listed,
        member=np.ones(len(listed), dtype=bool),
        shortable=shortable[tradable],
        characteristic_names=pd.Index([], dtype=object),
        characteristics=np.empty((len(listed), 0), dtype=np.float32),
        attributes={},
        risk_free=risk_free,
        benchmark=series("benchmark"),
        observed_names=results[0].observed.columns,
        observed=_on(dates, results[0].observed),
    )
    trades_last = all(dates[-1] <= result.calendar["date"].max() for result in results)
    return market, len(dates) - (1 if trades_last else 2)


def _on(dates: pd.Index, returns: pd.DataFrame) -> Floats:
    """Returns compounded from each of `dates` to the next; 0 where no period ends in between."""
    places = dates.searchsorted(returns.index)
    if len(np.unique(inside := places[(places > 0) & (places < len(dates))])) < len(inside):
        returns = (1 + returns).groupby(places).prod(min_count=1) - 1
    else:
        returns = returns.groupby(places).last()  # which keeps every digit
    return returns.reindex(range(len(dates)), fill_value=0.0).to_numpy(float, copy=True)
