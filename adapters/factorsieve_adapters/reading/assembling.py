"""From typed inputs to one market: moved, compounded, joined, aligned and derived."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import InputError, assemble_panel, record_repair
from factorsieve.data import Market, market_behind
from factorsieve_adapters.reading.guards import timing, units
from factorsieve_adapters.reading.inputs import Inputs
from factorsieve_adapters.reading.options import Layout
from factorsieve_adapters.reading.parsing.columns import find
from factorsieve_adapters.reading.shaping.calendars import Calendar
from factorsieve_adapters.reading.shaping.compounding import compounded
from factorsieve_adapters.reading.shaping.covariates import covariates_on
from factorsieve_adapters.reading.shaping.from_returns import with_derived
from factorsieve_adapters.reading.shaping.joining import joined
from factorsieve_adapters.reading.shaping.lagging import moved_back
from factorsieve_adapters.reading.shaping.market_series import series_on
from factorsieve_adapters.reading.shaping.members import membership
from factorsieve_adapters.reading.shaping.rows import Rows
from factorsieve_adapters.reading.sizes import check_size


def market_of(inputs: Inputs) -> tuple[Market, Calendar]:
    """The checked market, and the real days behind its dates."""
    layout, rows = inputs.layout, inputs.rows
    if layout.lagged:
        rows = moved_back(rows, rows.calendar(layout))
    if layout.frequency:
        rows = compounded(rows, layout.frequency)
        if not len(rows.dates):
            raise InputError(f"It does not cover one whole {layout.frequency} period.")
    calendar = rows.calendar(layout)
    if inputs.second:
        rows = joined(rows, calendar, inputs.second)
    check_size(
        len(rows.dates), len(rows.characteristics), len(calendar.days), len(rows.assets.categories)
    )
    _note_exits(rows, calendar, layout)
    lags = lags_by_column(layout, [*rows.characteristics, *rows.repeated], list(rows.attributes))
    marks: dict[str, Any] = dict(rows.marks)
    marks |= {name: marks[name] != 0 for name in ("tradable", "shortable") if name in marks}
    panel = assemble_panel(
        rows.dates,
        rows.assets,
        rows.values,
        kind=rows.kind,
        characteristics=rows.characteristics,
        repeated=rows.repeated,
        attributes=rows.attributes,
        member=membership(rows, calendar, inputs.members) if inputs.members else None,
        lag=lags,
        excess=inputs.excess,
        **marks,
        **_series(inputs, calendar),
    )
    market = market_behind(panel)
    if "units" not in layout.trust:
        prices = np.asarray(rows.values) if rows.kind == "prices" else None
        units.check_market(market, prices, bool(layout.percent))
    if "timing" not in layout.trust:
        market = timing.without_look_ahead(market, layout, [name for name in lags if lags[name]])
        timing.check_alignment(market)
    return with_derived(market, layout.derive), calendar


def lags_by_column(layout: Layout, described: list[str], others: list[str]) -> dict[str, int]:
    """`lag` under the columns' own names. A single number is for the `described` ones."""
    if not isinstance(layout.lag, Mapping):
        return dict.fromkeys(described, layout.lag)
    return {find(name, described + others, "lag"): count for name, count in layout.lag.items()}


def _series(inputs: Inputs, calendar: Calendar) -> dict[str, Any]:
    rate, factors = inputs.risk_free, inputs.factors.items()
    return {
        "risk_free": rate if isinstance(rate, float) else series_on(calendar, rate, is_rate=True),
        "benchmark": series_on(calendar, inputs.benchmark) if inputs.benchmark else None,
        "benchmark_excess": inputs.benchmark_excess,
        "factors": pd.DataFrame({n: series_on(calendar, s) for n, s in factors})
        if factors
        else None,
        "covariates": covariates_on(calendar, inputs.covariates),
    }


def _note_exits(rows: Rows, calendar: Calendar, layout: Layout) -> None:
    """A file that drops the rows with no next return has told which assets will survive."""
    if layout.kind != "forward_returns" or rows.kind != layout.kind or "delisting" in rows.marks:
        return
    is_open = calendar.times < len(calendar.days) - 1
    if not np.isnan(rows.values[is_open]).any():
        record_repair(
            "an asset leaves, yet no forward return is ever blank: its last return is unknown, "
            "and rows without one may have been dropped with hindsight",
            len(np.unique(rows.assets.codes)) - int(np.count_nonzero(~is_open)),
        )
