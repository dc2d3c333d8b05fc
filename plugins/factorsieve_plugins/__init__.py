"""The built-in methods. Heavy libraries load when a method runs, not when it is imported."""

from factorsieve_plugins.allocators.plain import EqualWeight
from factorsieve_plugins.allocators.tangency import Tangency
from factorsieve_plugins.combiners.mixes import EqualMix, TangencyMix
from factorsieve_plugins.forecasters.bootstrap import Bootstrap
from factorsieve_plugins.forecasters.chronos import Chronos
from factorsieve_plugins.forecasters.quantile_boost import QuantileBoost
from factorsieve_plugins.generators.cae import CAE
from factorsieve_plugins.generators.managed import Managed
from factorsieve_plugins.generators.pca import PCA
from factorsieve_plugins.rankers.scores import Random, Uncertainty, Volatility
from factorsieve_plugins.selectors.adaptive import Adaptive
from factorsieve_plugins.selectors.fixed import All, Fixed

__all__ = [
    "Adaptive",
    "All",
    "Bootstrap",
    "CAE",
    "Chronos",
    "EqualMix",
    "EqualWeight",
    "Fixed",
    "Managed",
    "PCA",
    "QuantileBoost",
    "Random",
    "Tangency",
    "TangencyMix",
    "Uncertainty",
    "Volatility",
]
