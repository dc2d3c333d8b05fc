"""Data on one calendar, and the part of it that was known on a date."""

from factorsieve.data.alignment import calendar_of
from factorsieve.data.assembly import check_values, sorted_rows
from factorsieve.data.characteristics import Columns, Repeated, with_columns
from factorsieve.data.cross_section import scaled_ranks
from factorsieve.data.frequency import FREQUENCIES, Frequency, FrequencyName, When, infer_frequency
from factorsieve.data.market import Market
from factorsieve.data.panel import market_behind

__all__ = [
    "FREQUENCIES",
    "Columns",
    "Frequency",
    "FrequencyName",
    "Market",
    "Repeated",
    "When",
    "calendar_of",
    "check_values",
    "infer_frequency",
    "market_behind",
    "scaled_ranks",
    "sorted_rows",
    "with_columns",
]
