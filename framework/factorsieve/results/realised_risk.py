"""The risk that a trader forecast, beside the risk that came about."""

import numpy as np
import pandas as pd

from factorsieve.errors import InputError
from factorsieve.results.tables import Tables

_LEAST_WINDOW = 24


def realised_risk(result: Tables, name: str) -> pd.DataFrame:
    """`Result.risk`. Returns are before costs, as the forecast is."""
    rows = result._rows("forecast_risk", name).set_index("date")
    is_active = rows["tracking_error"].notna().any()
    forecast = rows["tracking_error" if is_active else "volatility"].dropna().astype(float)
    if forecast.empty:
        raise InputError(f"The result has no forecast of risk for {name!r}.")
    index = result.benchmark_of(name) if is_active else None
    returns = result.gross_returns[name] - (result.market["risk_free"] if index is None else index)
    latest = forecast.index.searchsorted(returns.index) - 1
    returns, variances = returns[latest >= 0], forecast.to_numpy()[latest[latest >= 0]] ** 2
    window = max(2, min(max(_LEAST_WINDOW, result.periods_per_year), len(returns)))
    table = {
        "forecast": pd.Series(variances, returns.index).rolling(window).mean(),
        "realised": returns.rolling(window).var() * result.periods_per_year,
    }
    measure = "tracking error" if is_active else "volatility"
    return pd.DataFrame(table).dropna().apply(np.sqrt).rename_axis(columns=measure)
