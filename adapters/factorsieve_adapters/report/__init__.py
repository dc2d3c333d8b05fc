"""A result as one HTML page, and each of the page's figures as a call."""

from factorsieve.results import break_even_costs
from factorsieve_adapters.report import figures
from factorsieve_adapters.report.capacity import capacity_chart
from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.page import REPORT_FILES, next_trades, report_files, write_report
from factorsieve_adapters.report.sections.performance import check_splits

__all__ = [
    "REPORT_FILES",
    "Figure",
    "break_even_costs",
    "capacity_chart",
    "check_splits",
    "figures",
    "next_trades",
    "report_files",
    "write_report",
]
