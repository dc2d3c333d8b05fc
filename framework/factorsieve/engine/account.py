"""The account: no trade without a quote, no move lost, and every cost charged."""

from typing import NamedTuple

import numpy as np

from factorsieve.arrays import Floats
from factorsieve.contracts.trading import trading_costs
from factorsieve.contracts.weights import drifted
from factorsieve.engine.exchange import CASH, Exchange, Positions, floored
from factorsieve.engine.tariff import Tariff
from factorsieve.repairs import record_repair


class Booking(NamedTuple):
    """What was held after a date, and its outcome, which is NaN while that is unknown.

    The fields from `spread` on are the columns of `Result.ledger`.
    """

    positions: Positions
    asset_returns: Floats
    traded: bool
    turnover: float = np.nan
    gross: float = np.nan
    net: float = np.nan
    spread: float = np.nan
    impact: float = np.nan
    borrow: float = np.nan
    recovered: float = np.nan
    frozen: float = np.nan
    assumed: float = np.nan


class Account:
    """One strategy's holdings through time, whatever its plugins asked for."""

    CARRIED = "holdings", "ruined", "_written_off"

    def __init__(self, exchange: Exchange, tariff: Tariff) -> None:
        self.exchange, self.tariff = exchange, tariff
        self.holdings = CASH
        """The last weights, drifted with the returns since."""
        self.before_last_trade = CASH
        self.ruined = False
        self.bookings: list[Booking] = []
        self._written_off = CASH
        """The last known value of each position that was written off, as a share of wealth."""
        self.rates = np.zeros((4, len(exchange.names)))
        """Each asset's cost rates when it was last quoted on a date with trades."""

    def book(self, t: int, wanted: Positions | None) -> None:
        """Trade to `wanted` on date t, as far as the market allows, and hold for a period.

        With None, nothing is traded but what `sell_on_exit` sells.
        """
        if wanted is None and self.exchange.sell_on_exit and self.exchange.market.earned[t]:
            staying = self.exchange.present[t, self.holdings.codes]
            wanted = None if staying.all() else self.holdings.where(staying)
        positions, traded = self.holdings, wanted is not None
        if wanted is not None and not self.ruined:
            self.before_last_trade, positions = self.holdings, self._allowed(t, wanted)
            self.note_rates(t)
            record_repair(
                "the portfolio had no exposure, so it held cash", not len(positions.codes)
            )
        if not self.exchange.pays_after(t):
            self.bookings.append(Booking(positions, np.full(len(positions.codes), np.nan), traded))
        elif self.ruined:
            self.bookings.append(Booking(CASH, CASH.weights, traded, *[0.0] * 9))
        else:
            self.bookings.append(self._settle(t, positions, traded))

    def is_all_frozen(self, t: int) -> bool:
        """Whether it has holdings, and can trade none of them on date t."""
        codes = self.holdings.codes
        return bool(len(codes) and self.exchange.is_frozen(t, codes).all())

    def _allowed(self, t: int, wanted: Positions) -> Positions:
        """Frozen positions as they are, and no new short sale where there is nothing to borrow."""
        exchange, market = self.exchange, self.exchange.market
        frozen = self.holdings.where(exchange.is_frozen(t, self.holdings.codes))
        quoted = exchange.quoted[t, wanted.codes]
        record_repair("a held asset could not be traded, so it was frozen", len(frozen.codes))
        refused = np.setdiff1d(wanted.codes[~quoted], frozen.codes, assume_unique=True)
        record_repair("an order for an asset without a quote was not filled", len(refused))
        codes, weights = wanted.where(quoted)
        rows = slice(*market.offsets[t : t + 2])
        if len(barred := market.codes[rows][~market.shortable[rows]]):
            held = np.bincount(self.holdings.codes, self.holdings.weights, len(exchange.names))
            floor = np.where(np.isin(codes, barred), np.minimum(held[codes], 0), -np.inf)
            refusals = (weights < floor - 1e-12).sum()
            record_repair("a short sale of an asset that is not shortable was not filled", refusals)
            weights = np.maximum(weights, floor)
        return Positions(codes, weights).plus(frozen)

    def note_rates(self, t: int) -> None:
        """Bring `rates` up to date t."""
        market = self.exchange.market
        if len(listed := market.codes[slice(*market.offsets[t : t + 2])]):
            rates = self.rates[:, listed] = self.tariff.rates(t)
            if market.benchmark is not None:
                # The index trades at the typical spread, and is too deep for impact.
                self.rates[:2, self.exchange.benchmark] = np.median(rates[:2], axis=1)

    def _settle(self, t: int, positions: Positions, traded: bool) -> Booking:
        """net = (1 − spread − impact)(1 + gross) − 1 − borrow."""
        exchange, (codes, weights) = self.exchange, positions
        payoffs = exchange.payoffs(t, codes)
        recovered, revived = self._recover(t)
        gross = float(floored(exchange.portfolio_return(t, weights, payoffs.returns) + recovered))
        trades = positions.plus(self.holdings, -1) if traded else CASH
        paid = trading_costs(trades.weights, self.rates[:, trades.codes])
        spread, impact = (paid.sum(axis=1) * (1 + gross)).tolist()
        yearly = float(np.maximum(-weights, 0) @ self.rates[3, codes])
        borrow = yearly / exchange.market.frequency.per_year
        net = float(floored(gross - spread - impact - borrow))
        record_repair("a held asset had no next return, so one was assumed", payoffs.assumed.sum())
        record_repair(
            "a position without a row for months was written off", payoffs.written_off.sum()
        )
        if net == -1:
            record_repair("ruin: everything was lost, and nothing is held after")
            self.ruined, self.holdings = True, CASH
        else:
            grown = Positions(codes, drifted(weights, payoffs.returns, gross))
            kept = ~(payoffs.written_off | payoffs.delisted) & (grown.weights != 0)
            self.holdings = grown.where(kept)
            if len(revived.codes):
                self.holdings = self.holdings.plus(revived, 1 / (1 + gross))
            if len(self._written_off.codes) or payoffs.written_off.any():
                owed = self._written_off.plus(positions.where(payoffs.written_off))
                self._written_off = Positions(owed.codes, owed.weights / (1 + gross))
        return Booking(
            positions,
            payoffs.returns,
            traded,
            float(np.abs(trades.weights).sum()),
            gross,
            net,
            spread,
            impact,
            borrow,
            recovered,
            frozen=float(np.abs(weights[exchange.is_frozen(t, codes)]).sum()),
            assumed=float(np.abs(weights[payoffs.assumed]).sum()),
        )

    def _recover(self, t: int) -> tuple[float, Positions]:
        """Undo the write-off of assets that prove alive: the gain over it, and their positions.

        They were never sold, so they come back as holdings.
        """
        exchange, owed = self.exchange, self._written_off
        if not (alive := exchange.has_news(t + 1, owed.codes)).any():
            return 0.0, CASH
        (codes, values), self._written_off = owed.where(alive), owed.where(~alive)
        record_repair("a written-off asset came back, and the difference was booked", len(codes))
        payoffs = exchange.payoffs(t, codes)
        revived = Positions(codes, values * (1 + payoffs.returns)).where(~payoffs.delisted)
        return float(values @ (payoffs.returns - exchange.missing_return)), revived
