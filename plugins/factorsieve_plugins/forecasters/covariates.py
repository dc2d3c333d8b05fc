"""What covariates have said so far about each factor's next return."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorsieve import Floats
from factorsieve_plugins.forecasters.moving import over

_CLIP = 3


@dataclass(frozen=True)
class Scaling:
    """Each covariate's mean and standard deviation on a training date."""

    mean: Floats
    deviation: Floats

    @staticmethod
    def of(covariates: Floats) -> "Scaling":
        known = np.isfinite(covariates)
        count = known.sum(axis=0)
        mean = over(np.where(known, covariates, 0).sum(axis=0), count)
        deviation = np.sqrt(over((np.where(known, covariates - mean, 0) ** 2).sum(axis=0), count))
        return Scaling(mean, deviation * (deviation > 1e-12 * np.abs(mean)))

    def __call__(self, covariates: Floats) -> Floats:
        """Standardised and clipped; 0 where missing or constant."""
        return np.clip(np.nan_to_num(over(covariates - self.mean, self.deviation)), -_CLIP, _CLIP)


@dataclass(frozen=True)
class Leads:
    """Each factor's slope on each standardised covariate of the period before."""

    scaling: Scaling
    slopes: Floats
    """Covariates × factors, shrunk to 0 unless they stand out from chance."""
    common: Floats
    """The same for the average factor, by covariate."""

    @staticmethod
    def learn(covariates: Floats, surprises: Floats) -> tuple["Leads", Floats]:
        """From rows of covariates, and of the standardised returns that followed all but the last.

        It also gives `signals` for every row, each from slopes that were known by then. Slopes
        fitted to all the rows would look skilful to whatever is trained on the signals.
        """
        scaling, count = Scaling.of(covariates), covariates.shape[1]
        targets = np.column_stack([surprises, surprises.mean(axis=1)])
        noise = (targets**2).sum(axis=0) / max(1, len(targets))
        # Of this many covariates that say nothing, the best has about this t².
        chance = 2 * np.log(1 + count) * noise
        predictions, slopes = np.zeros((len(covariates), targets.shape[1])), []
        for values in scaling(covariates).T[:, :, None]:
            products = _before(values[:-1] * targets)
            weight = _before(values[:-1] ** 2)
            slope = over(products, weight + 1)
            slope *= np.maximum(0, 1 - over(chance * weight, products**2))
            predictions += values * slope
            slopes.append(slope[-1])
        table = np.reshape(slopes, (count, targets.shape[1]))
        leads = Leads(scaling, table[:, :-1], table[:, -1])
        return leads, _stacked(predictions[:, :-1], predictions[:, -1])

    def signals(self, covariates: Floats) -> Floats:
        """Rows × factors × 2: the standardised return that its own and the common slopes expect."""
        values = self.scaling(covariates)
        return _stacked(values @ self.slopes, values @ self.common)


def values_of(covariates: pd.DataFrame | None, history: pd.DataFrame) -> Floats:
    """A row for each period of the history; no columns where there are no covariates."""
    return np.empty((len(history), 0)) if covariates is None else covariates.to_numpy(float)


def _before(terms: Floats) -> Floats:
    """For each row, and one more, the sum of the rows before it."""
    return np.vstack([np.zeros((1, terms.shape[1])), np.cumsum(terms, axis=0)])


def _stacked(own: Floats, common: Floats) -> Floats:
    return np.stack(np.broadcast_arrays(own, common[:, None]), axis=-1)
