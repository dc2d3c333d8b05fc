"""Experiment files, and the grids in them."""

from factorsieve_adapters.experiments.experiment import Experiment, read_experiment

__all__ = ["Experiment", "read_experiment"]
