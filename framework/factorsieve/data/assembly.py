"""Builds a panel from typed columns, moving every value to the date on which it became known."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factorsieve.arrays import Bools, Floats, Ints
from factorsieve.data.cross_section import CONSTANT
from factorsieve.data.frequency import Frequency, infer_frequency
from factorsieve.data.market import BENCHMARK_ASSET, Market
from factorsieve.data.panel import Panel
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import Repair

Kind = Literal["returns", "forward_returns", "prices"]
Columns = Mapping[str, NDArray[Any]]


def assemble_panel(
    dates: pd.DatetimeIndex,
    assets: "pd.Categorical",
    values: Floats,
    *,
    kind: Kind,
    characteristics: Columns | None = None,
    attributes: Columns | None = None,
    tradable: Bools | None = None,
    shortable: Bools | None = None,
    member: Bools | None = None,
    delisting: Floats | None = None,
    lag: int | Mapping[str, int] = 0,
    excess: bool = False,
    risk_free: "float | pd.Series[float]" = 0.0,
    benchmark: "pd.Series[float] | None" = None,
    benchmark_excess: bool = False,
    factors: pd.DataFrame | None = None,
    repairs: tuple[Repair, ...] = (),
) -> Panel:
    """A panel from a long table's columns, whose rows may come in any order.

    `tradable`, `shortable` and `member` have a flag for each row, and are true by default.
    `delisting` is NaN but for a last return, which is timed as the row's value is.
    `factorsieve_adapters.read_panel` documents the rest.
    """
    if kind not in get_args(Kind):
        raise InputError(f"kind = {kind!r} is unknown. {suggest(kind, get_args(Kind))}")
    characteristics, attributes = characteristics or {}, attributes or {}
    names, codes = _names(assets)
    frequency, calendar, times = calendar_of(dates, codes)
    keys = times * len(names) + codes
    order = sorted_rows(keys, dates, names, codes)
    check_values(values, kind, dates, names, codes)

    returns = np.full((len(calendar) + 1, len(names)), np.nan)
    returns[times + (kind == "forward_returns"), codes] = values
    last = np.zeros(len(values), dtype=bool) if delisting is None else ~np.isnan(delisting)
    endings = times[last] + (kind == "forward_returns"), codes[last]
    halted, delisted = np.zeros((2, *returns.shape), dtype=bool)
    delisted[endings] = True
    listed = _quoted(returns, kind, times, codes) & (~last | (kind == "forward_returns"))
    if tradable is not None:
        halted[times, codes] = ~tradable
        listed &= tradable
    # Returns and payoffs share one array unless there are prices, for which they can differ.
    layers = _price_returns(returns, delisted) if kind == "prices" else returns[None]
    returns, payoffs = layers[0], layers[-1]
    repairs += _price_gaps(returns, payoffs)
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

    rate = _risk_free(risk_free, calendar, frequency)
    if excess:
        layers += np.nan_to_num(rate)[:, None]
    index = None if benchmark is None else _align(benchmark, calendar, frequency, "benchmark")
    if index is not None and benchmark_excess:
        index += np.nan_to_num(rate)
    lagged = _Lags(lag, characteristics, attributes, keys[order], order, len(names), listed[order])
    order = lagged.sources[0]
    table = np.empty((len(characteristics), len(order)), dtype=np.float32)
    for row, (name, column) in zip(table, characteristics.items(), strict=True):
        row[:] = lagged.known(name, column)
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
        characteristic_names=pd.Index(list(characteristics), dtype=object),
        characteristics=table.T,
        attributes={name: lagged.known(name, column) for name, column in attributes.items()},
        risk_free=rate,
        benchmark=index,
        observed_names=factors.columns.astype(object),
        observed=_align(factors, calendar, frequency, "factors"),
        repairs=repairs + _blank_periods(calendar, earned) + _infinite(table),
    )
    return Panel(market)


def shifted_dates(
    dates: pd.DatetimeIndex, step: Literal[-1, 1], codes: Ints | None = None
) -> pd.DatetimeIndex:
    """The label of the period before or after each date. `codes` tell several assets apart."""
    codes = np.zeros(len(dates), dtype=np.intp) if codes is None else codes
    frequency, calendar, times = calendar_of(dates, codes)
    around = calendar.insert(len(calendar), frequency.following(calendar[-1]))
    return around.insert(0, frequency.preceding(calendar[0]))[times + 1 + step]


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
    assets = assets.remove_unused_categories()
    names, codes = np.unique(assets.categories.astype(str).to_numpy(object), return_inverse=True)
    if BENCHMARK_ASSET in names:
        raise InputError(f"The asset name {BENCHMARK_ASSET!r} is reserved. Rename that asset.")
    return pd.Index(names, dtype=object), codes[assets.codes]


def calendar_of(
    dates: pd.DatetimeIndex, codes: Ints, complete: bool = True
) -> tuple[Frequency, pd.DatetimeIndex, Ints]:
    """The frequency, the label of each period, and each row's position among the periods.

    If the data must be `complete`, a missing period is refused.
    """
    positions, days = dates.tz_localize(None).normalize().as_unit("us").factorize(sort=True)
    assert isinstance(days, pd.DatetimeIndex)
    numbers = (days - days[0]).days.to_numpy()
    span = 2 * (numbers[-1] + 1)  # so that a step to the next asset is longer than any gap
    gaps = np.diff(np.sort(codes.astype(np.int64) * span + numbers[positions]))
    frequency = infer_frequency(days, gaps[(gaps > 0) & (gaps <= numbers[-1])])
    periods, times = np.unique(frequency.number(days), return_inverse=True)
    calendar = frequency.label(days[np.searchsorted(times, np.arange(len(periods)), "right") - 1])
    # Markets close for days and even weeks, but never for a month.
    longest = {"daily": 31, "weekly": 3}.get(frequency.name, 1)
    if complete and len(holes := np.flatnonzero(np.diff(periods) > longest)):
        raise InputError(
            f"The data is {frequency.name}, but has no rows between {calendar[holes[0]]:%F} and "
            f"{calendar[holes[0] + 1]:%F}. Add the missing periods, or start after them."
        )
    return frequency, calendar.rename("date"), times[positions]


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


class _Lags:
    """Gives each listing the value that had been published by its date."""

    def __init__(
        self,
        lag: int | Mapping[str, int],
        characteristics: Columns,
        attributes: Columns,
        keys: Ints,
        order: Ints,
        assets: int,
        listed: Bools,
    ) -> None:
        if CONSTANT in characteristics:
            raise InputError(f"The name {CONSTANT!r} is reserved. Rename that characteristic.")
        self.lags = lag if isinstance(lag, Mapping) else dict.fromkeys(characteristics, lag)
        self.sources = {0: order[listed]}
        for name, periods in self.lags.items():
            if name not in (known := [*characteristics, *attributes]):
                raise InputError(f"lag: there is no column {name!r}. {suggest(name, known)}")
            if periods < 0:
                raise InputError(f"lag = {periods} would use the future. It must be 0 or more.")
            if periods not in self.sources:
                earlier = np.searchsorted(keys, wanted := keys[listed] - periods * assets)
                self.sources[periods] = np.where(keys[earlier] == wanted, order[earlier], -1)

    def known(self, name: str, column: NDArray[Any]) -> NDArray[Any]:
        rows = self.sources[self.lags.get(name, 0)]
        values = column.take(rows)
        if rows is not self.sources[0]:
            values[rows < 0] = np.nan
        return values


def _risk_free(
    rate: "float | pd.Series[float]", calendar: pd.DatetimeIndex, frequency: Frequency
) -> Floats:
    if isinstance(rate, pd.Series):
        return _align(rate, calendar, frequency, "risk_free")
    if not -0.5 < rate < 1:
        raise InputError(f"risk_free = {rate} must be a yearly rate as a decimal: 0.03 for 3%.")
    return np.full(len(calendar), (1 + rate) ** (1 / frequency.per_year) - 1)


def _align(
    table: "pd.Series[float] | pd.DataFrame",
    calendar: pd.DatetimeIndex,
    frequency: Frequency,
    what: str,
) -> Floats:
    """Returns by date, put on the calendar period by period; NaN where they do not reach."""
    periods = pd.Index(frequency.number(pd.DatetimeIndex(table.index).tz_localize(None)))
    if not periods.is_unique:
        raise InputError(
            f"{what}: it must be {frequency.name}, as the data is, but has more than one row for "
            f"the period of {table.index[periods.duplicated()][0]:%F}. To compound it, set "
            f"frequency = {frequency.name!r}."
        )
    values = table.set_axis(periods).reindex(frequency.number(calendar)).to_numpy(float, copy=True)
    if (values < -1).any() or np.isinf(values).any():
        raise InputError(
            f"{what}: a value is infinite or worse than a total loss. Give returns as decimals, "
            "or set percent = true in its table."
        )
    return values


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


def _price_gaps(returns: Floats, payoffs: Floats) -> tuple[Repair, ...]:
    count = int(np.isnan(returns).sum() - np.isnan(payoffs).sum())
    message = "a price follows a gap: models see no return, and a holder earns the whole move"
    return (Repair(None, None, "data", message, count),) if count else ()


def _infinite(table: Floats) -> tuple[Repair, ...]:
    """Blank the infinite characteristics, in place."""
    count = 0
    for row in table:
        count += int((infinite := np.isinf(row)).sum())
        row[infinite] = np.nan
    message = "an infinite characteristic counts as missing"
    return (Repair(None, None, "data", message, count),) if count else ()
