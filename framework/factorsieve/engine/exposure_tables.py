"""The holdings by sector, beta and characteristic, worked out once the accounts are closed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, Ints
from factorsieve.data.market import Market
from factorsieve.data.panel import Panel
from factorsieve.data.universe import Universe
from factorsieve.engine.account import Booking
from factorsieve.results.attribution import UNCLASSIFIED, sector_column
from factorsieve.results.long_tables import stacked

Books = Mapping[str, Sequence[Booking]]
_BETA_PERIODS, _LEAST_BETA_PERIODS = 36, 6


def exposure_rows(
    panel: Panel, universe: Universe | None, books: Books, times: range
) -> dict[str, dict[str, pd.DataFrame]]:
    """Each run's rows of `Result.exposures`, and those of `Result.attributions` by sector."""
    sectors, rows = dict(_by_sector(panel._market, books, times)), {}
    for name, traits in _by_characteristic(panel, universe, books, times):
        rows[name] = {"exposures": traits}
        if (own := sectors.get(name)) is not None:
            rows[name] = {
                "exposures": pd.concat([own[traits.columns], traits]),
                "attributions": own.assign(date=own["end"]).dropna()[
                    ["date", "by", "part", "return"]
                ],
            }
    return rows


def _by_sector(market: Market, books: Books, times: range) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each strategy, each sector's `exposure` after a `date` and its excess `return` by `end`.

    An asset is in the sector that it had when it was last listed.
    """
    texts = [name for name, values in market.attributes.items() if values.dtype == object]
    if (column := sector_column(texts)) is None:
        return
    names, sectors = _sectors(market, column, times)
    ends = np.minimum(np.array(times) + 1, len(market.dates) - 1)
    for name, bookings in books.items():
        held = [each.positions for each in bookings]
        rows = np.repeat(np.arange(len(times)), [len(each.codes) for each in held])
        cells = rows * len(names) + sectors[rows, np.concatenate([each.codes for each in held])]
        weights = np.concatenate([each.weights for each in held])
        excess = np.concatenate([b.asset_returns for b in bookings]) - market.risk_free[ends][rows]
        size = len(times) * len(names)
        table = {
            "date": market.dates[times].repeat(len(names)),
            "end": market.dates[ends].repeat(len(names)),
            "part": names[np.arange(size) % len(names)],
            "exposure": np.bincount(cells, weights, size),
            "return": np.bincount(cells, weights * excess, size),
        }
        was_held = np.bincount(cells, minlength=size) > 0
        yield name, pd.DataFrame(table)[was_held].assign(by="sector")


def _by_characteristic(
    panel: Panel, universe: Universe | None, books: Books, times: range
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The beta of the holdings, and Σ weight × rank, after the last date of each month."""
    market = panel._market
    months = market.dates[times].to_numpy("datetime64[M]")
    sample = [times[i] for i in np.flatnonzero(np.append(months[1:] != months[:-1], True))]
    index, values = _index(market), []
    for t in sample:
        traits = np.zeros((len(market.names) + 1, 1 + len(market.characteristic_names)), np.float32)
        traits[:, 0] = np.append(_betas(market, index, t), 1)
        if len(market.characteristic_names) and market.offsets[t] < market.offsets[t + 1]:
            past = panel._cut(t, None, universe)
            traits[market.codes[past._rows(t)], 1:] = past.section.ranked[:, :-1]
        held = (bookings[t - times.start].positions for bookings in books.values())
        values.append([weights @ traits[codes] for codes, weights in held])
    parts = pd.Index(["beta", *market.characteristic_names], dtype=str)
    rows = stacked(pd.DataFrame(0.0, market.dates[sample], parts), "date", "part", "exposure")
    rows["by"] = np.where(np.arange(len(rows)) < len(sample), "beta", "characteristic")
    for name, own in zip(books, np.transpose(values, (1, 2, 0)), strict=True):
        yield name, rows.assign(exposure=own.ravel()).dropna()


def _sectors(market: Market, column: str, times: range) -> tuple[pd.Index, Ints]:
    """The sectors' names, and for `times` × assets the place of each one's sector among them."""
    offsets = market.offsets[times.start : times.stop + 1]
    rows = slice(offsets[0], offsets[-1])
    labels, names = pd.factorize(market.attributes[column][rows], sort=True)
    places = np.full((len(times), len(market.names) + 1), np.nan, np.float32)
    dates = np.repeat(np.arange(len(times)), np.diff(offsets))
    places[dates, market.codes[rows]] = np.where(labels < 0, len(names), labels)
    filled = pd.DataFrame(places).ffill().fillna(len(names)).to_numpy(np.int32)
    return pd.Index([*names, UNCLASSIFIED], dtype=str), filled


def _index(market: Market) -> Floats:
    """The benchmark's returns or, without one, the mean of all assets'."""
    if market.benchmark is not None:
        return market.benchmark
    return pd.DataFrame(market.returns, copy=False).mean(axis=1).to_numpy()


def _betas(market: Market, index: Floats, t: int) -> Floats:
    """Each asset's slope on the index over 36 periods, or a year if that is more.

    It is 1 for an asset with too few returns, and NaN for all if the index has too few.
    """
    span = np.arange(max(0, t + 1 - max(_BETA_PERIODS, market.frequency.per_year)), t + 1)
    span = span[~np.isnan(index[span])]
    if len(span) < _LEAST_BETA_PERIODS:
        return np.full(len(market.names), np.nan)
    x, y = index[span], market.returns[span]
    known = ~np.isnan(y)
    count, sum_x, sum_xx = np.array([x**0, x, x**2]) @ known
    sum_y, sum_xy = np.array([x**0, x]) @ np.where(known, y, 0)
    spread = count * sum_xx - sum_x**2
    enough = (count >= _LEAST_BETA_PERIODS) & (spread > 1e-16)
    return np.where(enough, (count * sum_xy - sum_x * sum_y) / np.maximum(spread, 1e-16), 1.0)
