"""Sums of products of centred returns, kept running while the window expands."""

from typing import NamedTuple

import numpy as np

from factorsieve import Bools, Floats, Ints, Panel


class Products(NamedTuple):
    """Of the deviations X that `centred` gives."""

    gram: Floats
    """XᵀX."""
    periods: int
    fourth: float
    """The mean over the periods of ‖xₜ‖⁴."""

    @staticmethod
    def of(deviations: Floats) -> "Products":
        """From the deviations themselves."""
        fourth = np.square(np.einsum("ti,ti->t", deviations, deviations)).mean()
        return Products(deviations.T @ deviations, len(deviations), float(fourth))


class Totals(NamedTuple):
    """Sums over periods, from which `Products` follow for any means and any of the assets."""

    sums: Floats
    """Of the products of each pair among: being known, the return, and its square."""
    low: Floats
    high: Floats
    periods: int

    @staticmethod
    def of(returns: Floats) -> "Totals":
        """From returns, periods × assets, with gaps."""
        known = ~np.isnan(returns)
        values = np.where(known, returns, 0)
        powers, count = np.hstack([known, values, values**2]), returns.shape[1]
        low = np.fmin.reduce(returns, axis=0, initial=np.inf)
        high = np.fmax.reduce(returns, axis=0, initial=-np.inf)
        return Totals((powers.T @ powers).reshape(3, count, 3, count), low, high, len(returns))

    @property
    def counts(self) -> Ints:
        """How many returns each asset has."""
        return np.diag(self.sums[0, :, 0]).astype(np.int64)

    def products(self, usable: Bools) -> Products:
        """For the `usable` assets."""
        sums, counts = self.sums, np.maximum(self.counts, 2)
        mean = np.diag(sums[0, :, 1]) / counts
        stretch = usable * np.sqrt((self.periods - 1) / (counts - 1))
        mixed = sums[1, :, 0] * mean
        gram = sums[1, :, 1] - mixed - mixed.T + sums[0, :, 0] * np.outer(mean, mean)
        gram *= np.outer(stretch, stretch)
        # ‖xₜ‖² is linear in the three powers, with these coefficients.
        terms = (stretch**2 * np.array([mean**2, -2 * mean, np.ones(len(mean))])).ravel()
        fourth = terms @ sums.reshape(len(terms), -1) @ terms / self.periods
        kept = gram if usable.all() else gram[np.ix_(usable, usable)]
        return Products(kept, self.periods, float(fourth))


def running_totals(panel: Panel) -> Totals | None:
    """Those of the universe's returns, where keeping them is quicker than starting afresh."""
    if panel.fine is not panel or not panel.split or len(panel.dates) < 2 * len(panel.assets):
        return None
    earlier, since = panel.split
    if earlier.dates[0] != panel.dates[0] or not earlier.assets.equals(panel.assets):
        return None
    old = earlier.once(Totals, lambda past: Totals.of(past.returns.to_numpy()))
    new = Totals.of(since.returns.to_numpy())
    low, high = np.minimum(old.low, new.low), np.maximum(old.high, new.high)
    return Totals(old.sums + new.sums, low, high, old.periods + new.periods)
