"""Finds the columns that tell more about coming returns than any honest signal could."""

from collections.abc import Sequence

import numpy as np

from factorsieve import Floats, Ints
from factorsieve.data import FREQUENCIES, Market, scaled_ranks

MOST_HONEST = 0.2
"""The most rank correlation with a later return that is believed. A strong signal has 0.1."""
_MOST_HONEST_SLOWLY = 0.5  # 0.1 a day adds up to nearly this over a month, if the signal lasts
_HORIZON, _ASSETS, _CELLS, _LEAST_DATES = 60, 150, 15_000, 12
_COPY, _LEAST_ASSETS = 0.98, 15


def foresight(market: Market, attributes: Sequence[str]) -> dict[str, float]:
    """The characteristics and `attributes` that know the future, with their rank correlations.

    Each column, and its latest change, is compared with each of the next returns. The change is
    what gives away a sum over many coming periods, in which any one of them is a small part.
    Daily and weekly data is also tried by months, from their first dates and from their last.
    """
    names = [*market.characteristic_names, *attributes]
    found = _beyond(market, attributes, MOST_HONEST)
    if market.frequency.per_year > 12:
        monthly = FREQUENCIES["monthly"]
        lasts = np.flatnonzero(np.diff(monthly.number(market.dates)))
        for times in (lasts, lasts + 1) if len(lasts) > _LEAST_DATES else ():
            slowly = _beyond(market.sampled(times, monthly), attributes, _MOST_HONEST_SLOWLY)
            found = np.maximum(found, slowly)
    return {name: float(size) for name, size in zip(names, found, strict=True) if size}


def _beyond(market: Market, attributes: Sequence[str], bound: float) -> Floats:
    """Each column's largest correlation that passes `bound` by three standard errors, or 0."""
    count = len(market.characteristic_names) + len(attributes)
    sizes = np.diff(market.offsets)[:-1]
    dates = np.flatnonzero(market.earned[1:] & (sizes > 1))
    if len(dates) < _LEAST_DATES:
        return np.zeros(count)
    wanted = min(400, _CELLS // min(_ASSETS, int(np.median(sizes[dates]))))
    sums = np.zeros((9, 2 * count, min(_HORIZON, len(market.dates))))
    for t in spread(dates, wanted):
        rows = spread(market.listings(t), _ASSETS)
        now, before = columns_around(market, attributes, t, rows)
        x = np.column_stack([now, now - before])
        y = market.returns[t + 1 : t + 1 + _HORIZON, market.codes[rows]].T
        (has_x, x), (has_y, y) = ((np.isfinite(v).astype(float), scaled_ranks(v)) for v in (x, y))
        a, w = x.T @ y, np.sqrt(((x * x).T @ has_y) * (has_x.T @ (y * y)))
        n = (w > 0) * (has_x.T @ has_y - 1)
        copies = (n >= _LEAST_ASSETS) & (np.abs(a) > _COPY * w)
        terms = a, w, a * a, a * w, w * w, w > 0, n, copies & (a > 0), copies & (a < 0)
        sums[..., : y.shape[1]] += terms
    a, w, aa, aw, ww, periods, cells, same, opposite = sums
    w = np.where((periods >= _LEAST_DATES) & (cells >= 100), w, np.inf)
    rho = a / w
    # Returns share factors, so the spread from date to date can be well above that of pure noise.
    between = np.sqrt(np.maximum(aa - 2 * rho * aw + rho**2 * ww, 0)) / w
    error = np.maximum(between, (1 - rho**2) / np.sqrt(np.maximum(cells, 1)))
    clear = np.where(np.abs(rho) - 3 * error > bound, np.abs(rho), 0)
    # A copy in a part of the history is lost in the mean. A loading would match in both directions.
    clear[(np.maximum(same, opposite) >= 6) & (np.minimum(same, opposite) == 0)] = 1
    return np.asarray(clear.max(axis=1).reshape(2, count).max(axis=0))


def columns_around(
    market: Market, attributes: Sequence[str], t: int, rows: Ints
) -> tuple[Floats, Floats]:
    """The columns of some listings of date t, and those of the same assets a period before."""

    def columns(rows: Ints) -> Floats:
        extra = [market.attributes[name][rows] for name in attributes]
        values = np.column_stack([market.characteristics[rows], *extra]).astype(np.float64)
        return np.where(np.isinf(values), np.nan, values)

    now = columns(rows)
    before = np.full(now.shape, np.nan)
    if t:
        earlier = market.listings(t - 1)
        _, here, there = np.intersect1d(
            market.codes[rows], market.codes[earlier], assume_unique=True, return_indices=True
        )
        before[here] = columns(earlier[there])
    return now, before


def spread(items: Ints, count: int) -> Ints:
    """About `count` of the items, evenly spaced."""
    return items[:: 1 + len(items) // count]
