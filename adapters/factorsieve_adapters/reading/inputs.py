"""Everything that the user's files hold, typed and on its own dates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from factorsieve import InputError, located, record_repair
from factorsieve_adapters.reading.guards import timing
from factorsieve_adapters.reading.guards.dating import check_announcements
from factorsieve_adapters.reading.options import CharacteristicsFile, Layout, described
from factorsieve_adapters.reading.parsing.columns import Table
from factorsieve_adapters.reading.parsing.files import read_table
from factorsieve_adapters.reading.parsing.names import says_excess, years_spanned
from factorsieve_adapters.reading.shaping.covariates import Covariate, read_covariates
from factorsieve_adapters.reading.shaping.joining import (
    Announcements,
    announcements_of,
    check_overlap,
)
from factorsieve_adapters.reading.shaping.market_series import Series, read_series
from factorsieve_adapters.reading.shaping.members import Spells, read_members
from factorsieve_adapters.reading.shaping.rows import Rows, long_rows, wide_rows

FILES = (
    *("path", "characteristics_file", "risk_free", "benchmark", "factors"),
    *("covariates", "members"),
)
"""The arguments of `read_panel` that can name a file."""


@dataclass(frozen=True)
class Inputs:
    """What is put on one calendar, and what the audit varies."""

    layout: Layout
    rows: Rows
    second: Announcements | None
    members: Spells | None
    covariates: dict[str, Covariate]
    risk_free: Series | float
    benchmark: Series | None
    benchmark_excess: bool
    factors: dict[str, Series]
    excess: bool
    notes: dict[str, str]
    """The choices made in reading the main table."""
    columns: list[str]
    """Every column of the main table and the second."""


def paths_in(settings: dict[str, Any]) -> list[Path]:
    """The files and folders that the arguments of `read_panel` name."""
    sources = [described(settings.get(key)).get("path") for key in FILES]
    return [Path(each).expanduser() for each in sources if isinstance(each, str | Path)]


def read_inputs(
    path: Any,
    *,
    characteristics_file: Any = None,
    members: Any = None,
    covariates: Any = None,
    risk_free: Any = None,
    benchmark: Any = None,
    factors: Any = None,
    **settings: Any,
) -> Inputs:
    """Read each file that the arguments of `read_panel` describe."""
    layout = Layout(path=path, **settings)
    if layout.kind == "prices" and (layout.percent or layout.excess):
        raise InputError("'percent' and 'excess' describe returns, but kind = 'prices'.")
    rate = float(risk_free) if isinstance(risk_free, int | float | np.number) else None
    rates = (
        None
        if risk_free is None or rate is not None
        else read_series(risk_free, "risk_free", layout)
    )
    index = None if benchmark is None else read_series(benchmark, "benchmark", layout)
    observed = None if factors is None else read_series(factors, "factors", layout)
    layout, rows, second, table, columns = _tables(layout, characteristics_file)

    given: Series | float = next(iter(rates.columns.values())) if rates else rate or 0.0
    beside = [each for each in (index, observed) if each and (each.excess or each.rate)]
    own_rates = [each.rate for each in beside if each.rate] if risk_free is None else []
    with located(layout.place):
        excess = _is_excess(table, rows, layout, bool(given or own_rates))
    if own_rates and not excess:
        record_repair(
            "no risk_free was given, so the RF beside the factors or benchmark was read; if the "
            "returns are long-short ones, set excess = true"
        )
        given = own_rates[0]
    elif beside and risk_free is None and not excess:
        record_repair("total returns are compared with excess ones, since no risk_free was given")
    assets = rows.assets.categories
    return Inputs(
        layout=layout,
        rows=rows,
        second=second,
        members=None if members is None else read_members(members, assets, layout.asset),
        covariates={} if covariates is None else read_covariates(covariates, layout),
        risk_free=given,
        benchmark=next(iter(index.columns.values())) if index else None,
        benchmark_excess=bool(index and index.excess),
        factors=observed.columns if observed else {},
        excess=excess,
        notes=table.notes,
        columns=columns,
    )


def _tables(
    layout: Layout, source: Any
) -> tuple[Layout, Rows, Announcements | None, Table, list[str]]:
    """The main table's rows and the second's, the main table, and the columns of both."""
    more: list[str] = []
    if source is not None:
        with located("characteristics_file:"):
            settings: dict[str, Any] = {"asset": layout.asset} | described(source)
            file = CharacteristicsFile(**settings)
            with located(file.place):
                apart = read_table(file, file.asset)
        more = apart.names
    with located(layout.place):
        table = read_table(layout, layout.asset, layout.value)
        if table.asset:
            layout = layout.model_copy(update={"asset": table.asset})
        rows = (long_rows if layout.asset else wide_rows)(table, layout, more)
        if np.isnan(rows.values).all():
            raise InputError("The data holds no return at all. Check the 'value' column.")
        if table.in_percent and layout.percent is None:
            record_repair("a file of Kenneth French's library is in percent, and was read so")
        if "timing" not in layout.trust:
            timing.check_kind(value := table.notes.get("value", ""), layout)
            if layout.kind != "prices" and years_spanned(value):
                timing.check_horizon(value, rows.calendar(layout).frequency)
            if rows.characteristics:
                date, allowed = table.notes["date"], rows.days_of_lag(layout, rows.characteristics)
                check_announcements(table, date, layout, allowed, by_name=True)
    if source is None:
        return layout, rows, None, table, table.names
    with located(f"characteristics_file: {file.place}".strip()):
        second = announcements_of(apart, file, layout, table.names, rows)
        check_overlap(rows, second)
    if layout.lagged and not file.lagged:
        record_repair("lagged = true is the main table's, and did not move the second file")
    if layout.lagged and not rows.characteristics and not rows.attributes:
        layout = layout.model_copy(update={"lagged": False})
    return layout, rows, second, table, table.names + more


def _is_excess(table: Table, rows: Rows, layout: Layout, has_rate: bool) -> bool:
    if layout.excess is not None or layout.kind == "prices":
        return bool(layout.excess)
    name = table.notes.get("value") or table.notes.get("field")
    said = {each: says_excess(each) for each in ([name] if name else rows.assets.categories)}
    if has_rate and all(said.values()):
        record_repair("by their name the returns are excess ones, so no rate is taken off again")
    elif has_rate and any(said.values()):
        raise InputError(
            f"By its name {max(said, key=said.__getitem__)!r} is an excess return, and other "
            "columns may not be. Set excess = true if all are, or list it in 'ignore'."
        )
    return all(said.values())
