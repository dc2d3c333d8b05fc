"""Principal components of standardised returns."""

from typing import Any

import numpy as np
from pydantic import PositiveInt

from factorsieve import Floats, Panel, record_repair
from factorsieve_plugins.generators.static import LinearModel
from factorsieve_plugins.generators.window import OnReturns, usable_window


class PCA(OnReturns):
    """Principal components of standardised returns."""

    factors: PositiveInt = 5
    """K. A window with fewer dimensions gives as many as it has."""

    @property
    def min_periods(self) -> int:
        return self.factors + 2

    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> LinearModel:
        window = usable_window(panel, self.coverage)
        directions = principal_directions(window.standardise(window.returns), self.factors)
        lacking = self.factors - directions.shape[1]
        record_repair("a factor was dropped, as the returns have too few dimensions", lacking)
        return LinearModel.fitted(window, panel.date, directions / window.deviation[:, None])


def principal_directions(centred: Floats, count: int) -> Floats:
    """The leading right singular vectors as assets × count, from the smaller Gram matrix."""
    from scipy.linalg import eigh

    wide = centred.shape[1] > len(centred)
    gram = centred @ centred.T if wide else centred.T @ centred
    top = (max(0, len(gram) - count), len(gram) - 1)
    values, vectors = eigh(gram, subset_by_index=top, check_finite=False)
    kept = np.flatnonzero(values > 1e-12 * values[-1])[::-1]
    return centred.T @ vectors[:, kept] / np.sqrt(values[kept]) if wide else vectors[:, kept]
