"""A user's holdings at today's prices."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.engine.exchange import Exchange, Positions
from factorsieve.errors import InputError, suggest

Amounts: TypeAlias = "Mapping[str, float] | pd.Series[float]"
NO_PRICES = "Name the column of unadjusted prices as `price` in [data] or read_panel."
_LEAST_CASH = 1e-6


class Book(NamedTuple):
    """Holdings as fractions of wealth. Arrays have a value for each of the exchange's names."""

    positions: Positions
    wealth: float
    """NaN if it is unknown."""
    prices: Floats
    """Today's, or the last known for an asset without a quote. NaN where there is none."""


def valued(
    exchange: Exchange,
    t: int,
    amounts: Amounts,
    in_shares: bool,
    cash: float | None,
    wealth: float | None,
) -> Book:
    """The holdings on date t. Beside weights, wealth is as given, or what `cash` implies."""
    held = _positions(exchange, amounts)
    prices = _prices(exchange, t)
    if not np.isfinite([cash or 0, wealth or 0]).all() or (wealth is not None and wealth <= 0):
        raise InputError("cash must be a finite amount of money, and wealth a positive one.")
    if in_shares:
        require_prices(exchange, t, prices, held.codes)
        values = held.weights * prices[held.codes]
        if (total := values.sum() + (cash or 0.0)) <= 0:
            raise InputError(
                f"The holdings and the cash are worth {total:,.2f} together, so there is nothing "
                "to invest. Give the cash, with the proceeds of any short sales."
            )
        return Book(Positions(held.codes, values / total), total, prices)
    left = 1 - held.weights.sum()
    if wealth is None and cash and abs(left) > _LEAST_CASH and cash / left > 0:
        wealth = cash / left
    return Book(held, np.nan if wealth is None else wealth, prices)


def require_prices(exchange: Exchange, t: int, prices: Floats, codes: np.ndarray) -> None:
    """Refuse to go on without a price for each of these assets."""
    if exchange.market.prices is None:
        raise InputError(f"Shares need prices, and the data has none. {NO_PRICES}")
    if len(missing := exchange.names[codes[np.isnan(prices[codes])]]):
        raise InputError(
            f"There is no price for {_some(missing)} on {exchange.market.dates[t]:%F}. Add it, or "
            "mark the asset as not tradable on that date."
        )


def _positions(exchange: Exchange, amounts: Amounts) -> Positions:
    try:
        given = pd.Series(amounts, dtype=float)
    except (TypeError, ValueError):
        raise InputError("Give the holdings as a number for each asset.") from None
    names = given.index.astype(str)
    if not names.is_unique or not np.isfinite(given).all():
        raise InputError("Give each asset of the holdings once, with a finite number.")
    codes = exchange.names.get_indexer(names)
    if len(unknown := names[(codes < 0) & (given != 0).to_numpy()]):
        raise InputError(
            f"The holdings have {_some(unknown)}, which the data does not. "
            f"{suggest(unknown[0], exchange.market.names)} To leave a position out of the "
            "strategy, remove its row."
        )
    return Positions.netted(codes[codes >= 0], given.to_numpy()[codes >= 0])


def _prices(exchange: Exchange, t: int) -> Floats:
    market, prices = exchange.market, np.full(len(exchange.names), np.nan)
    if market.prices is not None:
        today = slice(*market.offsets[t : t + 2])
        known = np.flatnonzero(market.prices[: today.start] > 0)
        last = np.full(len(prices), -1)
        np.maximum.at(last, market.codes[known], known)
        prices[last >= 0] = market.prices[last[last >= 0]]
        quotes = market.prices[today]
        prices[market.codes[today]] = np.where(quotes > 0, quotes, np.nan)
    return prices


def _some(names: pd.Index) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more
