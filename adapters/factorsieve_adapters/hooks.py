"""Registers the components that wrap other libraries' models, and the data sources."""

from factorsieve import hookimpl
from factorsieve_adapters.gluon import GluonTS
from factorsieve_adapters.scikit import SklearnCovariance, SklearnGenerator


@hookimpl
def factorsieve_generators() -> dict[str, type]:
    return {"sklearn": SklearnGenerator}


@hookimpl
def factorsieve_forecasters() -> dict[str, type]:
    return {"gluonts": GluonTS}


@hookimpl
def factorsieve_covariances() -> dict[str, type]:
    return {"sklearn": SklearnCovariance}


@hookimpl
def factorsieve_sources() -> dict[str, str]:
    return {"french": "factorsieve_adapters.french:download_french"}
