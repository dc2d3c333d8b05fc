"""Sparse principal components, as the dictionary learning problem of Mairal et al."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from factorsieve import Bools, Floats, record_repair
from factorsieve_plugins.generators.encoding import Encoding
from factorsieve_plugins.generators.held_out import Trials, Tuned
from factorsieve_plugins.generators.pca import principal_directions
from factorsieve_plugins.generators.static import LinearModel
from factorsieve_plugins.generators.window import Window

_ALPHAS = (0.1, 0.2, 0.5, 0.8, 1.0, 1.2, 1.5, 1.8, 2.0, 2.2, 2.5, 2.8, 3.0, 3.5, 4.0, 4.5, 5.0)


@dataclass(frozen=True)
class Projection:
    """An encoder that is linear in the returns."""

    mean: Floats
    portfolios: Floats

    def __call__(self, returns: Floats) -> Floats:
        return np.nan_to_num(returns - self.mean) @ self.portfolios


class SparsePCA(Tuned[float]):
    """Principal components of standardised returns that each hold only some of the assets."""

    alphas: tuple[NonNegativeFloat, ...] = Field(_ALPHAS, min_length=1)
    """The L1 penalties to choose among, on the scale of scikit-learn's `SparsePCA`."""
    max_iterations: PositiveInt = 1000
    """The most rounds of updating the codes and the components in turn."""
    tolerance: PositiveFloat = 1e-8
    """Stop once an iteration lowers the objective by less than this share."""

    @property
    def grid(self) -> Sequence[float]:
        return self.alphas

    def encode(self, trials: Sequence[Trials[float]]) -> list[list[Encoding]]:
        return [self._encode(each.window, np.array(each.settings)) for each in trials]

    def _encode(self, window: Window, alphas: Floats) -> list[Encoding]:
        scores = window.standardise(window.returns)
        encodings = []
        _, components = sparse_components(
            scores, self.factors, alphas, self.max_iterations, self.tolerance
        )
        for rows in components:
            rows = rows[rows.any(axis=1)]
            # With V⁺ the codes are least-squares scores, as in scikit-learn's `transform`.
            portfolios = np.linalg.pinv(rows, 1e-10) / window.deviation[:, None]
            encodings.append(
                Encoding.regressed(Projection(window.mean, portfolios), window.returns)
            )
        return encodings

    def model(self, window: Window, date: pd.Timestamp, encodings: list[Encoding]) -> LinearModel:
        encoder = encodings[0].encoder
        assert isinstance(encoder, Projection)
        portfolios = encoder.portfolios
        if not portfolios.size:
            record_repair("the penalty left no component, so the first principal one was taken")
            leading = principal_directions(window.standardise(window.returns), 1)
            portfolios = leading / window.deviation[:, None]
        lacking = self.factors - portfolios.shape[1]
        record_repair("a factor was dropped, as its component holds no asset", lacking)
        return LinearModel.fitted(window, date, portfolios)


