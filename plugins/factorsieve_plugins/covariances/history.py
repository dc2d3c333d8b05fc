"""Which assets have enough history for a covariance, and how their gaps are filled."""

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Bools, Covariance, Floats, InputError, Ints, Panel, record_repair
from factorsieve_plugins.generators.window import is_covered, moves


class OnHistory(Covariance):
    """A covariance of the assets that have enough returns in the window."""

    coverage: float = Field(default=0.8, gt=0, le=1)
    """The share of the window's returns that an asset needs. The others get no weight."""

    def usable(self, values: Floats) -> Bools:
        """Whether each column has enough returns, and moves."""
        gaps = np.isnan(values)
        counts = len(values) - (gaps if gaps.any() else gaps[:0]).sum(axis=0)
        return self.admitted(counts, moves(values), len(values))

    def admitted(self, counts: Ints, moving: Bools, periods: int) -> Bools:
        """As `usable`, from each asset's number of returns and whether they differ."""
        usable = is_covered(counts, periods, self.coverage) & moving
        if not usable.any():
            raise InputError(
                f"no asset has {self.coverage:.0%} of the window's {periods} returns, at "
                "least two of them different. Start later, shorten the window, or lower the "
                "covariance's 'coverage'."
            )
        record_repair(
            "an asset with too few or constant returns was left out of the covariance",
            (~usable).sum(),
        )
        record_repair(
            "a gap took the asset's mean in the covariance", int((periods - counts) @ usable)
        )
        return usable

    def usable_returns(self, returns: pd.DataFrame) -> tuple[pd.Index, Floats]:
        """The usable assets, and their returns."""
        values = returns.to_numpy()
        usable = self.usable(values)
        # A mask would give column-major order, in which a pass over the periods is slow.
        return returns.columns[usable], values.compress(usable, axis=1)


def horizon(panel: Panel) -> float:
    """How many of the data's own periods pass from one decision to the next."""
    return panel.fine.frequency.per_year / panel.frequency.exact_per_year


def centred(returns: Floats) -> Floats:
    """Deviations X from the mean, 0 in the gaps, stretched so each asset keeps its own variance.

    XᵀX/(T − 1) is positive semi-definite, which a covariance of pairwise overlaps is not.
    """
    deviations = demeaned(returns)
    if (gaps := np.isnan(returns)).any():
        deviations[gaps] = 0
        deviations *= np.sqrt((len(gaps) - 1) / np.maximum(len(gaps) - gaps.sum(axis=0) - 1, 1))
    return deviations


def demeaned(returns: Floats) -> Floats:
    """Deviations from each asset's mean. Gaps stay gaps."""
    mean = returns.mean(axis=0)
    # NumPy's NaN-aware mean is several times slower, so only assets with a gap go through it.
    if (ragged := np.isnan(mean)).any():
        mean[ragged] = np.nanmean(returns[:, ragged], axis=0)
    return np.asarray(returns - mean)


def variances(deviations: Floats) -> Floats:
    """The sample variance of each centred column."""
    return np.asarray(np.einsum("ti,ti->i", deviations, deviations) / (len(deviations) - 1))


def standardised(deviations: Floats) -> tuple[Floats, Floats]:
    """Centred columns at unit variance, and their standard deviations. Zeros stay zeros."""
    scale = np.sqrt(variances(deviations))
    return deviations / np.where(scale > 0, scale, 1.0), scale
