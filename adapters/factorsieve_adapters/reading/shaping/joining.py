"""Characteristics from a file of their own, each holding from its date until the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from factorsieve import InputError, Ints, record_repair
from factorsieve.data import FREQUENCIES, Columns, Frequency, Repeated
from factorsieve_adapters.reading.guards.dating import check_announcements
from factorsieve_adapters.reading.options import MAX_AGE, CharacteristicsFile, Layout
from factorsieve_adapters.reading.parsing.columns import Lazy, Table
from factorsieve_adapters.reading.parsing.names import plain
from factorsieve_adapters.reading.shaping.calendars import Calendar, Dating, asset_days, dating_of
from factorsieve_adapters.reading.shaping.covariates import expiry
from factorsieve_adapters.reading.shaping.rows import Rows, both, columns_of, taken

_FREQUENT_AGE = 3  # months, for a table that has a row for each asset at least every month


@dataclass(frozen=True)
class Announcements:
    """The rows of a second file."""

    dating: Dating
    assets: "pd.Categorical[Any]"
    characteristics: Columns
    attributes: Columns
    max_age: int
    lagged: bool

    def take(self, rows: Ints) -> Self:
        """Some of the rows."""
        return replace(
            self,
            dating=self.dating.take(rows),
            assets=self.assets[rows],
            characteristics=taken(self.characteristics, rows),
            attributes=taken(self.attributes, rows),
        )


def announcements_of(
    table: Table,
    file: CharacteristicsFile,
    layout: Layout,
    elsewhere: Sequence[str],
    rows: Rows,
) -> Announcements:
    """A second file, typed and dated. `elsewhere` and `rows` are those of the main one."""
    if not (file.asset or table.asset):
        raise InputError("Name its column of identifiers, as in { path = …, asset = 'id' }.")
    asset = table.find(str(table.asset or file.asset), "asset")
    shares_date = layout.date and plain(layout.date) in map(plain, table.names)
    date = table.date_column(file.date or (layout.date if shares_date else None), asset)
    dates, assets = table.dates(date, file, blanks=True, news=True), table.assets(asset)
    value = layout.value and plain(layout.value)
    free = [name for name in table.names if name not in (date, asset) and plain(name) != value]
    characteristics, attributes = columns_of(table, free, layout, elsewhere)
    if "timing" not in layout.trust:
        check_announcements(table, date, file, rows.days_of_lag(layout, characteristics))
    dated = np.flatnonzero(dates.notna())
    if not len(dated):
        raise InputError(f"The date column {date!r} is empty.")
    if blank := len(dates) - len(dated):
        record_repair("a row of characteristics has no date, and was left out", blank)
        dates, assets = dates[dated], assets[dated]
        characteristics, attributes = taken(characteristics, dated), taken(attributes, dated)
    dating = dating_of(dates, file.dated_by, assets.codes)
    is_slow = dating.frequency and dating.frequency.per_year < 12
    if is_slow and dating.period_ends and not layout.lag:
        record_repair(
            "quarterly or yearly characteristics were taken as known on their period's last day; "
            "accounts come out months later, so set 'lag'"
        )
    if file.lagged and not dating.frequency:
        raise InputError(
            "lagged = true needs evenly spaced dates. Date each row when it was known."
        )
    max_age = file.max_age or (_FREQUENT_AGE if _is_frequent(dates, assets.codes) else MAX_AGE)
    whole = Announcements(dating, assets, characteristics, attributes, max_age, file.lagged)
    if not (twins := pd.MultiIndex.from_arrays([dates, assets.codes]).duplicated()).any():
        return whole
    # A year's accounts and the next quarter's are often announced on one day.
    for name in filter(table.holds_dates, free):
        period = table.dates(name, file, blanks=True)[dated]
        keys = pd.DataFrame({"asset": assets.codes, "date": dates, "period": period})
        if (period <= dates).all() and not keys.duplicated().any():
            kept = keys.sort_values("period").drop_duplicates(["asset", "date"], keep="last").index
            record_repair("of reports announced together, the latest was read", twins.sum())
            return whole.take(np.sort(kept))
    raise InputError(
        f"The asset {assets[int(twins.argmax())]!r} has more than one row on "
        f"{dates[twins][0]:%F}. Keep one row per date and asset."
    )


def _is_frequent(dates: pd.DatetimeIndex, codes: Ints) -> bool:
    days = dates.to_numpy("datetime64[D]").astype(np.int64)
    order = np.lexsort((days, codes))
    gaps = np.diff(days[order])[np.diff(codes[order]) == 0]
    return len(gaps) >= 6 and bool(np.mean(gaps <= 36) >= 0.9)


def check_overlap(rows: Rows, second: Announcements) -> None:
    """Refuse a second file that repeats a column of the first, or has nothing for its rows."""
    mine = {*rows.characteristics, *rows.attributes}
    if twice := mine & {*second.characteristics, *second.attributes}:
        raise InputError(f"Both files have {sorted(twice)}. Rename them, or list them in 'ignore'.")
    known = second.dating.known
    apart = known.min() > rows.dates.max() + pd.offsets.MonthEnd(0)
    apart |= expiry(known, second.max_age).max() < rows.dates.min()
    if apart or not second.assets.categories.isin(rows.assets.categories).any():
        raise InputError(
            f"No row matches the returns. It has assets such as {second.assets[0]!r} from "
            f"{known.min():%F} to {known.max():%F}, and they have such as {rows.assets[0]!r} from "
            f"{rows.dates.min():%F} to {rows.dates.max():%F}. Use the same identifiers in both."
        )


def known_on(second: Announcements, frequency: Frequency) -> Dating:
    """When its rows were known. `lagged` moves them by a month at most, or the data's period."""
    dating = second.dating
    if not second.lagged or not dating.frequency:
        return dating
    longest = min(frequency, FREQUENCIES["monthly"], key=lambda each: each.per_year)
    step = max(dating.frequency, longest, key=lambda each: each.per_year)
    places, days = dating.known.factorize(sort=True)
    assert isinstance(days, pd.DatetimeIndex)
    if step.name == "daily":
        earlier = days[:-1].insert(0, step.preceding(days[0]))
    elif step.name == "weekly":
        earlier = days - pd.Timedelta(weeks=1)
    else:
        earlier = days - pd.DateOffset(months=12 // step.per_year)
        closes = (days + pd.offsets.MonthEnd(0) - days).days <= 3
        if np.mean(closes) > 0.5:
            return replace(
                dating, known=(earlier + pd.offsets.MonthEnd(0))[places], period_ends=True
            )
    return replace(dating, known=earlier[places])


def joined(rows: Rows, calendar: Calendar, second: Announcements) -> Rows:
    """The rows, with the characteristics that each asset had last announced by its own date."""
    dating = known_on(second, calendar.frequency)
    sources = _latest(rows, calendar.reach_of_rows(dating), second, dating.known)
    record_repair("a row of returns has no row of characteristics", (sources < 0).sum())
    rows = replace(rows, attributes=both(rows.attributes, taken(second.attributes, sources)))
    columns = second.characteristics
    if len(sources) > 2 * len(second.assets):
        return replace(rows, repeated=Lazy(columns, lambda name: Repeated(columns[name], sources)))
    return replace(rows, characteristics=both(rows.characteristics, taken(columns, sources)))


def _latest(
    rows: Rows, reach: pd.DatetimeIndex, second: Announcements, known: pd.DatetimeIndex
) -> Ints:
    """For each of `rows`, the row of `second` that holds on its day, or −1."""
    if not len(known):
        return np.full(len(reach), -1)
    codes = rows.assets.categories.get_indexer(second.assets.categories)[second.assets.codes]
    order = np.argsort(announced := asset_days(codes, known), kind="stable")
    places = np.searchsorted(announced[order], asset_days(rows.assets.codes, reach), "right") - 1
    found = order[places]
    holds = (places >= 0) & (codes[found] == rows.assets.codes)
    holds &= reach <= expiry(known, second.max_age)[found]
    return np.asarray(np.where(holds, found, -1))
