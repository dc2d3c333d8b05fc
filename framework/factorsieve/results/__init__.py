"""The result of a run: its tables, its storage and its statistics."""

from factorsieve.results.attribution import Source, Trait, contributions, sector_column
from factorsieve.results.confidence_set import confidence_set
from factorsieve.results.league import LEAGUE_FILES, check_league_folder
from factorsieve.results.metrics import drawdowns, performance
from factorsieve.results.signal import Signal
from factorsieve.results.significance import (
    deflated_sharpe,
    quick_block_size,
    quick_difference,
    quick_resamples,
)
from factorsieve.results.spells import calendar_returns
from factorsieve.results.storage import (
    MANIFEST,
    add_files,
    as_text,
    check_absent,
    check_output_folder,
    check_writable,
    save_files,
    saved_files,
    write_whole,
    written_files,
)
from factorsieve.results.subset import only
from factorsieve.results.trades import break_even_costs, last_trades, sharpe_by_capital
from factorsieve.results.variants import base_name, is_grid

__all__ = [
    "LEAGUE_FILES",
    "MANIFEST",
    "Signal",
    "Source",
    "Trait",
    "add_files",
    "as_text",
    "base_name",
    "break_even_costs",
    "calendar_returns",
    "check_absent",
    "check_league_folder",
    "check_output_folder",
    "check_writable",
    "confidence_set",
    "contributions",
    "deflated_sharpe",
    "drawdowns",
    "is_grid",
    "last_trades",
    "only",
    "performance",
    "quick_block_size",
    "quick_difference",
    "quick_resamples",
    "save_files",
    "saved_files",
    "sector_column",
    "sharpe_by_capital",
    "write_whole",
    "written_files",
]
