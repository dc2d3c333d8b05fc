"""Refuses a table that is dated by the period it describes, when it says that it came later."""

import numpy as np

from factorsieve import InputError
from factorsieve_adapters.reading.options import File
from factorsieve_adapters.reading.parsing.columns import Table
from factorsieve_adapters.reading.parsing.names import says_period_end, says_publication

_LONGEST_DELAY = 270  # days; a date that is usually later than this is about something else


def check_announcements(
    table: Table, date: str, file: File, allowed: float = 0, by_name: bool = False
) -> None:
    """Refuse `date` if another column of dates follows it by more than the `allowed` days.

    That column must look like a day of publication: by its name, or unless `by_name`, by its
    scattered days beside a `date` that ends periods.
    """
    for name in table.names:
        named = says_publication(name)
        if name == date or named is False or (by_name and not named):
            continue
        if not table.holds_dates(name):
            continue
        dates, later = (table.dates(each, file, blanks=True) for each in (date, name))
        delays = (later - dates).days.dropna()
        scattered = np.mean(dates.is_month_end) > 0.9 > 2 * np.mean(later.dropna().is_month_end)
        if not (named or scattered or says_period_end(date)):
            continue
        late = (delays > allowed) & (delays <= _LONGEST_DELAY)
        if np.mean(late) > (0.1 if named else 0.8):
            raise InputError(
                f"Its rows are dated by {date!r}, but {name!r} is later, usually by "
                f"{np.median(delays[late]):.0f} days, so they were not known yet. Set date = "
                f"{name!r} in the table of a file of their own. If the timing is right as it is, "
                "set trust = ['timing']."
            )
