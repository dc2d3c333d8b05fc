"""Constrained mean-variance problems, through cvxpy."""

import warnings
from collections.abc import Iterable
from typing import Any

import cvxpy
import numpy as np

from factorsieve import Floats, InputError, PluginError, record_repair
from factorsieve_plugins.solvers.risk import Risk

cp: Any = cvxpy  # Type checkers cannot see its atoms.

_TOLERANCE = 1e-11
_DUST = 1e-8


class Problem:
    """argmin ½wᵀΣw − μᵀw + cost·‖w − held‖₁, under constraints that have names."""

    def __init__(self, risk: Risk, means: Floats) -> None:
        self.weights = weights = cp.Variable(len(means))
        self._limits: dict[str, list[Any]] = {}
        self._held: Floats = np.zeros(len(means))
        # Variances per period are tiny against the solver's tolerances.
        self._scale = scale = 100 / risk.mean_variance
        if risk.specific is None:
            variance = cp.quad_form(weights, scale * risk.matrix, assume_PSD=True)
        else:
            variance = (scale * risk.specific) @ cp.square(weights)
            if risk.matrix.size:
                variance += cp.sum_squares(np.sqrt(scale) * risk.matrix.T @ weights)
        self._objective = variance / 2 - (scale * means) @ weights

    def bound(self, name: str, value: Any, low: float | None, high: float | None) -> None:
        """Keep each element of an expression in the weights within the bounds that are set."""
        if low is not None and low == high:
            self._limits[name] = [value == low]
        elif low is not None or high is not None:
            self._limits[name] = [value >= low] if low is not None else []
            self._limits[name] += [value <= high] if high is not None else []

    def bound_gross(self, name: str, high: float | None) -> None:
        """Σ|w| ≤ `high`."""
        self.bound(name, cp.norm1(self.weights), None, high)

    def trade_from(self, held: Floats, cost: float, limit: float | None) -> None:
        """Charge for ‖w − held‖₁ and bound it. Call it after the other constraints are set."""
        self._held, traded = held, cp.norm1(self.weights - held)
        if cost:
            self._objective += self._scale * cost * traded
        if limit is not None:
            least = self._minimise(traded)
            if least > limit + _DUST:
                record_repair("forced trades exceeded max_turnover, so the fewest were made")
            self.bound("max_turnover", traded, None, max(limit, least + _DUST))

    def solve(self) -> Floats:
        """The optimum, without the specks of positions and trades that the solver leaves."""
        self._minimise(self._objective)
        weights = np.asarray(self.weights.value)
        weights = np.where(np.abs(weights - self._held) < _DUST, self._held, weights)
        return np.where(np.abs(weights) < _DUST, 0.0, weights)

    def _minimise(self, objective: Any) -> float:
        problem = self._solved(objective, self._limits)
        if problem.status == cp.OPTIMAL_INACCURATE:
            record_repair("the solver met only its looser tolerance")
        elif problem.status != cp.OPTIMAL:
            if self._is_feasible(self._limits):
                raise PluginError(f"the solver ended with the status {problem.status!r}.")
            raise InputError(
                f"no portfolio of these {len(self._held)} assets meets "
                f"{' and '.join(self._conflict())}. Loosen one of them or widen the universe."
            )
        return float(problem.value)

    def _conflict(self) -> list[str]:
        """Constraints that cannot hold together, none of which can be spared."""
        names = list(self._limits)
        for name in self._limits:
            others = [other for other in names if other != name]
            if others and not self._is_feasible(others):
                names = others
        return names

    def _is_feasible(self, names: Iterable[str]) -> bool:
        return self._solved(0, names).status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)

    def _solved(self, objective: Any, names: Iterable[str]) -> Any:
        constraints = [each for name in names for each in self._limits[name]]
        problem: Any = cp.Problem(cp.Minimize(objective), constraints)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            problem.solve(
                cp.CLARABEL, tol_gap_abs=_TOLERANCE, tol_gap_rel=_TOLERANCE, tol_feas=1e-9
            )
        return problem
