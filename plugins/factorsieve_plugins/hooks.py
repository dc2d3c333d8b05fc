"""Registers the built-in methods, through the same hooks as any plugin."""

import factorsieve_plugins as built_in
from factorsieve import hookimpl


@hookimpl
def factorsieve_generators() -> dict[str, type]:
    return {
        "cae": built_in.CAE,
        "managed": built_in.Managed,
        "random_features": built_in.RandomFeatures,
        "series": built_in.Series,
        "ipca": built_in.IPCA,
        "asymmetric_ae": built_in.AsymmetricAE,
        "symmetric_ae": built_in.SymmetricAE,
        "rank_ae": built_in.RankAE,
        "pca": built_in.PCA,
        "sparse_pca": built_in.SparsePCA,
        "observed": built_in.Observed,
    }


@hookimpl
def factorsieve_forecasters() -> dict[str, type]:
    return {
        "scaled": built_in.Scaled,
        "momentum": built_in.Momentum,
        "pool": built_in.Pool,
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
    return {
        "sparse_tangency": built_in.SparseTangency,
        "tangency": built_in.Tangency,
        "min_variance": built_in.MinVariance,
        "mean_variance": built_in.MeanVariance,
        "score": built_in.Score,
        "equal_weight": built_in.EqualWeight,
        "value_weight": built_in.ValueWeight,
    }


@hookimpl
def factorsieve_covariances() -> dict[str, type]:
    return {
        "factor": built_in.FactorCovariance,
        "sample": built_in.SampleCovariance,
        "linear_shrinkage": built_in.LinearShrinkage,
        "nonlinear_shrinkage": built_in.NonlinearShrinkage,
        "blend": built_in.Blend,
        "statistical": built_in.Statistical,
        "dynamic": built_in.Dynamic,
        "dcc": built_in.DCC,
    }


@hookimpl
def factorsieve_selectors() -> dict[str, type]:
    return {
        "cautious": built_in.Cautious,
        "adaptive": built_in.Adaptive,
        "fixed": built_in.Fixed,
        "all": built_in.All,
    }


@hookimpl
def factorsieve_traders() -> dict[str, type]:
    return {"optimise": built_in.Optimise, "direct": built_in.Direct, "rescaled": built_in.Rescaled}


@hookimpl
def factorsieve_cost_models() -> dict[str, type]:
    return {"proportional": built_in.Proportional, "impact": built_in.Impact}


@hookimpl
def factorsieve_combiners() -> dict[str, type]:
    return {
        "tangency": built_in.TangencyMix,
        "min_variance": built_in.MinVarianceMix,
        "equal_weight": built_in.EqualMix,
        "leader": built_in.Leader,
        "exponential": built_in.ExponentialWeights,
        "stack": built_in.Stack,
        "scheduled": built_in.Scheduled,
    }
