"""The last portfolio decided, the trades that reached it, and what trading may cost."""

import numpy as np
import pandas as pd

from factorsieve.results.result import Result

_DUST = 1e-6
"""A change of weight that is too small to be a trade."""


def last_trades(result: Result, holdings: "pd.Series[float] | None" = None) -> pd.DataFrame:
    """Each strategy's last `target` weight by `asset`, and the `trade` from the `current` one.

    Current weights are `holdings`, or else the strategy's own, drifted with their returns.
    `live` is False if the data goes on after that `date`.
    """
    keys, calendar = ["strategy", "asset"], result.calendar
    dates = calendar[calendar["traded"]].groupby("strategy")["date"].max()
    positions = result.positions
    target = positions[positions["date"] == positions["strategy"].map(dates)].set_index(keys)
    current = result.last_holdings.set_index(keys)["weight"]
    if holdings is not None:
        current = pd.concat(dict.fromkeys(result.returns, holdings), names=keys)
    table = pd.concat({"current": current, "target": target["weight"]}, axis=1)
    table = table.fillna(0.0).reset_index()
    trade = table["target"] - table["current"]
    table["trade"] = trade.where(trade.abs() > _DUST, 0.0)
    table["date"] = dates.reindex(table["strategy"]).to_numpy()
    table["live"] = result.data["live"] & (table["date"] >= result.returns.index[-1])
    place = result.returns.columns.get_indexer(pd.Index(table["strategy"]))
    table = table.iloc[np.lexsort((-table["trade"].abs().to_numpy(), place))]
    return table[["date", *keys, "current", "target", "trade", "live"]].reset_index(drop=True)


def break_even_costs(result: Result) -> "pd.Series[float]":
    """The cost, in basis points of the amount traded, at which the mean excess return is zero.

    A period's cost is cost × turnover × (1 + gross return). NaN where there is no profit to lose.
    """
    profit = result.excess_returns(gross=True).mean()
    traded = (result.turnover * (1 + result.gross_returns)).mean()
    survived = (result.gross_returns > -1).all()
    return 1e4 * profit.where((profit > 0) & survived) / traded.where(traded > 0)
