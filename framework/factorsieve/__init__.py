"""Latent-factor portfolios through one walk-forward loop that cannot see the future."""

from factorsieve.accounting import keep_largest, scale_to_gross
from factorsieve.arrays import Bools, Floats, Ints
from factorsieve.assembly import Kind, assemble_panel
from factorsieve.backtesting import backtest
from factorsieve.cache import Cache
from factorsieve.contracts import (
    Allocator,
    Combiner,
    Covariance,
    Forecaster,
    Generator,
    Inputs,
    Model,
    Need,
    Predictor,
    Ranker,
    Schedule,
    Selector,
)
from factorsieve.covariance import LowRankCovariance
from factorsieve.cross_section import CrossSection
from factorsieve.errors import FactorsieveError, InputError, PluginError
from factorsieve.exhibits import risk_table, top_loadings
from factorsieve.factors import Factors, Part, is_constant
from factorsieve.forecast import Forecast
from factorsieve.hookspecs import hookimpl
from factorsieve.market import BENCHMARK_ASSET
from factorsieve.panel import Panel, Period
from factorsieve.recombining import combine
from factorsieve.repairs import collected_repairs, record_repair
from factorsieve.result import Result
from factorsieve.settings import Component, Settings, files_state
from factorsieve.simulation import simulate_market
from factorsieve.strategy import Ensemble, Strategy, recommended
from factorsieve.universe import Universe

__all__ = [
    "BENCHMARK_ASSET",
    "Allocator",
    "Bools",
    "Cache",
    "Combiner",
    "Component",
    "Covariance",
    "CrossSection",
    "Ensemble",
    "Factors",
    "FactorsieveError",
    "Floats",
    "Forecast",
    "Forecaster",
    "Generator",
    "InputError",
    "Inputs",
    "Ints",
    "Kind",
    "LowRankCovariance",
    "Model",
    "Need",
    "Panel",
    "Part",
    "Period",
    "PluginError",
    "Predictor",
    "Ranker",
    "Result",
    "Schedule",
    "Selector",
    "Settings",
    "Strategy",
    "Universe",
    "assemble_panel",
    "backtest",
    "collected_repairs",
    "combine",
    "files_state",
    "hookimpl",
    "is_constant",
    "keep_largest",
    "recommended",
    "record_repair",
    "risk_table",
    "scale_to_gross",
    "simulate_market",
    "top_loadings",
]
