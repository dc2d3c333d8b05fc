"""The outside world: data files, experiment files and the command line."""

from factorsieve_adapters.cli.progress import ProgressBars
from factorsieve_adapters.experiments.experiment import Experiment, read_experiment
from factorsieve_adapters.experiments.grids import grid
from factorsieve_adapters.exports import to_quantstats, to_skfolio
from factorsieve_adapters.french import download_french
from factorsieve_adapters.gluon import GluonTS, as_gluonts_predictor
from factorsieve_adapters.reading import Inspection, inspect_data, read_panel
from factorsieve_adapters.report import write_report
from factorsieve_adapters.scikit import SklearnCovariance, SklearnGenerator
from factorsieve_adapters.tuning.findings import Tuning
from factorsieve_adapters.tuning.search import tune
from factorsieve_adapters.tuning.search_audit import audit_tuning
from factorsieve_adapters.workers.executors import DaskWorkers, LocalWorkers

__all__ = [
    "DaskWorkers",
    "Experiment",
    "GluonTS",
    "Inspection",
    "LocalWorkers",
    "ProgressBars",
    "SklearnCovariance",
    "SklearnGenerator",
    "Tuning",
    "as_gluonts_predictor",
    "audit_tuning",
    "download_french",
    "grid",
    "inspect_data",
    "read_experiment",
    "read_panel",
    "to_quantstats",
    "to_skfolio",
    "tune",
    "write_report",
]
