"""What can be traded on each date, and what a position then earns. Plugins never see this."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve.arrays import Bools, Floats, Ints
from factorsieve.data.market import BENCHMARK_ASSET, Market
from factorsieve.errors import PluginError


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

    def plus(self, other: "Positions", times: float = 1.0) -> "Positions":
        """These and a multiple of the others, netted."""
        codes = np.concatenate([self.codes, other.codes])
        return Positions.netted(codes, np.concatenate([self.weights, times * other.weights]))

    def where(self, kept: Bools) -> "Positions":
        """Some of the positions."""
        return Positions(self.codes[kept], self.weights[kept])


CASH = Positions(np.empty(0, dtype=np.intp), np.empty(0))


class Payoffs(NamedTuple):
    """What some assets earn over a period."""

    returns: Floats
    assumed: Bools
    """The data does not give the return, and never will."""
    written_off: Bools
    delisted: Bools


class Exchange:
    """A market under the rules for gaps and exits. Its last asset is the benchmark."""

    def __init__(
        self,
        market: Market,
        missing_return: float = 0.0,
        write_off_months: int = 3,
        sell_on_exit: bool = False,
    ) -> None:
        self.market = market
        self.missing_return = missing_return
        self.write_off_months = write_off_months
        self.sell_on_exit = sell_on_exit
        self.names = market.names.insert(len(market.names), BENCHMARK_ASSET)
        self.benchmark = len(market.names)

    def on(self, market: Market) -> "Exchange":
        """The same rules on a sample of the market's dates."""
        rules = self.missing_return, self.write_off_months, self.sell_on_exit
        return self if market is self.market else Exchange(market, *rules)

    @cached_property
    def quoted(self) -> Bools:
        """Dates × names: the asset can be bought and sold."""
        market = self.market
        quoted = np.zeros((len(market.dates), len(self.names)), dtype=bool)
        times = np.repeat(np.arange(len(quoted)), np.diff(market.offsets))
        quoted[times, market.codes[: len(times)]] = True
        quoted[:, self.benchmark] = market.benchmark is not None
        return quoted

    @cached_property
    def present(self) -> Bools:
        """Dates × names: the asset has a row, whether or not it can be traded."""
        present = self.quoted.copy()
        present[:, : self.benchmark] |= self.market.halted
        return present

    @cached_property
    def _first_dates(self) -> Ints:
        return np.where(self.present.any(axis=0), self.present.argmax(axis=0), len(self.present))

    @cached_property
    def _write_off_starts(self) -> Ints:
        """For each date, the first of the `write_off_months` that end on it."""
        dates = self.market.dates
        edges = dates + pd.Timedelta(days=1) - pd.DateOffset(months=self.write_off_months)
        return np.asarray(dates.searchsorted(edges))

    def pays_after(self, t: int) -> bool:
        """Whether the period after date t has any returns yet."""
        return t + 1 < len(self.market.dates) and bool(self.market.earned[t + 1])

    def is_frozen(self, t: int, codes: Ints) -> Bools:
        """Whether a position in each asset has to stay as it is on date t."""
        frozen = ~self.quoted[t, codes]
        return np.asarray(frozen & self.present[t, codes] if self.sell_on_exit else frozen)

    def codes_of(self, t: int, assets: pd.Index, weights: Floats) -> Ints:
        """The codes of a plugin's assets. Any to which a column gives weight must be known."""
        codes = self.names.get_indexer(assets)
        wrong = ((codes < 0) | (self._first_dates[codes] > t)) & weights.any(axis=1)
        if wrong.any():
            raise PluginError(
                f"it gives weight to {assets[wrong][:5].tolist()}, which cannot be held on this "
                "date. Label the weights with assets of panel.listed."
            )
        return np.maximum(codes, 0)

    def payoffs(self, t: int, codes: Ints) -> Payoffs:
        """Total returns after date t. An asset that has no quote earns 0 until it has one again."""
        market, stocks = self.market, codes != self.benchmark
        index = np.nan if market.benchmark is None else market.benchmark[t + 1]
        returns = np.where(stocks, market.payoffs[t + 1].take(codes, mode="clip"), index)
        delisted = stocks & market.delisted[t + 1].take(codes, mode="clip")
        if not (unknown := np.isnan(returns)).any() and self.present[t + 1, codes].all():
            return Payoffs(returns, unknown, unknown, delisted)
        was_quoted, is_quoted = self.quoted[t : t + 2, codes]
        absent, written_off = ~self.present[t + 1, codes], np.zeros(len(codes), dtype=bool)
        if not self.sell_on_exit:
            recent = self.present[self._write_off_starts[t + 1] : t + 1, codes[absent & unknown]]
            written_off[absent & unknown] = ~recent.any(axis=0)
        lost = written_off | unknown & (was_quoted & is_quoted | absent & self.sell_on_exit)
        returns = np.where(lost, self.missing_return, np.nan_to_num(returns))
        return Payoffs(returns, lost | unknown & is_quoted, written_off, delisted)

    def growth(self, code: int, since: int, t: int) -> float:
        """What 1 held in a stock on date `since` is worth on date t, after any write-off."""
        market, span = self.market, slice(since + 1, t + 1)
        growth = np.nanprod(1 + market.payoffs[span, code].clip(-1))
        is_heard_of = self.present[min(self._write_off_starts[t], t) : t + 1, code].any()
        is_lost = not (is_heard_of or market.delisted[span, code].any())
        return float(growth * (1 + self.missing_return * is_lost))

    def has_news(self, t: int, codes: Ints) -> Bools:
        """Whether each stock has a row or a return on date t, and so is known to be alive."""
        return np.asarray(self.present[t, codes] | ~np.isnan(self.market.payoffs[t, codes]))

    def portfolio_return(self, t: int, weights: Floats, returns: Floats) -> Floats:
        """Total return of each column of weights, the rest in cash."""
        risk_free = self.market.risk_free[t + 1]
        return np.asarray(risk_free + (returns - risk_free) @ weights)

    def labelled(self, positions: Positions) -> "pd.Series[float]":
        """Positions as weights by asset name."""
        return pd.Series(positions.weights, self.names[positions.codes], copy=True)


def floored(returns: Floats | float) -> Floats:
    """No loss is worse than ruin, which is −100%."""
    return np.asarray(np.maximum(returns, -1.0))
