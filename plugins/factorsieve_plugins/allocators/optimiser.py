"""What `min_variance` and `mean_variance` share: a covariance, constraints and trading."""

from abc import abstractmethod
from contextvars import Context
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from factorsieve import (
    Allocator,
    Covariance,
    Factors,
    Floats,
    Forecast,
    InputError,
    Inputs,
    Need,
    Panel,
    record_repair,
)
from factorsieve_plugins.allocators.exposures import Exposure
from factorsieve_plugins.solvers.risk import Risk

if TYPE_CHECKING:
    from factorsieve_plugins.solvers.convex import Problem


class Optimiser(Allocator):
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
    cost_bps: float = Field(default=0.0, ge=0)
    """The cost that the optimiser weighs against a trade. The backtest charges its own."""
    risk_aversion: PositiveFloat = 10.0
    """The price of variance, against expected return and trading costs."""

    @model_validator(mode="after")
    def _long_only_invests(self) -> Self:
        if self.long_only and self.net is not None and self.net <= 0:
            raise InputError(f"long_only needs a positive 'net', not {self.net}.")
        return self

    @abstractmethod
    def expected_returns(self, inputs: Inputs, assets: pd.Index) -> Floats:
        """μ, per period."""

    @property
    def needs(self) -> frozenset[Need]:
        return self.covariance.needs

    @property
    def minds_holdings(self) -> bool:
        overridden = type(self).rebalance is not Optimiser.rebalance
        return overridden or self.max_turnover is not None or bool(self.cost_bps)

    def check(self, panel: Panel) -> None:
        self.covariance.check(panel)
        for exposure in self.exposures:
            panel.column(exposure.column)

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        inputs = Inputs(panel, factors, forecast, chosen)
        risk, means = self._estimates(inputs)
        if self.exposures or {self.max_gross, self.min_weight, self.max_weight} != {None}:
            return self._solve(self._problem(panel, risk, means), risk.assets)
        return pd.Series(risk.optimum(means, self.long_only, self.net), risk.assets, copy=False)

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: Inputs
    ) -> "pd.Series[float]":
        limit = self.max_turnover
        if limit is not None and holdings.empty:
            record_repair("a purchase from cash was not held to max_turnover")
            limit = None
        if limit is None and not self.cost_bps:
            return target
        # `allocate` has recorded the repairs of these steps. An empty context records none.
        risk, means = Context().run(self._estimates, inputs)
        problem = Context().run(self._problem, inputs.panel, risk, means)
        if limit is not None:
            limit -= float(holdings[~holdings.index.isin(risk.assets)].abs().sum())
        held = holdings.reindex(risk.assets, fill_value=0.0).to_numpy()
        problem.trade_from(held, self.cost_bps / 1e4 / self.risk_aversion, limit)
        return self._solve(problem, risk.assets)

    def _estimates(self, inputs: Inputs) -> tuple[Risk, Floats]:
        """Σ, and μ over the risk aversion."""
        risk = Risk.of(self.covariance.estimate(inputs.panel, inputs.factors, inputs.chosen))
        return risk, self.expected_returns(inputs, risk.assets) / self.risk_aversion

    def _problem(self, panel: Panel, risk: Risk, means: Floats) -> "Problem":
        from factorsieve_plugins.solvers.convex import Problem

        problem = Problem(risk, means)
        weights = problem.weights
        problem.bound(f"net = {self.net}", np.ones(len(means)) @ weights, self.net, self.net)
        problem.bound("long_only", weights, 0.0 if self.long_only else None, None)
        problem.bound(f"min_weight = {self.min_weight}", weights, self.min_weight, None)
        problem.bound(f"max_weight = {self.max_weight}", weights, None, self.max_weight)
        problem.bound_gross(f"max_gross = {self.max_gross}", self.max_gross)
        for exposure in self.exposures:
            values = exposure.rows(panel, risk.assets) @ weights
            problem.bound(str(exposure), values, exposure.min, exposure.max)
        return problem

    def _solve(self, problem: "Problem", assets: pd.Index) -> "pd.Series[float]":
        weights = pd.Series(problem.solve(), assets).clip(self.min_weight, self.max_weight)
        return weights.clip(lower=0.0) if self.long_only else weights
