"""The last portfolio decided, the trades that reached it, and what trading may cost."""

import numpy as np
import pandas as pd

from factorsieve.errors import InputError
from factorsieve.results.metrics import sharpe
from factorsieve.results.result import Result

_KEYS = ["strategy", "asset"]
_DUST = 1e-6
"""A change of weight that is too small to be a trade."""
_MULTIPLES = np.array([0.1, 0.3, 1, 3, 10, 30, 100])


def last_trades(result: Result, holdings: "pd.Series[float] | None" = None) -> pd.DataFrame:
    """Each strategy's last `target` weight by `asset`, and the `trade` from the `current` one.

    Current weights are `holdings`, or else those that the run was given, or else the strategy's
    own, drifted with their returns.
    `live` is False if the data goes on after that `date`.
    """
    given = result.orders.drop_duplicates("asset").set_index("asset")["current"]
    if len(given) and (holdings is None or not given.sub(holdings, fill_value=0).any()):
        table = result.orders.copy()
    else:
        table = _to_saved_portfolio(result, holdings)
    trade = table["target"] - table["current"]
    table["trade"] = trade.where(trade.abs() > _DUST, 0.0)
    table["live"] = result.data["live"] & (table["date"] >= result.returns.index[-1])
    place = result.returns.columns.get_indexer(pd.Index(table["strategy"]))
    table = table.iloc[np.lexsort((-table["trade"].abs().to_numpy(), place))]
    return table[["date", *_KEYS, "current", "target", "trade", "live"]].reset_index(drop=True)


def _to_saved_portfolio(result: Result, holdings: "pd.Series[float] | None") -> pd.DataFrame:
    calendar, positions = result.calendar, result.positions
    dates = calendar[calendar["traded"]].groupby("strategy")["date"].max()
    target = positions[positions["date"] == positions["strategy"].map(dates)].set_index(_KEYS)
    current = result.last_holdings.set_index(_KEYS)["weight"]
    if holdings is not None:
        current = pd.concat(dict.fromkeys(result.returns, holdings), names=_KEYS)
    table = pd.concat({"current": current, "target": target["weight"]}, axis=1)
    table = table.fillna(0.0).reset_index()
    turnover = (table["target"] - table["current"]).abs().groupby(table["strategy"]).sum()
    for name, mandate in result.data.get("mandates", {}).items():
        limit = mandate.get("max_turnover", np.inf)
        if holdings is not None and holdings.any() and turnover.get(name, 0) > limit + _DUST:
            raise InputError(
                f"From these holdings, the saved portfolio of {name!r} takes a turnover of "
                f"{turnover[name]:.0%}, and its limit is {limit:.0%}. Use `factorsieve decide` or "
                "`run --holdings`, where the trader starts from them."
            )
    return table.assign(date=dates.reindex(table["strategy"]).to_numpy())


def break_even_costs(result: Result, benchmarks: pd.DataFrame | None = None) -> "pd.Series[float]":
    """The cost, in basis points of the amount traded, at which the mean excess return is zero.

    A period's cost is cost × turnover × (1 + gross return). NaN where there is no profit to lose.
    With `benchmarks`, a column of returns for each strategy, the excess is over those.
    """
    over_cash = result.excess_returns(gross=True)
    profit = (over_cash if benchmarks is None else result.gross_returns - benchmarks).mean()
    profit = profit[over_cash.columns]
    traded = (result.turnover * (1 + result.gross_returns)).mean()
    survived = (result.gross_returns > -1).all()
    return 1e4 * profit.where((profit > 0) & survived) / traded.where(traded > 0)


def sharpe_by_capital(result: Result) -> pd.DataFrame:
    """Capital × strategies: the net Sharpe ratio if a fund of that size had made the same trades.

    As a share of wealth, impact grows with the square root of capital.
    """
    if not (capital := result.settings["backtest"].get("capital")):
        raise InputError("The result has no capital. Run the backtest with one, and with impact.")
    impact = result.ledger.pivot(index="date", columns="strategy", values="impact")
    excess, year = result.excess_returns(), result.periods_per_year
    rows = [
        [sharpe(own, year) for own in (excess + impact[excess.columns] * (1 - m**0.5)).to_numpy().T]
        for m in _MULTIPLES
    ]
    return pd.DataFrame(rows, pd.Index(capital * _MULTIPLES, name="capital"), excess.columns)
