"""The tables that a result holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.errors import InputError, suggest


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    """Total returns, dated by the end of their period, and weights, dated by their decision."""

    returns: pd.DataFrame
    """Net of costs, a column per strategy and ensemble."""
    gross_returns: pd.DataFrame
    turnover: pd.DataFrame
    """The trading that opened each period, as a fraction of wealth."""
    kappa: pd.DataFrame
    """κ* by decision date, a column per strategy that has factors."""
    positions: pd.DataFrame
    """Positions after each trade: `date`, `strategy`, `asset`, `weight`, and the `return` up to
    the next trade."""
    drift: pd.DataFrame
    """Likewise for every date and one period's `return`, of strategies that trade less often."""
    last_holdings: pd.DataFrame
    """What each `strategy` held of each `asset` just before its last trade, as a `weight`."""
    orders: pd.DataFrame
    """With a user's holdings: by `strategy` and `asset`, the `current` weight and the trader's
    `target` from there, on the last `date`."""
    calendar: pd.DataFrame
    """Each `date` on which a `strategy` `decided` or `traded`."""
    ledger: pd.DataFrame
    """By `date` and `strategy`: what `spread`, `impact` and `borrow` took off the gross return,
    the part of it that was `recovered` from a write-off, and the shares of wealth that were
    `frozen` and that earned an `assumed` return."""
    quotes: pd.DataFrame
    """The data that the accounts used: by `date` and `asset`, whether it was `tradable`,
    `shortable`, `halted` or `delisted`, and the `return` up to that date."""
    expected_returns: pd.DataFrame
    """By `date` of a trade, `strategy` and `asset`: the excess return that the trader `expected`
    up to the next trade, and its `outcome`."""
    forecast_risk: pd.DataFrame
    """By `date` of a trade and `strategy`: the yearly `volatility` and `tracking_error` that the
    trader forecast for the holdings."""
    benchmark_returns: pd.DataFrame
    """By `date`, the `return` of each `strategy`'s own benchmark, where its mandate has one."""
    records: pd.DataFrame
    """What each κ's target earned: `date`, `strategy`, `kappa`, excess `return` before costs."""
    trusts: pd.DataFrame
    """How far each allocator believed its forecaster: `date`, `strategy`, `part`, `trust`."""
    attributions: pd.DataFrame
    """By `date` and `strategy`: the excess `return` that came from each `part`, `by` factor or by
    sector. See `attribution`."""
    exposures: pd.DataFrame
    """By `date` and `strategy`: the `exposure` to each `part`, `by` sector, beta or
    characteristic. See `exposure`."""
    shares: pd.DataFrame
    """The ensembles' mixes: `date`, `strategy`, `member`, `weight`."""
    market: pd.DataFrame
    """`risk_free` and, if the data had one, `benchmark`."""
    observed: pd.DataFrame
    """The observed factors that came with the data."""
    forecasts: pd.DataFrame
    """By `date`, `strategy`, `factor` and `level`: the `quantile`, the `historical` one, the
    `center`, the history's `mean`, the `outcome`, and whether the quantile is `predictive`."""
    factors: pd.DataFrame
    """The factors on the last date, for the first `strategy` of each fit. A `part` (`portfolios`,
    `loadings` or `tilts`) has a `value` by `factor` and `name`, an asset or a characteristic."""
    assets: pd.DataFrame
    """The text attributes, such as a sector, of each asset listed on the last decision date."""
    control_returns: pd.DataFrame
    """With `controls`: by `date`, `strategy` and `control`, the net `return` and the `turnover`."""
    squares: pd.DataFrame
    """With `explain`: by `date`, for the first `strategy` of each fit, the number of `assets` and
    the sums of their squared `returns`, `total_error` and `predictive_error`."""
    importances: pd.DataFrame
    """With `explain`: the `importance` by `characteristic`, for the first `strategy` of a fit."""
    repairs: pd.DataFrame
    """Every repair and fallback: `date`, `strategy`, `source`, `message`, `times`."""
    settings: dict[str, Any]
    data: dict[str, Any]
    versions: dict[str, str]

    @property
    def periods_per_year(self) -> int:
        """What annualises this result."""
        return int(self.data["periods_per_year"])

    @property
    def decisions(self) -> pd.DatetimeIndex:
        """The dates on which any strategy decided."""
        dates = self.calendar["date"][self.calendar["decided"]]
        return pd.DatetimeIndex(np.unique(dates), name="date")

    def decisions_per_year(self, name: str) -> float:
        """What annualises a strategy's record, which runs from decision to decision."""
        events = self._rows("calendar", name)
        gaps = np.diff(self.returns.index.searchsorted(events["date"][events["decided"]], "right"))
        return float(self.periods_per_year / (gaps.mean() if gaps.any() else 1))

    def benchmark_of(self, name: str) -> "pd.Series[float] | None":
        """The returns that a strategy is judged against: its mandate's benchmark, or the data's."""
        own = self.benchmark_returns[self.benchmark_returns["strategy"] == name]
        if own.empty:
            return self.market.get("benchmark")
        return pd.Series(own["return"].to_numpy(float), pd.DatetimeIndex(own["date"]))

    def holdings(self, *names: str) -> pd.DataFrame:
        """As `positions`, but for every date: each `weight` with the next period's `return`.

        They are those of the strategies named, or of all.
        """
        if names:
            drifts = {name: self._rows("drift", name) for name in names}
            return pd.concat(
                own if len(own) else self._rows("positions", name) for name, own in drifts.items()
            )
        if self.drift.empty:
            return self.positions
        daily = self.positions[~self.positions["strategy"].isin(self.drift["strategy"].unique())]
        return pd.concat([daily, self.drift], ignore_index=True)

    def _known(self, name: str) -> str:
        if name not in self.returns:
            raise InputError(f"The result has no {name!r}. {suggest(name, self.returns.columns)}")
        return name

    def _rows(self, field: str, name: str) -> pd.DataFrame:
        table: pd.DataFrame = getattr(self, field)
        rows = np.flatnonzero(table["strategy"] == self._known(name))
        # A strategy's rows mostly lie together, and a slice saves copying them.
        together = len(rows) and rows[-1] - rows[0] < len(rows)
        return table.iloc[slice(rows[0], rows[-1] + 1) if together else rows]
