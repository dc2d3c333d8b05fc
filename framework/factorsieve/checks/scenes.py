"""The small, made-up situations in which the conformance kit tries a component."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.data.assembly import assemble_panel
from factorsieve.data.panel import Panel

ASSETS, FACTORS, PERIODS_AFTER_FIT = 30, 5, 3
CAPITAL = 1e8
_OBSERVED = ["Mkt-RF", "SMB", "HML", "RMW", "CMA"]


@dataclass(frozen=True)
class Scene:
    """A market with `history` monthly returns up to the date of a fit, and three more after it."""

    history: int = 96
    seed: int = 0
    shuffled: bool = False
    """The same data, with the assets, factors and members in another order."""
    constant: bool = False
    ragged: bool = False

    def with_(self, **changes: Any) -> "Scene":
        return replace(self, **changes)

    @cached_property
    def names(self) -> pd.Index:
        """A panel sorts its assets, so only other names can change their order."""
        places = np.random.default_rng(1).permutation(ASSETS) if self.shuffled else range(ASSETS)
        return pd.Index([f"A{place:02d}" for place in places], dtype=object)

    def unshuffled(self, table: Any) -> Any:
        """A table with its assets under the names that they have in the plain scene."""
        original = dict(zip(self.names, sorted(self.names), strict=True))
        table = table.rename(index=original)
        return table.rename(columns=original) if table.ndim == 2 else table

    @cached_property
    def panel(self) -> Panel:
        rng, periods = np.random.default_rng(self.seed), self.history + PERIODS_AFTER_FIT + 1
        dates = pd.date_range("2000-01-31", periods=periods, freq="ME")
        traits = rng.normal(size=(ASSETS, 4)) + 0.2 * rng.normal(size=(periods, ASSETS, 4))
        common = rng.normal(0.006, [0.04, 0.025, 0.02, 0.015, 0.01], (periods, FACTORS))
        returns = common[:, :1] + np.einsum("tnk,tk->tn", traits, common[:, 1:])
        returns += rng.normal(0, rng.uniform(0.02, 0.06, ASSETS), returns.shape)
        listed = np.ones(returns.shape, dtype=bool)
        if self.constant:
            returns[:, 0], returns[:, 1], traits[..., 3] = 0.0, 0.01, 1.0
        if self.ragged:
            fit = self.history
            listed[: fit // 2, 0] = listed[: fit + 2, 1] = listed[:fit, 2] = False
            listed[fit // 2 :, 3] = listed[fit + 1 :, 4] = listed[fit + 3 :, 5] = False
            returns[rng.random(returns.shape) < 0.01] = np.nan
            traits[rng.random(traits.shape) < 0.05] = np.nan
        returns[0] = np.nan
        t, n = np.nonzero(listed)
        return assemble_panel(
            dates[t],
            pd.Categorical(self.names[n]),
            returns[t, n],
            kind="returns",
            characteristics={f"c{i + 1}": traits[t, n, i] for i in range(4)},
            attributes={
                "me": 100.0 + 7 * n,
                "sector": np.array(list("XYZ"), dtype=object)[n % 3],
                "dolvol": 2e7 * (1.0 + n),
                "rvol": 0.01 + 0.001 * (n % 20),
            },
            factors=pd.DataFrame(common, dates, _OBSERVED),
        )

    def past(self, periods_after_fit: int = 0) -> Panel:
        return self.panel._cut(self.history + periods_after_fit, None, None)

    def series(self, prefix: str = "f") -> pd.DataFrame:
        """A history of factors or members, dates × 5, with labels that are not in sorted order."""
        rng = np.random.default_rng(self.seed)
        spreads = np.array([0.03, 0.01, 0.05, 0.02, 0.04])
        values = rng.normal(0.3, 1, (self.history, FACTORS)) + rng.normal(0, 0.5, (self.history, 1))
        labels = pd.Index([f"{prefix}{k}" for k in (3, 10, 1, 7, 2)], dtype=object)
        dates = pd.date_range("2000-02-29", periods=self.history, freq="ME", name="date")
        table = pd.DataFrame(values * spreads, dates, labels)
        if self.constant:
            table.iloc[:, 0], table.iloc[:, 3] = 0.0, 0.01
        return table.iloc[:, [2, 0, 3, 4, 1]].copy() if self.shuffled else table

    def covariates(self) -> pd.DataFrame:
        """Two series on the dates of `series`. In a ragged scene one starts late."""
        values = np.random.default_rng(self.seed + 1).normal(size=(self.history, 2))
        values[:, 1] *= not self.constant
        values[: self.history // 2 * self.ragged, 0] = np.nan
        return pd.DataFrame(values, self.series().index, ["x1", "x2"])

    def factors(self) -> Factors:
        """Factors for the last date that need no generator: portfolios weighted by Z."""
        past = self.past(PERIODS_AFTER_FIT)
        labels, returns = self.with_(shuffled=False).series().columns, past.returns
        portfolios = past.section.ranked.astype(float) / ASSETS
        history = returns.fillna(0.0).to_numpy() @ portfolios
        loadings = (np.linalg.pinv(history, 1e-9) @ returns.fillna(0.0).to_numpy()).T
        return Factors(
            pd.DataFrame(history, past.dates, labels),
            portfolios=pd.DataFrame(portfolios, past.assets, labels),
            loadings=pd.DataFrame(loadings, past.assets, labels),
            residuals=returns - history @ loadings.T,
        )


def plain_forecast(history: pd.DataFrame) -> Forecast:
    return Forecast(history.mean(), history.quantile([0.1, 0.5, 0.9]))
