"""From a user's tables to a point-in-time panel."""

from factorsieve_adapters.reading.holdings import (
    GivenHoldings,
    Holdings,
    read_holdings,
    read_weights,
)
from factorsieve_adapters.reading.inputs import FILES, paths_in
from factorsieve_adapters.reading.inspection import Inspection, inspect_data
from factorsieve_adapters.reading.loading import read_panel
from factorsieve_adapters.reading.varying import audit_from_files

__all__ = [
    "FILES",
    "GivenHoldings",
    "Holdings",
    "Inspection",
    "audit_from_files",
    "inspect_data",
    "paths_in",
    "read_holdings",
    "read_panel",
    "read_weights",
]
