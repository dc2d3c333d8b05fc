"""Factor models with fixed loadings, for the assets of one fit."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from factorsieve import Factors, Floats, Panel
from factorsieve_plugins.generators.normalisation import numbered, unit_gross_scales
from factorsieve_plugins.generators.window import Window


@dataclass(frozen=True)
class LinearModel:
    """Factors that are fixed portfolios. It trades the assets of its fit that are still listed."""

    assets: pd.Index
    date: pd.Timestamp
    mean: Floats
    portfolios: Floats
    """Assets × factors, each at gross exposure 1."""
    loadings: Floats
    intercepts: Floats

    @staticmethod
    def fitted(window: Window, date: pd.Timestamp, portfolios: Floats) -> "LinearModel":
        """Normalise the portfolios, and regress each asset on their returns."""
        filled = np.where(np.isnan(window.returns), window.mean, window.returns)
        portfolios = portfolios * unit_gross_scales(portfolios, filled @ portfolios)
        intercepts, loadings = regress(window.returns, filled @ portfolios)
        return LinearModel(window.assets, date, window.mean, portfolios, loadings, intercepts)

    def factors(self, panel: Panel) -> Factors:
        names = numbered(self.portfolios.shape[1])
        returns = panel.returns_of(self.assets).to_numpy()
        # Since the fit the portfolios have been live, and a missing return has earned nothing.
        gaps = np.where((panel.dates <= self.date)[:, None], self.mean, 0.0)
        history = np.where(np.isnan(returns), gaps, returns) @ self.portfolios

        @cache
        def listed() -> tuple[np.typing.NDArray[np.bool_], pd.Index]:
            still = panel.listed.get_indexer(self.assets) >= 0
            return still, self.assets[still]

        def by_asset(values: Floats) -> pd.DataFrame:
            return pd.DataFrame(values[listed()[0]], listed()[1], names, copy=False)

        def residuals() -> pd.DataFrame:
            values = returns - self.intercepts - history @ self.loadings.T
            return pd.DataFrame(values[:, listed()[0]], panel.dates, listed()[1], copy=False)

        return Factors(
            pd.DataFrame(history, panel.dates, names, copy=False),
            portfolios=lambda: by_asset(self.portfolios),
            loadings=lambda: by_asset(self.loadings),
            residuals=residuals,
        )


def regress(returns: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """Each asset's intercept and loadings by least squares, over the periods that it has."""
    design = np.column_stack([np.ones(len(factors)), factors])
    known = ~np.isnan(returns)
    coefficients = (np.linalg.pinv(design, 1e-10) @ np.nan_to_num(returns)).T
    for asset in np.flatnonzero(~known.all(axis=0)):
        rows = known[:, asset]
        coefficients[asset] = np.linalg.lstsq(design[rows], returns[rows, asset], 1e-10)[0]
    return coefficients[:, 0], coefficients[:, 1:]
