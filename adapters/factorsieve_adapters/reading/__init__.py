"""From a user's tables to a point-in-time panel."""

from factorsieve_adapters.reading.inspection import Inspection, inspect_data
from factorsieve_adapters.reading.loading import read_panel

__all__ = ["Inspection", "inspect_data", "read_panel"]
