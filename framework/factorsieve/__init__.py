"""Latent-factor portfolios through one walk-forward loop that cannot see the future."""

from factorsieve.arrays import Bools, Floats, Ints
from factorsieve.contracts.component import Component, files_state
from factorsieve.contracts.covariance import LowRankCovariance, checked_covariance
from factorsieve.contracts.exposure import Exposure
from factorsieve.contracts.factors import Factors, Part, is_constant
from factorsieve.contracts.feasibility import some_portfolio, verify
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.forecaster import Forecaster, Predictor
from factorsieve.contracts.hookspecs import hookimpl
from factorsieve.contracts.kinds import (
    Allocator,
    Combiner,
    Covariance,
    Generator,
    Model,
    Need,
    Ranker,
    Schedule,
    Selector,
    StatefulCombiner,
)
from factorsieve.contracts.limits import Limits, aligned
from factorsieve.contracts.mandate import Mandate
from factorsieve.contracts.outlook import Notes, Outlook
from factorsieve.contracts.track_record import Issued, TrackRecord
from factorsieve.contracts.trading import (
    CostModel,
    CostRates,
    Inputs,
    Member,
    Trader,
    TradingInputs,
)
from factorsieve.contracts.weights import keep_largest, scale_to_gross
from factorsieve.data.assembly import Kind, assemble_panel
from factorsieve.data.cross_section import CrossSection
from factorsieve.data.derived import Period
from factorsieve.data.market import BENCHMARK_ASSET
from factorsieve.data.panel import Panel
from factorsieve.data.simulation import simulate_market
from factorsieve.data.universe import Universe
from factorsieve.engine.backtest import backtest
from factorsieve.engine.capacity import capacity
from factorsieve.engine.combine import combine
from factorsieve.engine.scoring import score
from factorsieve.engine.strategy import Ensemble, Strategy, recommended
from factorsieve.errors import FactorsieveError, InputError, PluginError, located, suggest
from factorsieve.machine import check_memory, usable_cores, usable_memory
from factorsieve.orders import Decision, decide
from factorsieve.repairs import Repair, collected_repairs, record_repair
from factorsieve.results.judgement import Judgement, judge
from factorsieve.results.league import League
from factorsieve.results.paper_tables import risk_table, top_loadings
from factorsieve.results.result import Result
from factorsieve.settings import Settings
from factorsieve.work.cache import Cache

__all__ = [
    "BENCHMARK_ASSET",
    "Allocator",
    "Bools",
    "Cache",
    "Combiner",
    "Component",
    "CostModel",
    "CostRates",
    "Covariance",
    "CrossSection",
    "Decision",
    "Ensemble",
    "Exposure",
    "Factors",
    "FactorsieveError",
    "Floats",
    "Forecast",
    "Forecaster",
    "Generator",
    "InputError",
    "Inputs",
    "Ints",
    "Issued",
    "Judgement",
    "Kind",
    "League",
    "Limits",
    "LowRankCovariance",
    "Mandate",
    "Member",
    "Model",
    "Need",
    "Notes",
    "Outlook",
    "Panel",
    "Part",
    "Period",
    "PluginError",
    "Predictor",
    "Ranker",
    "Repair",
    "Result",
    "Schedule",
    "Selector",
    "Settings",
    "StatefulCombiner",
    "Strategy",
    "TrackRecord",
    "Trader",
    "TradingInputs",
    "Universe",
    "aligned",
    "assemble_panel",
    "backtest",
    "capacity",
    "check_memory",
    "checked_covariance",
    "collected_repairs",
    "combine",
    "decide",
    "files_state",
    "hookimpl",
    "is_constant",
    "judge",
    "keep_largest",
    "located",
    "recommended",
    "record_repair",
    "risk_table",
    "scale_to_gross",
    "score",
    "simulate_market",
    "some_portfolio",
    "suggest",
    "top_loadings",
    "usable_cores",
    "usable_memory",
    "verify",
]
