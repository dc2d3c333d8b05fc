"""What a method expects of each asset."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from factorsieve.contracts.covariance import LowRankCovariance


@dataclass(frozen=True)
class Outlook:
    """The expected returns and the risk model behind a target, per period."""

    expected_returns: "pd.Series[float]"
    """Excess returns by asset. An asset of the covariance that has none is expected to earn 0."""
    covariance: LowRankCovariance | pd.DataFrame
    """Of the assets that may be held."""
    risk_aversion: float | None = None
    """The price of variance, if that sizes the portfolio. Otherwise the mandate sizes it."""


@dataclass
class Notes:
    """Where a trader writes what it carries to the next date, and what it expects of this one."""

    state: Any = None
    """Kept from date to date. It must pickle."""
    outlook: Outlook | None = None
    """What it weighed on this date. The expected returns are saved in the result."""
    risk: float | None = None
    """Its forecast of the final holdings' yearly standard deviation, which is saved too."""
    active_risk: float | None = None
    """The same for their return over the benchmark."""
