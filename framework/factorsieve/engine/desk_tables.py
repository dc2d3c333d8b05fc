"""What the desks expected, and what their benchmarks earned, as tables of a result."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.data.market import Market, compounded_to
from factorsieve.engine.desk import Desk
from factorsieve.engine.exchange import Exchange
from factorsieve.engine.loop import Run
from factorsieve.results.long_tables import joined
from factorsieve.results.storage import LATER_TABLES


def desk_tables(
    exchange: Exchange, runs: Mapping[str, Run], times: range, brief: bool
) -> dict[str, pd.DataFrame]:
    """`expected_returns`, `forecast_risk` and `benchmark_returns`."""
    makers = {
        "expected_returns": _expected_returns,
        "forecast_risk": _forecast_risk,
        "benchmark_returns": _benchmark_returns,
    }
    return {
        table: joined(
            (
                make(exchange, run.desk, times).assign(strategy=name)
                for name, run in runs.items()
                if not (brief and make is _expected_returns)
            ),
            LATER_TABLES[table].columns,
        )
        for table, make in makers.items()
    }


def _expected_returns(exchange: Exchange, desk: Desk, times: range) -> pd.DataFrame:
    if not (known := desk.expectations):
        return pd.DataFrame()
    dates = np.repeat(list(known), [len(each.codes) for each in known.values()])
    codes = np.concatenate([each.codes for each in known.values()])
    traded = [t for t, each in zip(times, desk.account.bookings, strict=False) if each.traded]
    outcomes = _outcomes(exchange.market, np.append(traded, times.stop))
    columns = {
        "date": exchange.market.dates[dates],
        "asset": exchange.names.astype(str)[codes],
        "expected": np.concatenate([each.returns for each in known.values()]),
        "outcome": outcomes[np.searchsorted(traded, dates), codes],
    }
    return pd.DataFrame(columns)[codes >= 0]


def _outcomes(market: Market, trades: Ints) -> Floats:
    """Excess returns from each trade to the next, by asset. The benchmark's are unknown."""
    ends = np.unique(np.minimum(trades, len(market.dates) - 1))
    earned = compounded_to(market.payoffs, ends) - compounded_to(market.risk_free, ends)[:, None]
    return np.pad(earned[1:].astype(np.float32), (0, 1), constant_values=np.nan)


def _forecast_risk(exchange: Exchange, desk: Desk, times: range) -> pd.DataFrame:
    rows = [(each.risk, each.active_risk) for each in desk.expectations.values()]
    table = pd.DataFrame(rows, columns=["volatility", "tracking_error"], dtype=float)
    return table.assign(date=exchange.market.dates[list(desk.expectations)])


def _benchmark_returns(exchange: Exchange, desk: Desk, times: range) -> pd.DataFrame:
    bookings = desk.benchmark.account.bookings if desk.benchmark else []
    earned = {
        t + 1: b.gross for t, b in zip(times, bookings, strict=False) if exchange.pays_after(t)
    }
    return pd.DataFrame(
        {"date": exchange.market.dates[list(earned)], "return": list(earned.values())}
    )
