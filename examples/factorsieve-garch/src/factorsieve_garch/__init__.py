"""A GARCH forecaster for factorsieve: a factor's uncertainty follows its recent volatility."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from factorsieve import Floats, Forecast, Forecaster, hookimpl, is_constant, record_repair

Level = Annotated[float, Field(gt=0, lt=1)]


class Fit(NamedTuple):
    """The parameters that `arch` found for returns divided by `scale`."""

    parameters: Floats
    scale: float


class Garch(Forecaster):
    """A constant mean with GARCH variance per factor, estimated at refits and filtered between."""

    p: PositiveInt = 1
    """Lags of the squared shock."""
    o: NonNegativeInt = 0
    """Lags of the squared negative shock. With 1, the model is GJR-GARCH."""
    q: NonNegativeInt = 1
    """Lags of the variance."""
    distribution: Literal["normal", "t", "skewt", "ged"] = "normal"
    """Of the standardised shocks."""
    levels: frozenset[Level] = Field(default=frozenset({0.05, 0.25, 0.75, 0.95}), min_length=1)
    """The levels of the quantiles."""
    min_history: int = Field(default=36, ge=10)
    """A factor with fewer periods at a refit gets its sample mean and quantiles until the next."""

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        return self.train(history, rng).forecast(history, rng)

    def train(self, history: pd.DataFrame, rng: np.random.Generator) -> "Filter":
        if len(history) < self.min_history:
            record_repair("a short history got its sample quantiles", history.shape[1])
            return Filter(self, {})
        constant = is_constant(history)
        record_repair("a constant factor got its sample quantiles", int(constant.sum()))
        fits: dict[Hashable, Fit] = {}
        for name, returns in history.loc[:, ~constant].items():
            # The optimiser's tolerances suit a variance near 1, far above that of returns.
            scale = float(returns.std())
            # `arch` edits the warning filters, and a failed search is reported by its flag.
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                fit = self.model(returns.to_numpy() / scale).fit(disp="off", show_warning=False)
            if fit.convergence_flag:
                record_repair("a factor whose fit did not converge got its sample quantiles")
            else:
                fits[name] = Fit(fit.params.to_numpy(), scale)
        return Filter(self, fits)

    def model(self, returns: Floats) -> Any:
        """The `arch` model of one series. Importing it here keeps the listing of plugins fast."""
        from arch import arch_model

        return arch_model(
            returns, p=self.p, o=self.o, q=self.q, dist=self.distribution, rescale=False
        )


@dataclass(frozen=True)
class Filter:
    """Runs the variance recursion over the latest history, with the last refit's parameters."""

    settings: Garch
    fits: dict[Hashable, Fit]

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        levels = sorted(self.settings.levels)
        table = np.column_stack(
            [self._next(name, returns.to_numpy(), levels) for name, returns in history.items()]
        )
        return Forecast(
            center=pd.Series(table[0], history.columns),
            quantiles=pd.DataFrame(table[1:], levels, history.columns),
        )

    def _next(self, name: Hashable, returns: Floats, levels: list[float]) -> Floats:
        """The mean μ, then each quantile μ + σ·F⁻¹(level)."""
        if name not in self.fits:
            return np.append(returns.mean(), np.quantile(returns, levels))
        parameters, scale = self.fits[name]
        model = self.settings.model(returns / scale)
        ahead = model.fix(parameters).forecast(horizon=1)
        shape = parameters[len(parameters) - model.distribution.num_params :]
        shocks = np.append(0.0, model.distribution.ppf(np.array(levels), shape))
        mean, variance = ahead.mean.iloc[-1, 0], ahead.variance.iloc[-1, 0]
        return np.asarray(scale * (mean + np.sqrt(variance) * shocks))


@hookimpl
def factorsieve_forecasters() -> dict[str, type]:
    return {"garch": Garch}
