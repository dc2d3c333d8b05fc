"""One date's trading problem, and each asset's answer to a set of prices.

    max  αᵀw − ½|Rᵀw|² − ½Σdᵢwᵢ² − Σ costᵢ(wᵢ − heldᵢ) − Σ borrowᵢ·max(−wᵢ, 0)

Bounds and costs are per asset. The assets meet only in a few totals: the exposures Rᵀw, the
limited rows, the gross exposure, the turnover and the number of names. Given a price on each
total, every asset's best weight has a closed form.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from factorsieve import Bools, Floats, Ints

GROSS, TURNOVER, NAMES = -3, -2, -1
"""The places of the last three totals, and of their prices."""

_BY_ASSET = (
    "alpha",
    "columns",
    "specific",
    "held",
    "buy",
    "sell",
    "impact",
    "borrow",
    "lower",
    "upper",
)


class Response(NamedTuple):
    """What the assets do at some prices."""

    weights: Floats
    """Each asset's best weight, if it is held."""
    sides: Floats
    give: Floats
    """∂weight/∂α, which is 0 at a bound or a kink."""
    gains: Floats | None
    """What holding it gains over holding none. Only where names are limited."""
    shares: Floats | None
    """How much of a place among the names it takes, from 0 to 1."""
    totals: Floats


