"""A user's holdings at today's prices."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.engine.exchange import Exchange, Positions
from factorsieve.errors import InputError, first_few, suggest

Amounts: TypeAlias = "Mapping[str, float] | pd.Series[float]"
NO_PRICES = "Name the column of unadjusted prices as `price` in [data] or read_panel."
_MOST_GROSS = 20
_DOUBT = 0.02
"""The relative error that rounded weights may leave in the wealth that they imply."""


class Book(NamedTuple):
    """Holdings as fractions of wealth. Arrays have a value for each of the exchange's names."""

    positions: Positions
    wealth: float
    """NaN if it is unknown."""
    prices: Floats
    """Today's, or for an asset without a quote what a share is worth. NaN where there is none."""
    notes: tuple[str, ...] = ()


def valued(
    exchange: Exchange,
    t: int,
    amounts: Amounts,
    in_shares: bool,
    cash: float | None,
    wealth: float | None,
    capital: float | None = None,
) -> Book:
    """The holdings on date t. Beside weights, wealth is given, implied by `cash`, or `capital`."""
    held = _positions(exchange, amounts)
    prices = _prices(exchange, t, held.codes)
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
        notes = _notes_on_exits(exchange, t, held.codes)
        if wealth and abs(wealth - total) > _DOUBT * total:
            notes += (f"The shares and the cash are worth {total:,.2f}, not {wealth:,.2f}.",)
        return Book(Positions.netted(held.codes, values / total), total, prices, notes)
    if (gross := np.abs(held.weights).sum()) > _MOST_GROSS:
        raise InputError(
            f"The weights' sizes add up to {gross:,.0f}, which looks like percent or money. "
            "Give fractions of wealth, as 0.05."
        )
    left, notes = 1 - held.weights.sum(), _notes_on_exits(exchange, t, held.codes)
    error = _rounding_error(held.weights)
    if wealth is None and cash and error < _DOUBT * abs(left) and cash / left > 0:
        wealth = cash / left
    worth = wealth or capital or np.nan
    if cash and not abs(cash / worth - left) <= 3 * error + _DOUBT * abs(left):
        notes += (
            f"The cash of {cash:,.2f} was not used, since the weights leave {left:.2%} of wealth "
            "in cash. Give them as fractions of all your wealth with that wealth, or give shares.",
        )
    return Book(held, worth, prices, notes)


def _rounding_error(weights: Floats) -> float:
    """The standard error of their sum, from the digits that they have: three at least."""
    digits = next((n for n in range(3, 8) if np.allclose(weights, weights.round(n), 0, 1e-12)), 8)
    return float(10.0**-digits * np.sqrt(len(weights) / 12))


def _notes_on_exits(exchange: Exchange, t: int, codes: Ints) -> tuple[str, ...]:
    codes = codes[~exchange.quoted[t, codes]]
    delisted = exchange.market.delisted[: t + 1, codes].any(axis=0)
    said = {
        "Delisted, and valued after the delisting return: {}. Once you are paid, remove the row "
        "and add to the cash.": delisted,
        "No longer in the data, and to be sold: {}. The purchases count on the last known price, "
        "so check it.": ~delisted & ~exchange.is_frozen(t, codes),
    }
    names = exchange.names[codes]
    return tuple(
        text.format(first_few(names[which])) for text, which in said.items() if which.any()
    )


def require_prices(exchange: Exchange, t: int, prices: Floats, codes: np.ndarray) -> None:
    """Refuse to go on without a price for each of these assets."""
    if exchange.market.prices is None:
        raise InputError(f"Shares need prices, and the data has none. {NO_PRICES}")
    if len(missing := exchange.names[codes[np.isnan(prices[codes])]]):
        raise InputError(
            f"There is no price for {first_few(missing)} on {exchange.market.dates[t]:%F}. Add it, "
            "or mark the asset as not tradable on that date."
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
            f"The holdings have {first_few(unknown)}, which the data does not. "
            f"{suggest(unknown[0], exchange.market.names)} To leave a position out of the "
            "strategy, remove its row."
        )
    return Positions.netted(codes[codes >= 0], given.to_numpy()[codes >= 0])


def _prices(exchange: Exchange, t: int, held: Ints) -> Floats:
    """A holding without a quote has earned since its last price what it would in a backtest."""
    market, prices = exchange.market, np.full(len(exchange.names), np.nan)
    if market.prices is not None:
        today = slice(*market.offsets[t : t + 2])
        known = np.flatnonzero(market.prices[: today.start] > 0)
        last = np.full(len(prices), -1)
        np.maximum.at(last, market.codes[known], known)
        prices[last >= 0] = market.prices[last[last >= 0]]
        for code in held[(last[held] >= 0) & ~exchange.quoted[t, held]]:
            prices[code] *= exchange.growth(code, market.date_of(last[code]), t)
        quotes = market.prices[today]
        prices[market.codes[today]] = np.where(quotes > 0, quotes, np.nan)
    return prices
