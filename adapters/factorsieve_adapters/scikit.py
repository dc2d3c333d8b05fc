"""Estimators from outside as components: scikit-learn transformers and covariance estimators."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import PositiveInt

from factorsieve import Bools, Floats, InputError, Model, Panel, record_repair
from factorsieve_adapters.wrapping import Wrapper, require
from factorsieve_plugins import (
    EncodedModel,
    Encoding,
    LinearModel,
    OnReturns,
    Window,
    WithoutFactors,
    standardised,
    usable_window,
)

__all__ = ["SklearnCovariance", "SklearnGenerator"]

_DROPPED = "a factor was dropped, as the returns have too few dimensions"


def _fit(estimator: Any, values: Floats, rng: np.random.Generator) -> None:
    """Seed every unseeded step and fit. Warnings, such as of no convergence, are recorded."""
    for name, value in sorted(estimator.get_params().items()):
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: int(rng.integers(2**32))})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator.fit(values.copy())
    for category in dict.fromkeys(warning.category for warning in caught):
        record_repair(f"{type(estimator).__name__} was used despite a {category.__name__}")


def _checked(wrapper: Wrapper, what: str, *methods: str) -> Any:
    require("sklearn", "sklearn")
    estimator = wrapper.build()
    if lacking := [name for name in ("get_params", *methods) if not hasattr(estimator, name)]:
        raise InputError(
            f"{type(estimator).__name__} is not a scikit-learn {what}: "
            f"it has no method {lacking[0]!r}."
        )
    return estimator


@dataclass(frozen=True)
class _Encoder:
    transformer: Any
    window: Window
    kept: Bools | slice

    def __call__(self, returns: Floats) -> Floats:
        codes = self.transformer.transform(self.window.standardise(returns))
        dense = codes.toarray() if hasattr(codes, "toarray") else codes
        return np.asarray(dense, float)[:, self.kept]


class SklearnGenerator(Wrapper, OnReturns):
    """Factors from any scikit-learn transformer of standardised returns, periods × assets.

    A linear transformer's factors are exact portfolios. Any other's are traded through their
    mimicking portfolios.
    """

    estimator: Any = "sklearn.decomposition:PCA"
    """A transformer or pipeline, or its import string. Each fit takes an unfitted copy."""
    factors: PositiveInt = 5
    """K, where the transformer, or a pipeline's last step, leaves `n_components` unset."""

    @property
    def min_periods(self) -> int:
        return self.factors + 2

    def check(self, panel: Panel) -> None:
        _checked(self, "transformer", "fit", "transform")
        super().check(panel)

    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> Model:
        transformer = _checked(self, "transformer", "fit", "transform")
        window = usable_window(panel, self.coverage)
        last = transformer[-1] if hasattr(transformer, "steps") else transformer
        if last.get_params().get("n_components", 0) is None:
            count = min(self.factors, len(window.returns) - 1, len(window.assets))
            record_repair(_DROPPED, self.factors - count)
            last.set_params(n_components=count)
        _fit(transformer, window.standardise(window.returns), rng)
        encoder = _Encoder(transformer, window, slice(None))
        spread = np.ptp(encoder(window.returns), axis=0)
        if not (moving := spread > 1e-9 * spread.max()).any():
            raise InputError(f"{type(transformer).__name__} gave no factor that moves.")
        record_repair(_DROPPED, int((~moving).sum()))
        encoder = replace(encoder, kept=moving)
        if (portfolios := _exact_portfolios(encoder, window)) is not None:
            return LinearModel.fitted(window, panel.date, portfolios)
        return EncodedModel.fitted(window, panel.date, Encoding.regressed(encoder, window.returns))


def _exact_portfolios(encoder: _Encoder, window: Window) -> Floats | None:
    """The encoder's slopes at the mean, assets × factors, if they reproduce all its codes."""
    step, origin = 0.01 * window.deviation, encoder(window.mean[None])
    slopes = (encoder(window.mean + np.diag(step)) - origin) / step[:, None]
    codes = encoder(window.returns) - origin
    error = np.abs((window.filled - window.mean) @ slopes - codes)
    return slopes if (error <= 1e-7 * np.ptp(codes, axis=0)).all() else None


class SklearnCovariance(Wrapper, WithoutFactors):
    """Any scikit-learn or skfolio covariance estimator, fitted to the window's centred returns."""

    estimator: Any = "sklearn.covariance:OAS"
    """An estimator that sets `covariance_`, or its import string. An unset seed is fixed."""
    standardise: bool = False
    """Fit at unit variances and rescale, for penalties that assume them, as `GraphicalLasso`'s."""

    def check(self, panel: Panel) -> None:
        _checked(self, "covariance estimator", "fit")
        super().check(panel)

    def matrix(self, deviations: Floats) -> Floats:
        estimator = _checked(self, "covariance estimator", "fit")
        values, scale = standardised(deviations) if self.standardise else (deviations, np.ones(1))
        _fit(estimator, values, np.random.default_rng(0))
        if not hasattr(estimator, "covariance_"):
            raise InputError(
                f"{type(estimator).__name__} is not a covariance estimator: "
                "fitting it sets no 'covariance_'."
            )
        return np.asarray(estimator.covariance_ * np.outer(scale, scale))
