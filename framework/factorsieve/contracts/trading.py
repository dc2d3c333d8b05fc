"""The two kinds of plugin between a target and the account: cost models and traders."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.component import Component
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.limits import Limits, aligned
from factorsieve.contracts.mandate import Mandate
from factorsieve.contracts.outlook import Notes, Outlook
from factorsieve.data.panel import Panel

Rate: TypeAlias = "float | pd.Series[float]"


class CostRates(NamedTuple):
    """What trading costs on one date. Each rate is a decimal, or a Series of them by asset.

    A trade of z, as a fraction of wealth, costs buy·z⁺ + sell·z⁻ + impact·|z|^1.5 of wealth.
    """

    buy: Rate
    """The share of the amount bought."""
    sell: Rate
    """The share of the amount sold."""
    impact: Rate = 0.0
    """The coefficient of market impact, under the square-root law."""
    borrow: Rate = 0.0
    """The share of a short position that it costs a year."""


def trading_costs(trades: Floats, rates: Floats) -> Floats:
    """The spread and the impact of each trade, 2 × trades, from the `CostRates` as 4 × trades."""
    sizes, (buy, sell, slope, _) = np.abs(trades), rates
    return np.array([sizes * np.where(trades > 0, buy, sell), sizes**1.5 * slope])


class CostModel(Component):
    """Prices trades. The account charges its rates, and the trader weighs the same ones."""

    kind: ClassVar[str] = "cost_model"

    @abstractmethod
    def rates(self, panel: Panel, capital: float | None) -> CostRates:
        """The rates of every asset in `panel.listed`, for a fund of `capital` if one is stated."""


@dataclass(frozen=True)
class Inputs:
    """The arguments from which `allocate` built a target. `*inputs` unpacks them."""

    panel: Panel
    factors: Factors
    forecast: Forecast
    chosen: pd.Index

    def __iter__(self) -> Iterator[Any]:
        return iter((self.panel, self.factors, self.forecast, self.chosen))


class Member(NamedTuple):
    """One member of an ensemble, once it has traded."""

    share: float
    weights: "pd.Series[float]"
    outlook: Outlook | None
    """Its allocator's, if all the members have one and differ in nothing but their forecasts."""


@dataclass(frozen=True)
class TradingInputs(Inputs):
    """What was known when the target was decided, and the terms on the date of the trades."""

    tradable: pd.Index
    """The assets that can be bought and sold."""
    shortable: pd.Index
    """Those of them in which a short position can be opened or enlarged."""
    frozen: "pd.Series[float]"
    """The positions that cannot be traded. They stay, and count towards every limit."""
    costs: CostRates
    """The rates that the account will charge, each as a Series by `tradable` asset."""
    limits: Limits
    """The mandate on this date. Its first assets are those of `tradable`."""
    notes: Notes
    """For the trader to write in."""
    outlook: Callable[[], Outlook | None]
    """The allocator's expected returns and risk model, worked out when first asked for."""
    members: tuple[Member, ...] = ()
    """If the target is an ensemble's."""
    has_mandate: bool = False
    """Whether the user gave a mandate, besides any limits of the allocator's own."""

    @staticmethod
    def of(
        inputs: Inputs,
        holdings: "pd.Series[float]",
        mandate: Mandate | None = None,
        outlook: Outlook | None = None,
        cost_bps: float = 10.0,
    ) -> "TradingInputs":
        """For calling a trader by hand: every listed asset can be traded, at a flat cost."""
        assets, rate = inputs.panel.listed, cost_bps / 1e4
        return TradingInputs(
            **vars(inputs),
            tradable=assets,
            shortable=assets,
            frozen=holdings[:0],
            costs=CostRates(*(pd.Series(each, assets) for each in (rate, rate, 0.0, 0.0))),
            limits=Limits.of(mandate or Mandate(), inputs.panel, assets, aligned(holdings, assets)),
            notes=Notes(),
            outlook=lambda: outlook,
        )


class Trader(Component):
    """Moves from the holdings towards a target."""

    kind: ClassVar[str] = "trader"

    @abstractmethod
    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        """The weights to hold in the tradable assets, given the drifted `holdings` of them.

        `target` has been scaled to the budget that frozen positions leave. With those, the
        answer must meet `inputs.limits`.
        """
