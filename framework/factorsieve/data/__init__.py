"""Data on one calendar, and the part of it that was known on a date."""

from factorsieve.data.assembly import Columns, calendar_of, check_values, shifted_dates, sorted_rows
from factorsieve.data.cross_section import scaled_ranks
from factorsieve.data.frequency import FREQUENCIES, Frequency, FrequencyName, When, infer_frequency
from factorsieve.data.market import Market

__all__ = [
    "FREQUENCIES",
    "Columns",
    "Frequency",
    "FrequencyName",
    "Market",
    "When",
    "calendar_of",
    "check_values",
    "infer_frequency",
    "scaled_ranks",
    "shifted_dates",
    "sorted_rows",
]
