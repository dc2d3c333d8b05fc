"""Mixes that learn as they go, and carry what they have learned from one decision to the next."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat

from factorsieve import Floats, StatefulCombiner
from factorsieve_plugins.years import a_year


class Leader(StatefulCombiner):
    """Everything in the member with the highest Sharpe ratio so far.

    It keeps its member until another is ahead by `margin`, since each switch pays for its trades.
    """

    lookback: int | None = Field(default=None, ge=2)
    """The latest periods that count. By default, all."""
    margin: NonNegativeFloat = 0.5
    """The lead that a challenger needs, in standard errors of the difference."""
    warm_up: int | None = Field(default=None, ge=2)
    """Weights are equal until there are this many periods.
    By default they are those of a year, and at least 12."""

    def update(
        self, returns: pd.DataFrame, previous: Hashable
    ) -> "tuple[pd.Series[float], Hashable]":
        members = returns.columns
        if len(returns) < (self.warm_up or a_year(returns)):
            return pd.Series(1 / len(members), members), None
        scaled = standardised(returns.to_numpy()[-(self.lookback or len(returns)) :])
        best = int(scaled.mean(axis=0).argmax())
        if previous in members:
            held = int(members.get_indexer(pd.Index([previous]))[0])
            lead = scaled[:, best] - scaled[:, held]
            if lead.mean() <= self.margin * lead.std(ddof=1) / np.sqrt(len(lead)):
                best = held
        return pd.Series(np.eye(1, len(members), best)[0], members), members[best]


class _Tally(NamedTuple):
    """Discounted sums over the periods seen so far."""

    periods: int
    gains: "pd.Series[float]"
    dispersion: float
    """Of the squared differences between the members' returns and their mean."""


class ExponentialWeights(StatefulCombiner):
    """Weights in proportion to exp(η × a member's summed returns): the Hedge algorithm.

    η = `rate` × √(log members / V), where V sums the variance across members of each period's
    returns. So it needs no scale, and in the long run it earns what the best member earns. It
    rewards return whatever the risk, and so suits members of like volatility.
    """

    rate: PositiveFloat = 1.0
    """Near 0 the weights stay equal, and a large one follows the leader."""
    half_life: PositiveFloat | None = None
    """The periods after which a return counts half. By default nothing is forgotten."""

    def update(
        self, returns: pd.DataFrame, previous: _Tally | None
    ) -> "tuple[pd.Series[float], _Tally]":
        members = returns.columns
        if previous is None or not previous.gains.index.equals(members):
            previous = _Tally(0, pd.Series(0.0, members), 0.0)
        decay = 0.5 ** (1 / self.half_life) if self.half_life else 1.0
        gains, dispersion = previous.gains.to_numpy(), previous.dispersion
        for row in returns.to_numpy()[previous.periods :]:
            gains, dispersion = decay * gains + row, decay**2 * dispersion + row.var()
        eta = self.rate * np.sqrt(np.log(len(members)) / dispersion) if dispersion > 1e-24 else 0
        weights = np.exp(eta * (gains - gains.max()))
        tally = _Tally(len(returns), pd.Series(gains, members), dispersion)
        return pd.Series(weights / weights.sum(), members), tally


def standardised(returns: Floats) -> Floats:
    """Each column over its standard deviation, so that its mean is its Sharpe ratio; 0 if flat."""
    spread = returns.std(axis=0, ddof=1)
    return np.asarray(returns / np.where(spread > 1e-12, spread, np.inf))
