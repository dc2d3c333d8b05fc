"""What `min_variance` and `mean_variance` share: a covariance, constraints and trading."""

from abc import abstractmethod
from contextvars import Context
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from factorsieve import (
    Covariance,
    Exposure,
    Factors,
    Floats,
    Forecast,
    Inputs,
    Limits,
    Mandate,
    Need,
    Outlook,
    Panel,
    TradingInputs,
    aligned,
    verify,
)
from factorsieve_plugins.allocators.optimised import Optimised
from factorsieve_plugins.solvers.mandated import FactorRisk, Mandated
from factorsieve_plugins.solvers.risk import Risk
from factorsieve_plugins.traders.optimise import Optimise


class Optimiser(Optimised):
    """Maximises μᵀw − ½·risk_aversion·wᵀΣw − trading costs, under constraints."""

    covariance: Covariance
    """How Σ is estimated."""
    long_only: bool = False
    """Allow no short positions."""
    net: float | None = 1.0
    """The sum of the weights. None leaves it free."""
    max_gross: PositiveFloat | None = None
    """The most that Σ|weight| may be."""
    min_weight: float | None = None
    """The lower bound on every weight."""
    max_weight: float | None = None
    """The upper bound on every weight."""
    exposures: tuple[Exposure, ...] = ()
    """Limits on sectors or characteristics, such as `[{column = "sector", max = 0.25}]`."""
    max_turnover: float | None = Field(default=None, ge=0)
    """The most Σ|trade| on a date. It gives way to the first purchase and to forced trades."""
    cost_bps: float | None = Field(default=None, ge=0)
    """A flat cost to weigh against one period's gain. By default none, but under a mandate."""
    risk_aversion: PositiveFloat = 10.0
    """The price of variance, against expected return and trading costs."""

    @model_validator(mode="after")
    def _limits_agree(self) -> Self:
        self.limits(None)
        return self

    @abstractmethod
    def expected_returns(self, inputs: Inputs, assets: pd.Index) -> Floats:
        """μ, per period."""

    @property
    def needs(self) -> frozenset[Need]:
        return self.covariance.needs

    def limits(self, mandate: Mandate | None) -> Mandate:
        return (mandate or Mandate()).filled(
            long_only=self.long_only,
            net="free" if self.net is None else self.net,
            gross=self.max_gross,
            max_weight=self.max_weight,
            # Its own `max_weight` bounds only long positions.
            min_weight="free" if self._caps_longs_only(mandate) else self.min_weight,
            max_turnover=self.max_turnover,
            exposures=tuple(each.model_copy(update={"active": False}) for each in self.exposures)
            if mandate and mandate.benchmark
            else self.exposures,
            max_positions=self.position_limit,
        )

    def check(self, panel: Panel) -> None:
        self.covariance.check(panel)

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        risk, means = self._estimates(Inputs(panel, factors, forecast, chosen))
        means = means / self.risk_aversion
        if not self.exposures and {self.max_gross, self.min_weight, self.max_weight} == {None}:
            return pd.Series(risk.optimum(means, self.long_only, self.net), risk.assets, copy=False)
        # The desk records the repairs of the limits. An empty context records none.
        limits = Context().run(Limits.of, self.limits(None), panel, risk.assets)
        parts, free = FactorRisk(*risk.low_rank()), np.zeros((4, len(means)))
        problem = Mandated(limits, parts, means, free[0], free, limits.lower, limits.upper)
        weights = problem.solve(1.0).weights
        verify(limits, weights)
        return pd.Series(weights, risk.assets)

    def outlook(self, inputs: Inputs) -> Outlook:
        # `allocate` has recorded the repairs of this step.
        risk, means = Context().run(self._estimates, inputs)
        return Outlook(pd.Series(means, risk.assets), risk.labelled(), self.risk_aversion)

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        if inputs.has_mandate or self.cost_bps:
            return super().rebalance(target, holdings, inputs)
        limits = inputs.limits
        wanted = np.where(limits.frozen, limits.held, aligned(target, limits.assets))
        if self.max_turnover is None and not limits.broken(wanted):
            return target
        return Optimise(cost_bps=0).rebalance(target, holdings, inputs)

    def _caps_longs_only(self, mandate: Mandate | None) -> bool:
        overruled = mandate is not None and mandate.max_weight is not None
        return self.max_weight is not None and self.min_weight is None and not overruled

    def _estimates(self, inputs: Inputs) -> tuple[Risk, Floats]:
        """Σ and μ."""
        risk = Risk.of(self.covariance.estimate(inputs.panel, inputs.factors, inputs.chosen))
        return risk, self.expected_returns(inputs, risk.assets)
