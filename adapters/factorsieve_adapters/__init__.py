"""The outside world: data files, experiment files and the command line."""

from factorsieve_adapters.experiment import Experiment, read_experiment
from factorsieve_adapters.progress import ProgressBars
from factorsieve_adapters.reading import read_panel

__all__ = [
    "Experiment",
    "ProgressBars",
    "read_experiment",
    "read_panel",
]