@dataclass(frozen=True)
class Problem:
    """The terms, with the risk aversion divided out."""

    alpha: Floats
    columns: Floats
    """Assets × (R, and then the limited rows)."""
    specific: Floats
    held: Floats
    buy: Floats
    sell: Floats
    impact: Floats
    """A trade z costs `impact`·|z|^1.5 besides its spread."""
    borrow: Floats
    lower: Floats
    upper: Floats
    low: Floats
    high: Floats
    """The bounds on the rows, the gross exposure, the turnover and the names; ±inf for none."""
    firmness: Floats
    """Where limits conflict, the least firm gives way: its price has the lowest ceiling."""

    @property
    def rank(self) -> int:
        """The columns of R."""
        return int(self.columns.shape[1]) + 3 - len(self.low)

    def among(self, rows: Ints) -> Self:
        """The problem once every other asset is sold, with no limit on names."""
        sold = np.abs(self.held).sum() - np.abs(self.held[rows]).sum()
        high = self.high.copy()
        high[TURNOVER] -= sold
        high[NAMES] = np.inf
        return replace(self, high=high, **{name: getattr(self, name)[rows] for name in _BY_ASSET})

    @cached_property
    def size(self) -> float:
        """Roughly the gross exposure of the answer."""
        if np.isfinite(self.high[GROSS]):
            return float(self.high[GROSS])
        return max(1.0, float(np.abs(self.held).sum()))

    @cached_property
    def common_variance(self) -> float:
        """What R gives the average asset."""
        root = self.columns[:, : self.rank]
        return float(np.einsum("ik,ik", root, root) / len(root))

    @cached_property
    def subsidy(self) -> float:
        """The most paid for gross exposure to reach its floor, which gives way to every limit."""
        risk = self.size * (self.common_variance + self.specific.mean())
        costs = (self.buy + self.sell + self.impact).mean()
        return float(np.abs(self.alpha).max() + risk + costs)

    @cached_property
    def ceilings(self) -> Floats:
        """The highest price of each limit: far above what any limit that can be met needs."""
        return self.firmness * self.subsidy

    @cached_property
    def softness(self) -> float:
        """The range of gains over which an asset goes from no place to a whole one."""
        return float(0.15 * self.specific.mean() * (self.size / self.high[NAMES]) ** 2)

    def respond(self, prices: Floats) -> Response:
        """Each asset's best weight at these prices."""
        held, d = self.held, self.specific
        slope = self.alpha - self.columns @ prices[:GROSS]
        buy, sell = self.buy + prices[TURNOVER], self.sell + prices[TURNOVER]
        sides, lower, upper, fee = self._sides(slope, prices[TURNOVER])
        slope -= prices[GROSS] * sides - fee
        pull = slope - self._held_risk
        excess = pull - np.minimum(np.maximum(pull, -sell), buy)
        if self._has_impact:
            # d·z + 1.5·impact·√z = excess is a quadratic in √z.
            k, size = self._marginal_impact, np.abs(excess)
            radical = np.sqrt(k * k + 4 * d * size) + 1e-300
            root = 2 * size / (k + radical)
            free, give = held + np.copysign(root * root, excess), 2 * root / radical
        else:
            free, give = held + excess / d, (excess != 0) / d
        weights = np.minimum(np.maximum(free, lower), upper)
        give *= weights == free
        trades = weights - held
        traded, totals = np.abs(trades), np.empty(len(prices))
        if np.isinf(self.high[NAMES]):
            totals[:GROSS] = weights @ self.columns
            totals[GROSS:] = weights @ sides, traded.sum(), 0
            return Response(weights, sides, give, None, None, totals)
        gains = weights * (slope - d * weights / 2) - np.maximum(buy * trades, -sell * trades)
        gains += self._exit_cost + prices[TURNOVER] * self._held_size
        if self._has_impact:
            gains -= self.impact * traded * np.sqrt(traded)
        shares = np.minimum(np.maximum((gains - prices[NAMES]) / self.softness, 0), 1)
        expected = shares * weights
        totals[:GROSS] = expected @ self.columns
        turnover = shares @ (traded - self._held_size) + self._held_size.sum()
        totals[GROSS:] = expected @ sides, turnover, shares.sum()
        return Response(weights, sides, give, gains, shares, totals)

    def sensitivities(self, response: Response) -> Floats:
        """J, for which JᵀJ is minus the derivative of the totals in the prices."""
        weights, sides, give, _, shares, _ = response
        give = give if shares is None else give * shares
        free = np.flatnonzero(give)
        edge = free[:0] if shares is None else np.flatnonzero((shares > 0) & (shares < 1))
        rows = np.zeros((len(free) + len(edge), self.columns.shape[1] + 3))
        moving = rows[: len(free)]
        moving[:, :GROSS] = self.columns[free]
        moving[:, GROSS] = sides[free]
        moving[:, TURNOVER] = np.sign(weights[free] - self.held[free])
        moving *= np.sqrt(give[free])[:, None]
        if len(edge):
            rows[len(free) :] = self.entries(weights, edge) / np.sqrt(self.softness)
        return rows

    def entries(self, weights: Floats, assets: Ints) -> Floats:
        """What each of these assets adds to the totals by being held."""
        w, held = weights[assets], self.held[assets]
        last = np.abs(w), np.abs(w - held) - np.abs(held), np.ones(len(w))
        return np.column_stack([w[:, None] * self.columns[assets], *last])

    def value(self, weights: Floats) -> float:
        """The objective."""
        exposures = weights @ self.columns[:, : self.rank]
        risk = exposures @ exposures + self.specific @ np.square(weights)
        paid = self._cost(weights - self.held).sum() + self.borrow @ np.maximum(-weights, 0)
        return float(self.alpha @ weights - risk / 2 - paid)

    def breaches(self, weights: Floats) -> Floats:
        """By how much each limit is exceeded."""
        last = np.abs(weights).sum(), np.abs(weights - self.held).sum(), np.count_nonzero(weights)
        totals = np.append(weights @ self.columns[:, self.rank :], last)
        short = self.low - totals
        short[GROSS] = 0
        return np.asarray(np.maximum(np.maximum(totals - self.high, short), 0))

    def _sides(self, slope: Floats, levy: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Whether each asset is better long or short; that side's bounds, and its fee."""
        if self._one_sided is not None:
            return self._one_sided
        short = slope + self._slope_at_zero + levy * self._held_sign < 0
        return self._side((short | (self.upper <= 0)) & (self.lower < 0))

    def _side(self, short: Bools) -> tuple[Floats, Floats, Floats, Floats]:
        lower = np.where(short, self.lower, np.maximum(self.lower, 0))
        upper = np.where(short, np.minimum(self.upper, 0), self.upper)
        return 1.0 - 2 * short, lower, upper, self.borrow * short

    def _cost(self, trades: Floats) -> Floats:
        spread = np.maximum(self.buy * trades, -self.sell * trades)
        return np.asarray(spread + self.impact * np.abs(trades) ** 1.5)

    @cached_property
    def _one_sided(self) -> tuple[Floats, Floats, Floats, Floats] | None:
        short = self.lower < 0
        return None if (short & (self.upper > 0)).any() else self._side(short)

    @cached_property
    def _slope_at_zero(self) -> Floats:
        """Midway between the costs' slopes on either side of a weight of 0."""
        spread = np.where(self.held > 0, self.sell, -self.buy)
        spread = np.where(self.held == 0, (self.sell - self.buy) / 2, spread)
        impact = self._held_sign * self._marginal_impact * np.sqrt(self._held_size)
        return np.asarray(spread + impact + self.borrow / 2)

    @cached_property
    def _exit_cost(self) -> Floats:
        return np.where((self.lower > 0) | (self.upper < 0), np.inf, self._cost(-self.held))

    @cached_property
    def _has_impact(self) -> bool:
        return bool(self.impact.any())

    @cached_property
    def _marginal_impact(self) -> Floats:
        return 1.5 * self.impact

    @cached_property
    def _held_risk(self) -> Floats:
        return self.specific * self.held

    @cached_property
    def _held_size(self) -> Floats:
        return np.abs(self.held)

    @cached_property
    def _held_sign(self) -> Floats:
        return np.sign(self.held)
