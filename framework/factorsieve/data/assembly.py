"""Builds a panel from typed columns, moving every value to the date on which it became known."""

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np
import pandas as pd

from factorsieve.arrays import Bools, Floats, Ints
from factorsieve.data.alignment import calendar_of, rates_on, returns_on, values_on
from factorsieve.data.characteristics import Columns, Publication, Repeated, lags_of
from factorsieve.data.cross_section import CONSTANT
from factorsieve.data.market import BENCHMARK_ASSET, Market
from factorsieve.data.panel import Panel
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import Repair, collected_repairs

Kind = Literal["returns", "forward_returns", "prices"]
"""What a table's values are."""


def assemble_panel(
    dates: pd.DatetimeIndex,
    assets: "pd.Categorical",
    values: Floats,
    *,
    kind: Kind,
    characteristics: Columns | None = None,
    repeated: Mapping[str, Repeated] | None = None,
    attributes: Columns | None = None,
    tradable: Bools | None = None,
    shortable: Bools | None = None,
    member: Bools | None = None,
    delisting: Floats | None = None,
    price: Floats | None = None,
    lag: int | Mapping[str, int] = 0,
    excess: bool = False,
    risk_free: "float | pd.Series[float]" = 0.0,
    benchmark: "pd.Series[float] | None" = None,
    benchmark_excess: bool = False,
    factors: pd.DataFrame | None = None,
    covariates: pd.DataFrame | None = None,
    repairs: tuple[Repair, ...] = (),
) -> Panel:
    """A panel from a long table's columns, whose rows may come in any order.

    `tradable`, `shortable` and `member` have a flag for each row, and are true by default.
    `delisting` is NaN but for a last return, which is timed as the row's value is.
    `repeated` are further characteristics, and `covariates` hold what was known in each period.
    `factorsieve_adapters.read_panel` documents the rest.
    """
    if kind not in get_args(Kind):
        raise InputError(f"kind = {kind!r} is unknown. {suggest(kind, get_args(Kind))}")
    characteristics, attributes = characteristics or {}, attributes or {}
    if CONSTANT in (described := [*characteristics, *(repeated or ())]):
        raise InputError(f"The name {CONSTANT!r} is reserved. Rename that characteristic.")
    names, codes = _names(assets)
    frequency, calendar, times = calendar_of(dates, codes)
    keys = times * len(names) + codes
    order = sorted_rows(keys, dates, names, codes)
    check_values(values, kind, dates, names, codes)

    returns = np.full((len(calendar) + 1, len(names)), np.nan)
    paid = times + (kind == "forward_returns")
    returns[paid, codes] = values
    last = np.zeros(len(values), dtype=bool) if delisting is None else ~np.isnan(delisting)
    endings = paid[last], codes[last]
    halted, delisted = np.zeros((2, *returns.shape), dtype=bool)
    delisted[endings] = True
    listed = _quoted(returns, kind, times, codes)
    if price is not None and kind == "returns":
        listed |= ~np.isnan(price)
    listed &= ~last | (kind == "forward_returns")
    if tradable is not None:
        halted[times, codes] = ~tradable
        listed &= tradable
    # Returns and payoffs share one array unless they can differ.
    layers = _price_returns(returns, delisted) if kind == "prices" else returns[None]
    if kind == "forward_returns" and frequency.name == "daily":
        layers = _unless_closed(returns, times, codes)
    returns, payoffs = layers[0], layers[-1]
    repairs += _unseen_moves(returns, payoffs, kind)
    if delisting is not None:
        check_values(delisting, "returns", dates, names, codes)
        final = (1 + np.nan_to_num(payoffs[endings])) * (1 + delisting[last]) - 1
        returns[endings] = payoffs[endings] = final
    earned = ~np.isnan(payoffs).all(axis=1)
    if not earned.any():
        raise InputError("The data holds no return at all. Check the 'value' column.")
    if earned[-1]:
        calendar = calendar.insert(len(calendar), frequency.following(calendar[-1]))
    layers, earned = layers[:, : len(calendar)], earned[: len(calendar)]

    rate = rates_on(risk_free, calendar, frequency)
    if excess:
        layers += np.nan_to_num(rate)[:, None]
    index = None if benchmark is None else returns_on(benchmark, calendar, frequency, "benchmark")
    if index is not None and benchmark_excess:
        index += np.nan_to_num(rate)
    lags = lags_of(lag, described, list(attributes))
    published = Publication(lags, keys[order], order, len(names), listed[order])
    with collected_repairs() as made:
        table = published.table(characteristics, repeated or {})
    if made:
        repairs += (Repair(None, None, "data", made[0][0], sum(times for _, times in made)),)
    order = order[listed[order]]
    price = values if price is None and kind == "prices" else price
    covariates = pd.DataFrame(index=calendar) if covariates is None else covariates
    factors = pd.DataFrame(index=calendar) if factors is None else factors
    market = Market(
        frequency=frequency,
        dates=calendar,
        names=names,
        returns=layers[0],
        payoffs=layers[-1],
        halted=halted[: len(calendar)],
        delisted=delisted[: len(calendar)],
        earned=earned,
        offsets=np.searchsorted(times[order], np.arange(len(calendar) + 1)),
        codes=codes[order],
        member=np.ones(len(order), dtype=bool) if member is None else member[order],
        shortable=np.ones(len(order), dtype=bool) if shortable is None else shortable[order],
        characteristic_names=pd.Index(described, dtype=object),
        characteristics=table,
        attributes={name: published.known(name, column) for name, column in attributes.items()},
        risk_free=rate,
        benchmark=index,
        observed_names=factors.columns.astype(object),
        observed=returns_on(factors, calendar, frequency, "factors"),
        repairs=repairs + _blank_periods(calendar, earned),
        prices=None if price is None else price[order],
        covariate_names=covariates.columns.astype(object),
        covariates=values_on(covariates, calendar, frequency, "covariates"),
    )
    return Panel(market)


