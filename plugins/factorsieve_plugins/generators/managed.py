"""Factors that are linear in the managed portfolios, and those portfolios themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Factors, Floats, Generator, InputError, Panel
from factorsieve_plugins.generators.normalisation import unit_gross_scales
from factorsieve_plugins.generators.running import by_date, running_covariance


def shrunk_covariance(sample: Floats, shrinkage: float) -> Floats:
    """S + mI: the sample covariance, plus a multiple of its median variance."""
    return np.asarray(sample + shrinkage * np.median(np.diag(sample)) * np.eye(len(sample)))


@dataclass(frozen=True)
class ManagedModel:
    """Factors f = W·x of the managed returns x. Every date's history comes from this one W."""

    weights: pd.DataFrame
    """W, factors × P."""
    ridge: float
    shrinkage: float
    exposures: Callable[[Floats], Floats] = np.asarray
    """From Z to the assets × P matrix B for which the model's returns are B·x."""

    def factors(self, panel: Panel) -> Factors:
        section, w, names = panel.section, self.weights.to_numpy(), self.weights.index

        def earned(part: Panel) -> pd.DataFrame:
            x = part.managed_returns(self.ridge)
            return pd.DataFrame(x.to_numpy() @ w.T, x.index, names, copy=False)

        returns = by_date(self, panel, earned)

        @cache
        def spread() -> Floats:
            x = panel.managed_returns(self.ridge)
            sample = running_covariance(panel, ("managed", self.ridge), x.to_numpy(), x.index)
            return shrunk_covariance(sample, self.shrinkage)

        @cache
        def slopes() -> Floats:
            """x regressed on f."""
            inverse = np.linalg.pinv(w @ spread() @ w.T, 1e-12, hermitian=True)
            return np.asarray(spread() @ w.T @ inverse)

        def loadings_from(z: Floats) -> Floats:
            return self.exposures(z) @ slopes()

        @cache
        def loadings() -> pd.DataFrame:
            return pd.DataFrame(loadings_from(section.ranked), section.assets, names)

        return Factors(
            returns,
            portfolios=lambda: pd.DataFrame(
                section.managed_portfolios(self.ridge, w), section.assets, names, copy=False
            ),
            loadings=loadings,
            residuals=lambda: panel.returns.loc[returns.index] - returns @ loadings().T,
            covariance=lambda: pd.DataFrame(w @ spread() @ w.T, names, names),
            loadings_from=loadings_from,
        )


class OnManagedPortfolios(Generator):
    """A generator that starts from portfolios managed by characteristics."""

    ridge: float = Field(default=0.1, ge=0)
    """ρ in x = (ZᵀZ/N + ρI)⁻¹Zᵀr/N. The paper's is 0, which takes the pseudo-inverse."""
    shrinkage: float = Field(default=1.0, ge=0)
    """The multiple of m in the factor covariance W(S + mI)Wᵀ. The paper's is 0."""

    def check(self, panel: Panel) -> None:
        if panel.characteristic_names.empty:
            raise InputError(
                "it needs characteristics, and the data has only returns. Read a long table "
                "with characteristics, set derive = true in [data] or read_panel to make some "
                "from past returns, or use a generator such as 'pca' or 'series'."
            )
        if len(panel.periods) < self.min_periods:
            raise InputError(
                f"too little history. It needs {self.min_periods} periods that begin with known "
                f"characteristics and has {len(panel.periods)}. Start later."
            )

    def normalised(self, panel: Panel, weights: Floats, names: pd.Index) -> pd.DataFrame:
        """W with each factor at gross exposure 1 today and a past mean that is not negative."""
        portfolios = panel.section.managed_portfolios(self.ridge, weights)
        scales = unit_gross_scales(
            portfolios, panel.managed_returns(self.ridge).to_numpy() @ weights.T
        )
        return pd.DataFrame(scales[:, None] * weights, names, panel.section.columns)


class Managed(OnManagedPortfolios):
    """The managed portfolios as factors: one per characteristic, and one for the constant."""

    factor_kind = "named"

    @property
    def warm_starts(self) -> bool:
        return False

    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> ManagedModel:
        names = panel.section.columns
        return ManagedModel(
            self.normalised(panel, np.eye(len(names)), names), self.ridge, self.shrinkage
        )
