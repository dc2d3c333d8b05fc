"""Positions, drift, turnover and costs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve.arrays import Bools, Floats, Ints
from factorsieve.data.market import BENCHMARK_ASSET, Market
from factorsieve.errors import PluginError
from factorsieve.repairs import record_repair


class Positions(NamedTuple):
    """Non-zero weights, with each asset as its position in `Exchange.names`, ascending.

    Sums run over held assets only, so that assets which enter later cannot move a last digit.
    """

    codes: Ints
    weights: Floats

    @staticmethod
    def netted(codes: Ints, weights: Floats) -> "Positions":
        """Add up the weights of each asset."""
        totals = np.bincount(codes, weights)
        held = np.flatnonzero(totals)
        return Positions(held, totals[held].astype(np.float64))


CASH = Positions(np.empty(0, dtype=np.intp), np.empty(0))


class Exchange:
    """What can be held on each date, and what it then earns. Plugins never see this."""

    def __init__(self, market: Market, missing_return: float) -> None:
        self.market = market
        self.missing_return = missing_return
        self.names = market.names.insert(len(market.names), BENCHMARK_ASSET)
        self.benchmark = len(market.names)

    def pays_after(self, t: int) -> bool:
        """Whether the period after date t has any returns yet."""
        return t + 1 < len(self.market.dates) and bool(self.market.earned[t + 1])

    def is_listed(self, t: int, codes: Ints) -> Bools:
        """Whether each asset can be held on date t."""
        return np.isin(codes, self.market.codes[self.market.listings(t)], kind="table")

    def codes_of(self, t: int, assets: pd.Index, weights: Floats) -> Ints:
        """The codes of a plugin's assets, which must be listed if any column gives them weight."""
        codes = self.market.names.get_indexer(assets)
        wrong = ~self.is_listed(t, codes) & weights.any(axis=1)
        if wrong.any():
            raise PluginError(
                f"it gives weight to {assets[wrong][:5].tolist()}, which cannot be held on this "
                "date. Label the weights with assets of panel.listed."
            )
        return np.maximum(codes, 0)

    def next_returns(self, t: int, codes: Ints) -> tuple[Floats, int]:
        """Total returns after date t, with the stated value where one is missing; and how many."""
        market = self.market
        benchmark = np.nan if market.benchmark is None else market.benchmark[t + 1]
        stocks = market.returns[t + 1].take(codes, mode="clip")
        returns = np.where(codes == self.benchmark, benchmark, stocks)
        missing = np.isnan(returns)
        return np.where(missing, self.missing_return, returns), int(missing.sum())

    def portfolio_return(self, t: int, weights: Floats, returns: Floats) -> Floats:
        """Total return of each column of weights, the rest in cash; never below −100%."""
        risk_free = self.market.risk_free[t + 1]
        return np.asarray(np.maximum(risk_free + (returns - risk_free) @ weights, -1.0))

    def labelled(self, positions: Positions) -> "pd.Series[float]":
        """Positions as weights by asset name."""
        return pd.Series(positions.weights, self.names[positions.codes], copy=True)


class Booking(NamedTuple):
    """One decision and its outcome, which is NaN while the next returns are unknown."""

    positions: Positions
    asset_returns: Floats
    turnover: float = np.nan
    gross: float = np.nan
    net: float = np.nan


class Account:
    """One strategy's holdings through time."""

    def __init__(self, exchange: Exchange, cost: float) -> None:
        self.exchange = exchange
        self.cost = cost
        self.holdings = CASH
        """The last weights, drifted with the returns since."""
        self.ruined = False
        self.bookings: list[Booking] = []

    def trade(self, t: int, positions: Positions) -> None:
        """Move to `positions` on date t and hold them for a period."""
        if not len(positions.codes) and not self.ruined:
            record_repair("the portfolio had no exposure, so it held cash")
        if not self.exchange.pays_after(t):
            self.bookings.append(Booking(positions, np.full(len(positions.codes), np.nan)))
        elif self.ruined:
            self.bookings.append(Booking(CASH, CASH.weights, 0.0, 0.0, 0.0))
        else:
            self.bookings.append(self._settle(t, positions))

    def _settle(self, t: int, positions: Positions) -> Booking:
        codes, weights = positions
        returns, missing = self.exchange.next_returns(t, codes)
        record_repair("a held asset had no next return and earned missing_return", missing)
        trades = Positions.netted(
            np.concatenate([codes, self.holdings.codes]),
            np.concatenate([weights, -self.holdings.weights]),
        )
        turnover = float(np.abs(trades.weights).sum())
        gross = float(self.exchange.portfolio_return(t, weights, returns))
        # (1 − cost × turnover)(1 + gross) − 1, arranged so that no cost means no rounding.
        net = max(gross - self.cost * turnover * (1 + gross), -1.0)
        if net == -1:
            record_repair("ruin: everything was lost, and nothing is held after")
            self.ruined, self.holdings = True, CASH
        else:
            self.holdings = Positions(codes, weights * (1 + returns) / (1 + gross))
        return Booking(positions, returns, turnover, gross, net)
