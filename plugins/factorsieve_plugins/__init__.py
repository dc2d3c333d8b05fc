"""The built-in methods. Heavy libraries load when a method runs, not when it is imported."""

from factorsieve import Exposure
from factorsieve_plugins.allocators.mean_variance import MeanVariance
from factorsieve_plugins.allocators.min_variance import MinVariance
from factorsieve_plugins.allocators.optimiser import Optimiser
from factorsieve_plugins.allocators.plain import EqualWeight, ValueWeight
from factorsieve_plugins.allocators.score import Score
from factorsieve_plugins.allocators.sparse_tangency import SparseTangency
from factorsieve_plugins.allocators.tangency import Tangency
from factorsieve_plugins.combiners.mixes import EqualMix, MinVarianceMix, TangencyMix
from factorsieve_plugins.combiners.online import ExponentialWeights, Leader
from factorsieve_plugins.combiners.scheduled import Scheduled
from factorsieve_plugins.combiners.stacking import Stack
from factorsieve_plugins.costs.impact import Impact
from factorsieve_plugins.costs.proportional import Proportional
from factorsieve_plugins.covariances.blend import Blend
from factorsieve_plugins.covariances.dcc import DCC
from factorsieve_plugins.covariances.dynamic import Dynamic
from factorsieve_plugins.covariances.factor import FactorCovariance
from factorsieve_plugins.covariances.history import OnHistory, standardised
from factorsieve_plugins.covariances.shrinkage import (
    LinearShrinkage,
    NonlinearShrinkage,
    SampleCovariance,
    WithoutFactors,
)
from factorsieve_plugins.covariances.statistical import Statistical
from factorsieve_plugins.forecasters.bootstrap import Bootstrap
from factorsieve_plugins.forecasters.chronos.forecaster import Chronos
from factorsieve_plugins.forecasters.covariates import Scaling, values_of
from factorsieve_plugins.forecasters.levels import DECILES, Levels
from factorsieve_plugins.forecasters.momentum import Momentum
from factorsieve_plugins.forecasters.pool import Pool
from factorsieve_plugins.forecasters.quantile_boost import QuantileBoost
from factorsieve_plugins.forecasters.scaled import Scaled
from factorsieve_plugins.generators.autoencoders.generators import AsymmetricAE, RankAE, SymmetricAE
from factorsieve_plugins.generators.cae.generator import CAE
from factorsieve_plugins.generators.encoding import EncodedModel, Encoding
from factorsieve_plugins.generators.ipca import IPCA
from factorsieve_plugins.generators.managed import Managed
from factorsieve_plugins.generators.observed import Observed
from factorsieve_plugins.generators.pca import PCA
from factorsieve_plugins.generators.random_features import RandomFeatures
from factorsieve_plugins.generators.series import Series
from factorsieve_plugins.generators.sparse_pca import SparsePCA
from factorsieve_plugins.generators.static import LinearModel
from factorsieve_plugins.generators.window import OnReturns, Window, usable_window
from factorsieve_plugins.pytorch.devices import OnDevice
from factorsieve_plugins.rankers.scores import Random, Uncertainty, Volatility
from factorsieve_plugins.selectors.adaptive import Adaptive
from factorsieve_plugins.selectors.cautious import Cautious
from factorsieve_plugins.selectors.fixed import All, Fixed
from factorsieve_plugins.traders.direct import Direct
from factorsieve_plugins.traders.optimise import Optimise
from factorsieve_plugins.traders.rescaled import Rescaled

SELF_CONTAINED = True
"""They read only what they are handed and the files that they declare, so runs may be cached."""

__all__ = [
    "CAE",
    "DCC",
    "DECILES",
    "IPCA",
    "PCA",
    "Adaptive",
    "All",
    "AsymmetricAE",
    "Blend",
    "Bootstrap",
    "Cautious",
    "Chronos",
    "Direct",
    "Dynamic",
    "EncodedModel",
    "Encoding",
    "EqualMix",
    "EqualWeight",
    "ExponentialWeights",
    "Exposure",
    "FactorCovariance",
    "Fixed",
    "Impact",
    "Leader",
    "Levels",
    "LinearModel",
    "LinearShrinkage",
    "Managed",
    "MeanVariance",
    "MinVariance",
    "MinVarianceMix",
    "Momentum",
    "NonlinearShrinkage",
    "Observed",
    "OnDevice",
    "OnHistory",
    "OnReturns",
    "Optimise",
    "Optimiser",
    "Pool",
    "Proportional",
    "QuantileBoost",
    "Random",
    "RandomFeatures",
    "RankAE",
    "Rescaled",
    "SampleCovariance",
    "Scaled",
    "Scaling",
    "Scheduled",
    "Score",
    "Series",
    "SparsePCA",
    "SparseTangency",
    "Stack",
    "Statistical",
    "SymmetricAE",
    "Tangency",
    "TangencyMix",
    "Uncertainty",
    "ValueWeight",
    "Volatility",
    "Window",
    "WithoutFactors",
    "standardised",
    "usable_window",
    "values_of",
]
