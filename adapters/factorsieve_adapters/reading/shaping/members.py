"""Who is in the universe when."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from factorsieve import Bools, InputError, located, record_repair
from factorsieve_adapters.reading.options import MembersFile, described
from factorsieve_adapters.reading.parsing.columns import Table
from factorsieve_adapters.reading.parsing.files import read_list
from factorsieve_adapters.reading.parsing.names import ASSET_NAMES, END_NAMES, START_NAMES, plain
from factorsieve_adapters.reading.shaping.calendars import Calendar, Dating, asset_days
from factorsieve_adapters.reading.shaping.rows import Rows

_ALWAYS = pd.Timestamp("1500-01-31"), pd.Timestamp("2500-01-31")


class Spells(NamedTuple):
    """Stays in the universe, each from its first day to its last."""

    assets: pd.Index
    starts: pd.DatetimeIndex
    ends: pd.DatetimeIndex
    entries: Dating
    """How the first days are dated."""


def read_members(source: Any, assets: pd.Index, asset: str | None) -> Spells:
    """The `members` argument, for data that has `assets`, in a column called `asset` if long."""
    with located("members:"):
        file = MembersFile(**described(source))
        with located(file.place):
            usual = (*filter(None, [asset]), *ASSET_NAMES)
            table = read_list(file, [file.asset] if file.asset else usual)
            if table.frame.empty:
                raise InputError("It has no rows of data.")
            names = pd.Index(table.assets(_column(table, file.asset, usual, "asset")))
            starts, ends = (
                pd.DatetimeIndex(
                    table.dates(_column(table, given, known, role), file, blanks=True).fillna(
                        always
                    )
                )
                for given, known, role, always in [
                    (file.start, START_NAMES, "start", _ALWAYS[0]),
                    (file.end, END_NAMES, "end", _ALWAYS[1]),
                ]
            )
            if (wrong := ends < starts).any():
                raise InputError(
                    f"{names[wrong][0]!r} leaves on {ends[wrong][0]:%F}, before it enters on "
                    f"{starts[wrong][0]:%F}. Check the dates, or set 'date_format'."
                )
            if (unknown := ~names.isin(assets)).all():
                raise InputError(
                    f"It has assets such as {names[0]!r}, and the data has such as {assets[0]!r}. "
                    "Use the same identifiers in both."
                )
    record_repair("a member of the universe is not in the data", names[unknown].nunique())
    entries = Dating(starts, None, False, bool(starts.is_month_end.all()))
    return Spells(names.astype(object), starts, ends, entries)


def _column(table: Table, given: str | None, usual: tuple[str, ...], role: str) -> str:
    found = [name for each in usual for name in table.names if plain(name) == plain(each)]
    if not given and not found:
        raise InputError(
            f"It needs the columns asset, start and end, and has {table.names[:10]}. Say which "
            f"is the {role}, as in members = {{ path = …, {role} = {table.names[0]!r} }}."
        )
    return table.find(given, role) if given else found[0]


def membership(rows: Rows, calendar: Calendar, spells: Spells) -> Bools:
    """Whether each row's asset is a member on its day: more stays have begun than have ended."""
    codes, own = rows.assets.categories.get_indexer(spells.assets), rows.assets.codes
    starts, ends = (np.sort(asset_days(codes, days)) for days in (spells.starts, spells.ends))
    # The stays of the assets that sort earlier are in both counts, and cancel.
    begun = starts.searchsorted(asset_days(own, calendar.reach_of_rows(spells.entries)), "right")
    return np.asarray(begun > ends.searchsorted(asset_days(own, calendar.ends(rows.dates))))
