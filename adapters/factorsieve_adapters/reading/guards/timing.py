"""Refuses data that would show a strategy its future."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from factorsieve import Bools, Floats, InputError, record_repair
from factorsieve.data import Frequency, Market, scaled_ranks
from factorsieve_adapters.reading.guards.foresight import columns_around, foresight, spread
from factorsieve_adapters.reading.options import Layout
from factorsieve_adapters.reading.parsing.names import plain, says_next_return, years_spanned

_DATES, _ASSETS = 48, 150  # the sample in which columns are compared with the next return
_HORIZON = r"\d+[DWM]"
_WAIVER = "If the timing is right as it is, set trust = ['timing']."


def check_kind(value: str, layout: Layout) -> None:
    """Refuse a column whose name says that it is the next return, when `kind` does not."""
    if layout.kind == "returns" and says_next_return(value):
        raise InputError(
            f"By its name {value!r} is the next period's return, but kind = 'returns' makes it "
            f"the row's own. Set kind = 'forward_returns'. {_WAIVER}"
        )


def check_horizon(value: str, frequency: Frequency) -> None:
    """Refuse returns that span several periods each: they overlap, and so foretell each other."""
    if (years := years_spanned(value)) and years * frequency.per_year > 1.6:
        raise InputError(
            f"By its name {value!r} is the return over more than one {frequency.name} period. Use "
            f"that of one period, and set 'rebalance_every' to hold for longer. {_WAIVER}"
        )


def without_look_ahead(market: Market, layout: Layout, lagged: Collection[str]) -> Market:
    """Refuse a column that holds later returns; drop it if it is an attribute only by default."""
    numeric = [name for name, column in market.attributes.items() if column.dtype.kind == "f"]
    names = [*market.characteristic_names, *numeric]
    if not names or not (sample := _sample(market, numeric)):
        return market
    levels, growths = _match_last(sample).reshape(2, -1)
    if (growths := growths & ~levels).any():
        raise InputError(
            f"The change in {names[int(growths.argmax())]!r} up to a row's date is the return that "
            "is said to come next, so the returns are probably the row's own. Check 'kind' and "
            f"'lagged', or list the column in 'ignore'. {_WAIVER}"
        )
    # Tools that score a signal name its forward returns by their horizons alone: 1D, 5D, 10D.
    by_horizon = layout.kind == "forward_returns" and re.fullmatch(_HORIZON, layout.value or "")
    leaks = {
        name: f"has a rank correlation of {size:.2f} with a later return, beyond any honest signal"
        for name, size in foresight(market, numeric).items()
    }
    for name, matches in zip(names, levels, strict=True):
        by_name = says_next_return(name) or (by_horizon and re.fullmatch(_HORIZON, name))
        if matches or (by_name and name not in lagged):
            leaks[name] = "is the next return, or holds it"
    asked_for = [n for n in leaks if n in market.characteristic_names or layout.attributes]
    if asked_for:
        raise InputError(
            f"The column {asked_for[0]!r} {leaks[asked_for[0]]}, and so is not known on its row's "
            f"date. Leave it out with ignore = {asked_for}, give it a 'lag', or check 'kind' and "
            f"the dates. {_WAIVER}"
        )
    for name, why in leaks.items():
        record_repair(f"the column {name!r} {why}, and was left out")
    kept = {name: column for name, column in market.attributes.items() if name not in leaks}
    return replace(market, attributes=kept)


def _sample(market: Market, attributes: list[str]) -> list[Floats]:
    """For some dates, assets × (the columns, their latest growth, the next return)."""

    dates, sample = np.flatnonzero(market.earned[1:] & (np.diff(market.offsets)[:-1] > 0)), []
    for t in spread(dates, _DATES):
        rows = spread(market.listings(t), _ASSETS)
        rows = rows[~np.isnan(market.returns[t + 1, market.codes[rows]])]
        (now, before), codes = columns_around(market, attributes, t, rows), market.codes[rows]
        with np.errstate(all="ignore"):
            growth = np.abs(now / before) - 1
        sample.append(np.column_stack([now, growth, market.returns[t + 1, codes]]))
    return sample


def _match_last(raw: list[Floats]) -> Bools:
    """For each column but the last, whether it equals that or ranks the assets as that does."""
    ranked = [np.where(np.isfinite(values), scaled_ranks(values), np.nan) for values in raw]
    values, ranks = np.concatenate(raw), np.concatenate(ranked)
    known = np.isfinite(values[:, :-1]).sum(axis=0)
    equal = np.isclose(values[:, :-1], values[:, -1:], rtol=1e-4, atol=1e-6).sum(axis=0)
    is_copy = (equal >= np.maximum(0.9 * known, 4)) & (len(np.unique(values[:, -1])) >= 4)
    is_scaled = (known >= 12) & (np.abs(_correlations(values)) > 0.995)
    is_alike = ((np.abs(ranks[:, :-1]) > 0).sum(axis=0) >= 50) & (
        np.abs(_correlations(ranks)) > 0.9
    )
    return np.asarray(is_copy | is_scaled | is_alike)


def _correlations(values: Floats) -> Floats:
    """Of each column but the last with the last, over the rows that have both; 0 if undefined."""
    known = np.isfinite(values[:, :-1]) & np.isfinite(values[:, -1:])
    x, y = np.where(known, values[:, :-1], 0), np.where(known, values[:, -1:], 0)
    x, y = (known * (z - z.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) for z in (x, y))
    spread = np.sqrt((x**2).sum(axis=0) * (y**2).sum(axis=0))
    return np.asarray((x * y).sum(axis=0) / np.where(spread > 1e-18, spread, np.inf))


def average_return(market: Market) -> Floats:
    """The equal-weighted return of each date, summed in an order that later assets cannot alter."""
    t, n = np.nonzero(~np.isnan(market.returns))
    counts = np.bincount(t, minlength=len(market.dates))
    totals = np.bincount(t, market.returns[t, n], minlength=len(counts))
    return np.asarray(totals / np.where(counts, counts, np.nan))


def check_alignment(market: Market) -> None:
    """Refuse returns that move with the market of the period before or after, and not their own."""
    indices = {} if market.benchmark is None else {"the benchmark": market.benchmark}
    for name, column in zip(market.observed_names, market.observed.T, strict=True):
        if plain(name) in ("mkt-rf", "mktrf", "mkt"):
            indices[f"the factor {name!r}"] = column
    if not indices:
        return
    average = average_return(market)
    for name, index in indices.items():
        values = np.column_stack([index[:-2], index[1:-1], index[2:], average[1:-1]])
        if np.isfinite(values).all(axis=1).sum() < 24:
            continue
        before, same, after = _correlations(values)
        if (best := max(before, after)) > 0.7 and best > abs(same) + 0.4:
            side, kind = ("next", "forward_returns") if after > before else ("last", "returns")
            raise InputError(
                f"The assets move with the {side} period's return of {name} (correlation "
                f"{best:.2f}) and not with the same period's ({same:.2f}), so one of them is "
                f"dated a period off. Perhaps kind = {kind!r}. {_WAIVER}"
            )
