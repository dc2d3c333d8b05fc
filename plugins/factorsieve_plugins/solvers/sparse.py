"""The best portfolio of a limited number of assets, net of the cost of trading to it.

    max  αᵀw − ½|Lᵀw|² − ½Σdᵢwᵢ² − cost·Σ|wᵢ − heldᵢ|

Given prices y on the exposures Lᵀw and ν on the gross exposure, each asset's best weight has a
closed form, and the best assets are those that gain most from being held. So the search is over
the K + 1 prices, whatever the number of assets. The limit makes the problem non-convex: the
choice of assets is near the best, and the weights are then the best for that choice.
"""

from typing import NamedTuple

import numpy as np

from factorsieve import Floats, Ints, scale_to_gross


class Book(NamedTuple):
    """The problem's terms, a row per asset."""

    alpha: Floats
    root: Floats
    specific: Floats
    held: Floats

    def take(self, rows: Ints) -> "Book":
        return Book(*(part[rows] for part in self))


def sparse_optimum(book: Book, limit: int, cost: float, gross: float) -> Floats:
    """Weights with Σ|w| = `gross`, at the risk aversion that gives so much when trading is free."""
    free = _Dual(book._replace(held=np.zeros(len(book.held))), limit, 0.0, None)
    weights, prices = free.solve(np.zeros(book.root.shape[1] + 1))
    if (size := np.abs(weights).sum()) and cost and book.held.any():
        costly = _Dual(book._replace(held=book.held * size / gross), limit, cost, size)
        weights, _ = costly.solve(prices)
    return scale_to_gross(weights, gross)


class _Dual:
    def __init__(self, book: Book, limit: int, cost: float, gross: float | None) -> None:
        self.book, self.limit, self.cost, self.gross = book, limit, cost, gross
        share = min(1, limit / len(book.held))
        curvature = share * (1 / book.specific) @ np.square(book.root)
        # In these units the dual's curvature is near 1 along every price.
        self.units = np.append(1 + curvature, share * np.sum(1 / book.specific)) ** -0.5

    def solve(self, start: Floats) -> tuple[Floats, Floats]:
        """The weights, and the prices at which they are the best."""
        prices = self._minimise(self.book, start, 20)
        chosen = self._best(self._respond(self.book, prices)[1])
        few = self.book.take(chosen)
        prices = self._minimise(few, prices, 60)
        weights = np.zeros(len(self.book.held))
        weights[chosen] = self._respond(few, prices)[0]
        return weights, prices

    def _minimise(self, book: Book, start: Floats, iterations: int) -> Floats:
        from scipy.optimize import minimize

        def dual(scaled: Floats) -> tuple[float, Floats]:
            prices = scaled * self.units
            weights, gains = self._respond(book, prices)
            best, y = self._best(gains), prices[:-1]
            slack = 0.0 if self.gross is None else self.gross - np.abs(weights[best]).sum()
            value = y @ y / 2 + gains[best].sum() + prices[-1] * (self.gross or 0.0)
            return value, np.append(y - weights[best] @ book.root[best], slack) * self.units

        found = minimize(
            dual,
            start / self.units,
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": iterations, "ftol": 1e-12, "gtol": 1e-7},
        )
        return np.asarray(found.x * self.units)

    def _respond(self, book: Book, prices: Floats) -> tuple[Floats, Floats]:
        """Each asset's best weight at these prices, and what that gains over holding none."""
        _, root, d, held = book
        sides = np.array([[1.0], [-1.0]])
        slope, own = sides * (book.alpha - root @ prices[:-1]) - prices[-1], sides * held
        sizes = np.maximum(own.clip((slope - self.cost) / d, (slope + self.cost) / d), 0)
        gains = sizes * (slope - d * sizes / 2) - self.cost * (np.abs(sizes - own) - np.abs(own))
        return np.where(gains[0] >= gains[1], sizes[0], -sizes[1]), gains.max(axis=0)

    def _best(self, gains: Floats) -> Ints:
        if len(gains) <= self.limit:
            return np.arange(len(gains))
        return np.sort(np.argpartition(gains, -self.limit)[-self.limit :])
