"""Characteristics from a file of their own, matched to the returns by asset and period."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from factorsieve import InputError, Ints, record_repair
from factorsieve.data import Columns, calendar_of, shifted_dates
from factorsieve_adapters.reading.options import CharacteristicsFile, Layout
from factorsieve_adapters.reading.parsing.columns import Lazy, Table
from factorsieve_adapters.reading.parsing.dates import dates_of
from factorsieve_adapters.reading.parsing.names import plain
from factorsieve_adapters.reading.shaping.rows import Rows, columns_of, taken


def joined(
    rows: Rows, table: Table, file: CharacteristicsFile, layout: Layout, elsewhere: Sequence[str]
) -> Rows:
    """The rows with each asset's latest characteristics from `table`."""
    if not file.asset:
        raise InputError("Name its column of identifiers, as in { path = …, asset = 'id' }.")
    asset = table.find(file.asset, "asset")
    shares_date = layout.date and plain(layout.date) in map(plain, table.names)
    date = table.date_column(file.date or (layout.date if shares_date else None), asset)
    dates, assets = dates_of(table[date], file.date_format), table.assets(asset)
    if (twins := pd.MultiIndex.from_arrays([dates, assets.codes]).duplicated()).any():
        raise InputError(
            f"The asset {assets[int(twins.argmax())]!r} has more than one row on "
            f"{dates[twins][0]:%F}. Keep one row per date and asset."
        )
    if layout.lagged if file.lagged is None else file.lagged:
        dates = shifted_dates(dates, -1, assets.codes)
    free = [name for name in table.names if name not in (date, asset, layout.value)]
    characteristics, attributes = columns_of(table, free, layout, elsewhere)
    if both := {*characteristics, *attributes} & {*rows.characteristics, *rows.attributes}:
        raise InputError(f"Both files have {sorted(both)}. Rename them, or list them in 'ignore'.")
    sources = _latest(rows, dates, assets)
    if (sources < 0).all():
        raise InputError(
            f"No row matches the returns. It has assets such as {assets[0]!r} from "
            f"{dates.min():%F} to {dates.max():%F}, and they have such as {rows.assets[0]!r} from "
            f"{rows.dates.min():%F} to {rows.dates.max():%F}. Use the same identifiers in both."
        )
    record_repair("a row of returns has no row of characteristics", (sources < 0).sum())
    return replace(
        rows,
        characteristics=_both(rows.characteristics, taken(characteristics, sources)),
        attributes=_both(rows.attributes, taken(attributes, sources)),
    )


def _both(first: Columns, second: Columns) -> Columns:
    return Lazy([*first, *second], lambda name: (first if name in first else second)[name])


def _latest(rows: Rows, dates: pd.DatetimeIndex, assets: pd.Categorical) -> Ints:
    """For each of `rows`, the characteristics' row that is current at its period's end, or −1."""
    frequency, calendar, times = calendar_of(rows.dates, rows.assets.codes)
    own, labels, own_times = calendar_of(dates, assets.codes, complete=False)
    if (dates.day == 1).all():
        dates = labels[own_times]  # such a date names a period, which is known only at its end
    codes = rows.assets.categories.get_indexer(assets.categories)[assets.codes]
    left = pd.DataFrame({"date": calendar[times], "code": rows.assets.codes.astype(np.intp)})
    right = pd.DataFrame({"date": dates, "code": codes, "row": np.arange(len(dates))})
    left = left.astype({"date": right["date"].dtype}).sort_values("date", kind="stable")
    found = pd.merge_asof(left, right.sort_values("date"), on="date", by="code")
    sources = np.empty(len(left), dtype=np.intp)
    sources[left.index] = found["row"].fillna(-1).to_numpy(np.intp)
    if own.per_year >= frequency.per_year:
        is_current = frequency.number(dates)[sources] == frequency.number(calendar)[times]
    else:
        # A slower series holds until its next row is due.
        age = (calendar[times] - dates[sources]).days.to_numpy()
        is_current = age <= 366 / own.per_year + 4
    return np.where(is_current, sources, -1)