def sparse_components(
    scores: Floats, count: int, alphas: Floats, max_iterations: int, tolerance: float
) -> tuple[Floats, Floats]:
    """U and V that minimise ½‖X − UᵀV‖² + α‖V‖₁ with U's rows in the unit ball, for each α.

    They are alphas × count × periods and alphas × count × assets. From the principal components,
    each iteration solves for one row after another. Since all that drives their slow rotation is
    the penalty, U is also extrapolated, with Nesterov's momentum and a restart when that fails.
    """
    if len(scores) > scores.shape[1]:
        # U lies in the span of the assets' returns, which has fewer dimensions than the periods.
        basis, reduced = np.linalg.qr(scores)
        coordinates, components = sparse_components(
            reduced, count, alphas, max_iterations, tolerance
        )
        return coordinates @ basis.T, components
    scores = np.ascontiguousarray(scores)
    leading = principal_directions(scores, count).T @ scores.T
    leading /= np.linalg.norm(leading, axis=1, keepdims=True)
    final_u: Floats = np.tile(leading, (len(alphas), 1, 1))
    final_v = final_u @ scores
    u, v, before = final_u.copy(), final_v.copy(), final_u.copy()
    active, total = np.arange(len(alphas)), np.square(scores).sum()
    cost, streak = np.full(len(alphas), np.inf), np.zeros(len(alphas))
    for _ in range(max_iterations):
        momentum = (streak / (streak + 3))[:, None, None]
        new_u, new_v = _into_unit_ball(u + momentum * (u - before)), v.copy()
        empty = np.vecdot(v, v) == 0
        _revive(scores, new_u, new_v, empty)
        new_cost = total / 2 + _sweep(scores, new_u, new_v, alphas[active, None])
        gain = cost - new_cost
        worse = gain < 0
        new_u[worse], new_v[worse] = u[worse], v[worse]
        # A revival is a jump from a row whose sign is arbitrary, so it gives no momentum.
        u[empty] = new_u[empty]
        before, u, v = u, new_u, new_v
        small = gain < tolerance * total / 2
        going = ~small | (streak > 0)
        cost, streak = np.minimum(cost, new_cost), np.where(small, 0, streak + 1)
        if not going.all():
            final_u[active], final_v[active] = u, v
            active, u, v, before = active[going], u[going], v[going], before[going]
            cost, streak = cost[going], streak[going]
        if not len(active):
            break
    final_u[active], final_v[active] = u, v
    record_repair("sparse PCA stopped at max_iterations before it had converged", len(active))
    return final_u, final_v


def _sweep(scores: Floats, u: Floats, v: Floats, alphas: Floats) -> Floats:
    """Solve for each row of V and then of U, in place. Gives the objective less ½‖X‖²."""
    gram, products = u @ u.mT, _times(u, scores)
    others = gram * (1 - np.eye(u.shape[1]))
    for k in range(u.shape[1]):
        free = products[:, k] - (others[:, k, None] @ v)[:, 0]
        free -= free.clip(-alphas, alphas)
        np.multiply(free, 1 / np.maximum(gram[:, k, k, None], 1e-12), out=v[:, k])
    gram, products = v @ v.mT, _times(v, scores.T)
    for k in range(u.shape[1]):
        own = np.maximum(gram[:, k, k, None], 1e-12)
        u[:, k] = _into_unit_ball(u[:, k] + (products[:, k] - (gram[:, k, None] @ u)[:, 0]) / own)
    fit = (gram * (u @ u.mT)).sum(axis=(1, 2)) / 2 - (products * u).sum(axis=(1, 2))
    return np.asarray(fit + alphas[:, 0] * np.abs(v).sum(axis=(1, 2)))


def _revive(scores: Floats, u: Floats, v: Floats, empty: Bools) -> None:
    """Point each component that holds no asset at one of the assets that are worst explained."""
    for problem in np.flatnonzero(empty.any(axis=1)):
        residuals = scores.T - v[problem].T @ u[problem]
        worst = _worst_explained(residuals, empty[problem].sum())
        u[problem, empty[problem]] = _into_unit_ball(residuals[worst])


def _worst_explained(residuals: Floats, count: int) -> list[int]:
    """The longest rows. Of equally long ones, that with the most in common with all the rows.

    Returns are standardised, so all the assets that no component holds are tied. Left to rounding
    or to position, the choice among them would depend on the order of the assets.
    """
    errors, gram = np.vecdot(residuals, residuals), residuals.T @ residuals
    common = np.vecdot(residuals @ gram, residuals)
    worst = []
    for _ in range(count):
        tied = np.flatnonzero(errors >= (1 - 1e-9) * errors.max())
        worst.append(int(tied[common[tied].argmax()]))
        errors[worst[-1]] = -np.inf
    return worst


def _times(stack: Floats, matrix: Floats) -> Floats:
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)


def _into_unit_ball(rows: Floats) -> Floats:
    return np.asarray(rows / np.sqrt(np.maximum(np.vecdot(rows, rows), 1))[..., None])