def sorted_rows(keys: Ints, dates: pd.DatetimeIndex, names: pd.Index, codes: Ints) -> Ints:
    """The order of the rows by their keys, each of which must stand for one period and asset."""
    order = np.argsort(keys, kind="stable")
    if len(twins := order[1:][np.diff(keys[order]) == 0]):
        raise InputError(
            f"The asset {names[codes[twins[0]]]!r} has more than one row for the period of "
            f"{dates[twins[0]]:%F} (repeated rows: {len(twins)}). Keep one row per date and asset."
        )
    return order


def _names(assets: "pd.Categorical") -> tuple[pd.Index, Ints]:
    """The sorted names of the assets, and each row's position among them."""
    if not len(assets):
        raise InputError("The data has no rows.")
    used = np.bincount(assets.codes, minlength=len(assets.categories)) > 0
    codes, labels = np.zeros(len(used), dtype=np.intp), assets.categories[used].astype(str)
    names, codes[used] = np.unique(labels.to_numpy(object), return_inverse=True)
    if BENCHMARK_ASSET in names:
        raise InputError(f"The asset name {BENCHMARK_ASSET!r} is reserved. Rename that asset.")
    return pd.Index(names, dtype=object), codes[assets.codes]


def check_values(
    values: Floats, kind: Kind, dates: pd.DatetimeIndex, names: pd.Index, codes: Ints
) -> None:
    """Refuse a value that cannot be a price, or a return."""

    def refuse(wrong: Bools, why: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f"The asset {names[codes[row]]!r} has the value {values[row]:g} on "
                f"{dates[row]:%F} (such values: {wrong.sum()}), but {why}"
            )

    refuse(np.isinf(values), "values must be finite. Leave a missing one blank.")
    if kind == "prices":
        refuse(values <= 0, "prices must be positive. If these are returns, say so in 'kind'.")
    else:
        refuse(
            values < -1.1,  # an excess return can be a little under −100%
            "that is worse than a total loss. If returns are in percent, set percent = true; "
            "if it is a code for a missing value, leave it blank.",
        )


def _blank_periods(calendar: pd.DatetimeIndex, earned: Bools) -> tuple[Repair, ...]:
    inside = np.maximum.accumulate(earned) & np.maximum.accumulate(earned[::-1])[::-1]
    message = "a period has no return at all and is skipped"
    return tuple(Repair(f"{date:%F}", None, "data", message) for date in calendar[inside & ~earned])


def _quoted(values: Floats, kind: Kind, times: Ints, codes: Ints) -> Bools:
    """Whether each row shows a quote on its own date. A blank forward return lies in the future."""
    if kind == "forward_returns":
        return np.ones(len(times), dtype=bool)
    known = ~np.isnan(values)
    if kind == "returns":
        # A new listing has a price before it has a return, and so may a whole date.
        known |= ~np.logical_or.accumulate(known) | ~known.any(axis=1, keepdims=True)
    return known[times, codes]


def _price_returns(prices: Floats, delisted: Bools) -> Floats:
    """Each price over that of the period before, and over the last one known."""
    ratios, last = np.full((2, *prices.shape), np.nan), np.full(prices.shape[1], np.nan)
    ratios[0, 1:] = np.where(delisted[:-1], np.nan, prices[1:] / prices[:-1])
    for t, row in enumerate(prices):
        ratios[1, t] = row / last
        last = np.where(delisted[t], np.nan, np.where(np.isnan(row), last, row))
    ratios -= 1
    return ratios


def _unless_closed(returns: Floats, times: Ints, codes: Ints) -> Floats:
    """Forward returns without those of a date on which the asset has no row, and with them.

    On a holiday of the asset's market, such a return runs on to a later date, and so is not known.
    """
    closed = ~np.isnan(returns)
    closed[times, codes] = closed[-1] = False
    return np.stack([np.where(closed, np.nan, returns), returns]) if closed.any() else returns[None]


def _unseen_moves(returns: Floats, payoffs: Floats, kind: Kind) -> tuple[Repair, ...]:
    count = int(np.isnan(returns).sum() - np.isnan(payoffs).sum())
    cause = "a price follows a gap" if kind == "prices" else "an asset has no row on the next day"
    message = f"{cause}: models see no return, and a holder earns the whole move"
    return (Repair(None, None, "data", message, count),) if count else ()
