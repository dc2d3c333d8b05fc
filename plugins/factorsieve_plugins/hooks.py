"""Registers the built-in methods, through the same hooks as any plugin."""

import factorsieve_plugins as built_in
from factorsieve import hookimpl


@hookimpl
def factorsieve_generators() -> dict[str, type]:
    return {"cae": built_in.CAE, "managed": built_in.Managed, "pca": built_in.PCA}


@hookimpl
def factorsieve_forecasters() -> dict[str, type]:
    return {
        "bootstrap": built_in.Bootstrap,
        "quantile_boost": built_in.QuantileBoost,
        "chronos": built_in.Chronos,
    }


@hookimpl
def factorsieve_rankers() -> dict[str, type]:
    return {
        "uncertainty": built_in.Uncertainty,
        "volatility": built_in.Volatility,
        "random": built_in.Random,
    }


@hookimpl
def factorsieve_allocators() -> dict[str, type]:
    return {"tangency": built_in.Tangency, "equal_weight": built_in.EqualWeight}


@hookimpl
def factorsieve_selectors() -> dict[str, type]:
    return {"adaptive": built_in.Adaptive, "fixed": built_in.Fixed, "all": built_in.All}


@hookimpl
def factorsieve_combiners() -> dict[str, type]:
    return {"tangency": built_in.TangencyMix, "equal_weight": built_in.EqualMix}
