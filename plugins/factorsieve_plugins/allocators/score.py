"""A user's own score for each asset and date as the signal."""

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from factorsieve import (
    Factors,
    Forecast,
    InputError,
    Inputs,
    Mandate,
    Need,
    Outlook,
    Panel,
    record_repair,
    scale_to_gross,
)
from factorsieve_plugins.allocators.optimised import Optimised, sized
from factorsieve_plugins.covariances.statistical import Statistical
from factorsieve_plugins.solvers.minimum_variance import low_rank_optimum


class Score(Optimised):
    """Expects ic × own volatility × the score's standardised rank, as in Grinold (1994)."""

    column: str
    """The score: higher is better, and only its order on each date counts."""
    ic: float = Field(default=0.05, ge=-1, le=1)
    """Its correlation with the next month's returns. It is negative if lower is better."""
    gross: PositiveFloat = 2.0
    """Σ|weight|."""
    max_positions: PositiveInt | None = 300
    """The most assets to hold."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    @property
    def position_limit(self) -> int | None:
        return self.max_positions

    def limits(self, mandate: Mandate | None) -> Mandate:
        return sized(super().limits(mandate), mandate, self.gross)

    def check(self, panel: Panel) -> None:
        if panel.column(self.column).dtype.kind != "f":
            raise InputError(f"the column {self.column!r} holds text, not scores.")

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        scores = panel.latest(self.column, panel.assets)
        record_repair("an asset without a score was given the middle one", scores.isna().sum())
        outlook = self.outlook(Inputs(panel, factors, forecast, chosen))
        risk, means = outlook.covariance, outlook.expected_returns.to_numpy()
        assert not isinstance(risk, pd.DataFrame)
        ideal = low_rank_optimum(risk.root.to_numpy(), risk.specific.to_numpy(), means, False)
        return pd.Series(scale_to_gross(ideal, self.gross), panel.assets)

    def outlook(self, inputs: Inputs) -> Outlook:
        panel = inputs.panel
        ranks = panel.latest(self.column, panel.assets).astype(float).rank()
        z = np.nan_to_num((ranks - ranks.mean()).to_numpy())
        risk = Statistical().of_assets(panel, panel.assets)
        # A longer period gives a signal more time to tell, by the square root of its length.
        ic = self.ic * np.sqrt(12 / panel.frequency.exact_per_year)
        return Outlook(ic * np.sqrt(risk.specific) * z / (z.std() or 1.0), risk)
