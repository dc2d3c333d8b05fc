"""Refuses numbers that cannot be what they were declared to be. No unit is ever switched."""

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError, record_repair
from factorsieve.data import Frequency, Market

_MANY = 60  # returns enough for their signs and their spread to be evidence
_WAIVER = "If they are right as they are, set trust = ['units']."


def check_returns(values: Floats, frequency: Frequency, what: str = "The data") -> None:
    """Refuse percent, prices or gross returns that were given as decimal returns."""
    if not len(values := values[np.isfinite(values) & (values != 0)]):
        return
    values = values[:: 1 + len(values) // 100_000]
    size, is_many = float(np.median(np.abs(values))), len(values) >= _MANY
    usual = (0.3 if is_many else 0.6) * (2 if frequency.per_year < 12 else 1)
    never_falls = bool((values > 0).all())
    is_level = never_falls and is_many and size > 0.1 and frequency.per_year >= 12
    if size > usual or is_level:
        levels = (
            "It never falls: if these are prices, set kind = 'prices', and if they are gross "
            "returns, subtract 1. "
        )
        raise InputError(
            f"{what} has a typical {frequency.name} return of {size:.0%}. {levels * never_falls}"
            f"If the numbers are in percent, set percent = true. {_WAIVER}"
        )


def check_rate(values: Floats, frequency: Frequency | None) -> None:
    """Refuse a rate in percent, or a yearly one given as each period's. Yields have no period."""
    yearly = np.abs(values[np.isfinite(values)]) * (frequency.per_year if frequency else 1)
    if len(yearly) and (np.median(yearly) > 0.3 or yearly.max() > 1):
        raise InputError(
            f"As {frequency.name if frequency else 'yearly'} decimals, its rates reach "
            f"{yearly.max():.0%} a year. If they are in percent, set percent = true in its table"
            + ", and if they are yearly rates, kind = 'yields'" * bool(frequency)
            + f". {_WAIVER}"
        )


def check_market(market: Market, prices: Floats | None, percent: bool) -> None:
    """Check the returns of all assets, and of each. `prices` are what they came from, if any."""
    returns = market.returns
    known = ~np.isnan(returns)
    values = returns[known]
    if prices is not None:
        _check_prices(returns, values, prices)
        check_jumps(market.payoffs, market.dates, market.names)
        return
    check_returns(values, market.frequency)
    counts = known.sum(axis=0)
    doubles = (counts >= 6) & ((returns > 1).sum(axis=0) > 0.75 * counts)
    if doubles.any() and market.frequency.per_year >= 12:
        raise InputError(
            f"The asset {market.names[int(doubles.argmax())]!r} more than doubles in most periods. "
            f"Its values look like prices or percent: give all assets the same unit. {_WAIVER}"
        )
    is_risky = len(values) >= _MANY and (values < 0).mean() > 0.3
    is_slow = market.frequency.per_year <= 12
    if percent and is_risky and is_slow and np.quantile(np.abs(values), 0.95) < 0.003:
        raise InputError(
            f"With percent = true, hardly any {market.frequency.name} return passes 0.3%. If the "
            f"numbers are decimals already, leave 'percent' out. {_WAIVER}"
        )


def check_jumps(returns: Floats, dates: pd.DatetimeIndex, names: pd.Index) -> None:
    """Refuse a price in another unit: one that rises fiftyfold, or moves eightfold and back."""
    with np.errstate(divide="ignore"):
        for t, n in np.argwhere((returns > 7) | (returns < 1 / 8 - 1)):
            later = returns[t + 1 :, n]
            moves = 1 + later[~np.isnan(later)][:3]
            undone = np.abs(np.log(moves * (1 + returns[t, n]))) < 0.25
            if returns[t, n] > 49 or undone.any():
                raise InputError(
                    f"The price of {names[n]!r} is multiplied by {1 + returns[t, n]:.3g} on "
                    f"{dates[t]:%F}{', and soon goes back' * bool(undone.any())}. It looks like "
                    f"another unit, such as pence for pounds: mend it or leave it blank. {_WAIVER}"
                )
    fallen = (np.abs(returns + 0.99) < 0.002).sum()
    record_repair("a price falls to a hundredth, and was believed: it may be a new unit", fallen)


def _check_prices(returns: Floats, values: Floats, prices: Floats) -> None:
    """Ratios of successive returns are huge, and those of gross returns undo one another."""
    size = float(np.median(np.abs(values)))
    are_small = np.nanmedian(prices) < 0.5 and len(values) >= 6 and size > 0.35
    are_gross = len(values) >= _MANY and abs(np.nanmedian(prices) - 1) < 0.05 and size > 0.003
    if are_gross:
        are_gross = np.nansum(returns[1:] * returns[:-1]) < -0.35 * np.sum(values**2)
    if are_small or are_gross:
        raise InputError(
            f"These prices stay near {np.nanmedian(prices):.2g} and jump back and forth, as "
            "returns do. If they are returns, say so in 'kind', and subtract 1 from gross ones. "
            f"{_WAIVER}"
        )
