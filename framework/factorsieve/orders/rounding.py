"""From target weights to whole lots that the cash can pay for and the mandate allows."""

import numpy as np

from factorsieve.arrays import Bools, Floats
from factorsieve.contracts.limits import Limits
from factorsieve.contracts.trading import trading_costs

_ROUNDING = 1e-12


def rounded(
    limits: Limits, target: Floats, lots: Floats, rates: Floats, least: float, owed: float
) -> Floats:
    """Trades near `target` − `limits.held`, as fractions of wealth.

    Each is a whole number of its asset's `lots` and at least `least` in size, unless it closes a
    position or a limit needs it. `rates` are those of `CostRates`, by asset. The cash
    must also pay what is `owed`.
    """
    held = limits.held
    wanted: Floats = target - held
    # A target that borrows may do so, and any other must also pay for its trades.
    lowest_cash = 1 - target.sum() if target.sum() > 1 + 1e-6 else owed
    closing = (target == 0) & (held != 0)
    free = ~closing & (np.abs(wanted) >= least) | limits.outside(held) & ~closing & (wanted != 0)
    buying = free & (wanted > 0)
    short = lowest_cash - _cash(held, np.where(free | closing, wanted, 0), rates)
    if short > 0 and buying.any():
        wanted = _trimmed(limits, wanted, buying, short)
    lots = np.where(free, lots, 1.0)
    lower, upper = np.minimum(limits.lower, target), np.maximum(limits.upper, target)
    # Rounding does not turn a long position into a short one, nor a purchase into a sale.
    lower, upper = (
        np.where(target > 0, lower.clip(0), lower),
        np.where(target < 0, upper.clip(None, 0), upper),
    )
    fewest = np.maximum(np.ceil((lower - held) / lots - 1e-9), np.where(wanted > 0, 0, -np.inf))
    most = np.minimum(np.floor((upper - held) / lots + 1e-9), np.where(wanted < 0, 0, np.inf))
    counts = np.where(free, np.clip(np.round(wanted / lots), fewest, most), 0)
    totals = _Totals(limits, target, lots * free, rates, lowest_cash)

    def trades() -> Floats:
        return np.where(closing, -held, counts * lots)

    def mend(worth: float) -> bool:
        """One lot, by the move that mends most, and among equals stays nearest the target."""
        if (now := totals.excess(trades(), np.zeros(1), worth)[0]) <= _ROUNDING:
            return False
        moves = np.array([[1.0], [-1.0]]) * lots * free
        allowed: Bools = np.array([counts < most, counts > fewest]) & free
        after = np.array([totals.excess(trades(), each, worth) for each in moves])
        if (mended := np.where(allowed, now - after, 0)).max() <= _ROUNDING:
            return False
        strayed = np.abs(trades() + moves - wanted) - np.abs(trades() - wanted)
        price = np.where(mended > _ROUNDING, (strayed + lots) / mended.clip(_ROUNDING), np.inf)
        side, asset = np.unravel_index(price.argmin(), price.shape)
        counts[asset] += 1 - 2 * side
        return True

    # For some moves a limit comes before the cash, which other assets can then make up.
    for _ in range(np.count_nonzero(free)):
        if not mend(0.5):
            break
    while mend(2.0):
        pass
    return trades()


def _trimmed(limits: Limits, wanted: Floats, buying: Bools, short: float) -> Floats:
    """With the purchases cut by `short` in all, sparing those that an exposure's bound needs."""

    def cut(among: Bools) -> Floats:
        return np.where(among, wanted * max(1 - short / wanted[among].sum(), 0), wanted)

    cuttable = buying
    while True:
        weights, needed = limits.held + cut(cuttable), np.zeros(len(wanted), dtype=bool)
        for each in (each for each in limits.totals if each.name != "net"):
            value = each.values @ weights
            needed |= (value < each.low) & (each.values > 0)
            needed |= (value > each.high) & (each.values < 0)
        if not (cuttable & needed).any():
            return cut(cuttable)
        if wanted[cuttable := cuttable & ~needed].sum() < short:
            return cut(buying)


def _cash(held: Floats, trades: Floats, rates: Floats) -> float:
    return float(1 - (held + trades).sum() - trading_costs(trades, rates).sum())


class _Totals:
    """The cash and the mandate's totals, each with the range in which it must end."""

    def __init__(
        self, limits: Limits, target: Floats, lots: Floats, rates: Floats, lowest_cash: float
    ) -> None:
        self._held, self._rates = limits.held, rates
        self._rows = np.array([each.values / each.scale for each in limits.totals]).reshape(
            -1, len(target)
        )
        ranges = [(each.low / each.scale, each.high / each.scale) for each in limits.totals]
        ranges += [(-np.inf, limits.mandate.gross or np.inf), (-np.inf, limits.turnover)]
        low, high = np.array([*ranges, (-np.inf, 1 - lowest_cash)]).T
        # What the target itself cannot meet is not made worse.
        aimed = self._terms(target - limits.held).sum(axis=1)
        low[:-1], high[:-1] = np.minimum(low, aimed)[:-1], np.maximum(high, aimed)[:-1]
        # Whole lots cannot hit a single value, and costs are paid out of a fixed budget.
        step = np.abs(self._rows * lots).max(axis=1, initial=0)
        count, paid = len(step), aimed[-1] - target.sum()
        narrow = high[:count] - low[:count] < step + paid
        is_net = np.array([each.name == "net" for each in limits.totals], dtype=bool)
        low[:count] -= narrow * (step + paid)
        high[:count] += (narrow & ~is_net) * step
        self._low, self._high = low[:, None], high[:, None]

    def _terms(self, trades: Floats) -> Floats:
        """Totals × assets: what each asset adds to each total."""
        weights = self._held + trades
        spent = weights + trading_costs(trades, self._rates).sum(axis=0)
        return np.vstack([self._rows * weights, np.abs(weights), np.abs(trades), spent])

    def excess(self, trades: Floats, moves: Floats, worth: float) -> Floats:
        """For each asset, how far the totals are out of range if it alone makes its move.

        A shortfall of cash counts `worth` times over.
        """
        before = self._terms(trades)
        values = before.sum(axis=1, keepdims=True) - before + self._terms(trades + moves)
        beyond = np.maximum(self._low - values, values - self._high).clip(0)
        return np.asarray(beyond[:-1].sum(axis=0) + worth * beyond[-1])
