"""The tables of a result that come from the accounts."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from factorsieve.engine.account import Booking
from factorsieve.engine.exchange import Exchange
from factorsieve.engine.loop import Run
from factorsieve.results.long_tables import joined
from factorsieve.results.storage import LATER_TABLES

_HOLDINGS = LATER_TABLES["drift"].columns


def account_tables(
    exchange: Exchange, runs: Mapping[str, Run], times: range, brief: bool
) -> dict[str, pd.DataFrame]:
    """By the name of their field. If `brief`, the largest are left empty."""
    dates = exchange.market.dates
    books = {name: run.desk.account.bookings for name, run in runs.items()}
    paid = np.array([exchange.pays_after(t) for t in times])
    earned = dates[np.array(times)[paid] + 1]

    def outcomes(field: str) -> pd.DataFrame:
        columns = {name: np.array([getattr(b, field) for b in books[name]])[paid] for name in runs}
        return pd.DataFrame(columns, earned)

    parts = {
        part: outcomes(part).to_numpy().T.ravel() for part in LATER_TABLES["ledger"].columns[2:]
    }
    periods = {"date": np.tile(earned, len(runs)), "strategy": np.repeat(list(runs), len(earned))}
    positions, drift, calendars, last_holdings = [], [], [], []
    for name, run in runs.items():
        traded = np.array([booking.traded for booking in books[name]])
        decided = np.isin(times, list(run.decided))
        events = {"date": dates[times], "strategy": name, "decided": decided, "traded": traded}
        calendars.append(pd.DataFrame(events)[decided | traded])
        held = _holdings(exchange, name, times, books[name])
        if not traded.all():
            drift.append(held)
            held = _from_trade_to_trade(held, pd.DatetimeIndex(dates[times][traded]))
        positions.append(held)
        before = exchange.labelled(run.desk.account.before_last_trade)
        columns = {"strategy": name, "asset": before.index.astype(str), "weight": before.to_numpy()}
        last_holdings.append(pd.DataFrame(columns))
    return {
        "returns": outcomes("net"),
        "gross_returns": outcomes("gross"),
        "turnover": outcomes("turnover"),
        "ledger": pd.DataFrame(periods | parts),
        "calendar": pd.concat(calendars, ignore_index=True),
        "positions": pd.concat(positions, ignore_index=True),
        "drift": joined([] if brief else drift, _HOLDINGS),
        "last_holdings": pd.concat(last_holdings, ignore_index=True),
        "orders": joined([], LATER_TABLES["orders"].columns),
        "quotes": _quotes(exchange, times, [] if brief else list(books.values())),
    }


def _holdings(
    exchange: Exchange, name: str, times: range, bookings: Sequence[Booking]
) -> pd.DataFrame:
    held = [booking.positions for booking in bookings]
    values = (
        exchange.market.dates[times].repeat([len(each.codes) for each in held]),
        name,
        exchange.names.astype(str)[np.concatenate([each.codes for each in held])],
        np.concatenate([each.weights for each in held]),
        np.concatenate([booking.asset_returns for booking in bookings]),
    )
    return pd.DataFrame(dict(zip(_HOLDINGS, values, strict=True)))


def _from_trade_to_trade(held: pd.DataFrame, trades: pd.DatetimeIndex) -> pd.DataFrame:
    """The rows of the dates with trades, each with its return up to the next such date."""
    spells = [trades.searchsorted(held["date"], "right"), held["asset"]]
    growth = (1 + held["return"]).groupby(spells, sort=False).transform("prod", min_count=1)
    return held.assign(**{"return": growth - 1})[held["date"].isin(trades)]


def _quotes(exchange: Exchange, times: range, books: Sequence[Sequence[Booking]]) -> pd.DataFrame:
    """The rows of the market from which these accounts could be booked again."""
    market, span = exchange.market, slice(times.start, times.stop + 1)
    present = exchange.present[span]
    held = np.zeros(present.shape, dtype=bool)
    for bookings in books:
        for row, booking in zip(held, bookings, strict=False):
            row[booking.positions.codes] = True
    # A position is followed to its sale, and one that was written off to its next quote.
    held[1:] |= held[:-1] | np.logical_or.accumulate(held)[:-1] & ~present[:-1]
    t, n = np.nonzero(held[:, :-1] & (present[:, :-1] | ~np.isnan(market.payoffs[span])))
    t += times.start
    values = market.dates[t], market.names.astype(str)[n], exchange.quoted[t, n]
    shortable = exchange.quoted.copy()
    shortable[:, :-1][shortable[:, :-1]] = market.shortable[: market.offsets[-1]]
    rest = shortable[t, n], market.halted[t, n], market.delisted[t, n], market.payoffs[t, n]
    return pd.DataFrame(dict(zip(LATER_TABLES["quotes"].columns, values + rest, strict=True)))
