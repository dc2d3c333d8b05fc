"""Factor models with fixed loadings, for the assets of one fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from factorsieve import Bools, Factors, Floats, Panel
from factorsieve_plugins.generators.normalisation import numbered, unit_gross_scales
from factorsieve_plugins.generators.running import by_date
from factorsieve_plugins.generators.window import Window


@dataclass(frozen=True)
class Exposures:
    """r = intercepts + loadings·f + residual. It describes the assets that are still listed."""

    assets: pd.Index
    intercepts: Floats
    loadings: Floats

    def factors(
        self,
        panel: Panel,
        history: pd.DataFrame,
        portfolios: Floats | None = None,
        codes: Callable[[], Floats] | None = None,
    ) -> Factors:
        """`history` holds the factor returns, which are also f unless `codes` gives it."""
        names, drivers = history.columns, cache(codes or history.to_numpy)

        @cache
        def listed() -> tuple[Bools, pd.Index]:
            still = panel.listed.get_indexer(self.assets) >= 0
            return still, self.assets if still.all() else self.assets[still]

        def by_asset(values: Floats) -> pd.DataFrame:
            return pd.DataFrame(values[listed()[0]], listed()[1], names, copy=False)

        def residuals() -> pd.DataFrame:
            still, assets = listed()
            fitted = self.intercepts[still] + drivers() @ self.loadings[still].T
            values = panel.returns_of(assets).to_numpy() - fitted
            return pd.DataFrame(values, panel.dates, assets, copy=False)

        def covariance() -> pd.DataFrame:
            return pd.DataFrame(np.atleast_2d(np.cov(drivers(), rowvar=False)), names, names)

        return Factors(
            history,
            portfolios=None if portfolios is None else lambda: by_asset(portfolios),
            loadings=lambda: by_asset(self.loadings),
            residuals=residuals,
            covariance=covariance,
        )


@dataclass(frozen=True)
class LinearModel:
    """Factors that are fixed portfolios. It trades the assets of its fit that are still listed."""

    date: pd.Timestamp
    mean: Floats
    portfolios: Floats
    """Assets × factors, each at gross exposure 1."""
    exposures: Exposures

    @staticmethod
    def fitted(window: Window, date: pd.Timestamp, portfolios: Floats) -> "LinearModel":
        """Normalise the portfolios, and regress each asset on their returns."""
        portfolios = portfolios * unit_gross_scales(portfolios, window.filled @ portfolios)
        exposures = Exposures(window.assets, *regress(window.returns, window.filled @ portfolios))
        return LinearModel(date, window.mean, portfolios, exposures)

    def history(self, panel: Panel) -> pd.DataFrame:
        """What the portfolios earned in each period of the panel."""
        return by_date(self, panel, self._earned)

    def _earned(self, panel: Panel) -> pd.DataFrame:
        returns = panel.returns_of(self.exposures.assets).to_numpy()
        if (gaps := np.isnan(returns)).any():
            # Since the fit the portfolios have been live, and a missing return has earned nothing.
            filling = np.where((panel.dates <= self.date)[:, None], self.mean, 0.0)
            returns = np.where(gaps, filling, returns)
        values = returns @ self.portfolios
        return pd.DataFrame(values, panel.dates, numbered(values.shape[1]), copy=False)

    def factors(self, panel: Panel) -> Factors:
        return self.exposures.factors(panel, self.history(panel), self.portfolios)


def regress(returns: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """Each asset's intercept and loadings by least squares, over the periods that it has."""
    design = np.column_stack([np.ones(len(factors)), factors])
    known = ~np.isnan(returns)
    coefficients = (np.linalg.pinv(design, 1e-10) @ np.where(known, returns, 0.0)).T
    alike: dict[bytes, list[int]] = {}  # assets that were listed together have the same gaps
    for asset in np.flatnonzero(~known.all(axis=0)).tolist():
        alike.setdefault(known[:, asset].tobytes(), []).append(asset)
    for assets in alike.values():
        rows = known[:, assets[0]]
        coefficients[assets] = np.linalg.lstsq(design[rows], returns[:, assets][rows], 1e-10)[0].T
    return coefficients[:, 0], coefficients[:, 1:]
