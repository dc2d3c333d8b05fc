"""Performance metrics. Returns are decimals per period; results are annualised decimals."""

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats

_ROUNDING = 1e-12


def performance(
    returns: "pd.Series[float]",
    periods_per_year: int,
    risk_free: "pd.Series[float] | float" = 0.0,
    benchmark: "pd.Series[float] | None" = None,
) -> dict[str, float]:
    """The metrics of a series of total returns. One that is undefined is NaN.

    Sharpe, Sortino, Omega, beta and alpha use excess returns. Sortino divides by the downside
    deviation, √mean(min(r, 0)²) over all periods. Standard deviations divide by n − 1.
    """
    total = returns.to_numpy(float)
    excess = (returns - risk_free).loc[returns.index].to_numpy(float)
    growth, root = float(np.prod(1 + total)), np.sqrt(periods_per_year)
    losses = np.minimum(excess, 0)
    metrics = {
        "total_return": growth - 1,
        "cagr": growth ** (periods_per_year / len(total)) - 1,
        "annual_return": total.mean() * periods_per_year,
        "volatility": _deviation(total) * root,
        "sharpe": sharpe(excess, periods_per_year),
        "sortino": _ratio(excess.mean(), np.sqrt(np.mean(losses**2))) * root,
        "omega": _ratio(np.maximum(excess, 0).sum(), -losses.sum()),
        "max_drawdown": drawdowns(total).max(),
    }
    if benchmark is not None:
        market = (benchmark - risk_free).loc[returns.index].to_numpy(float)
        (alpha, beta), _ = regress(excess, market[:, None])
        metrics |= {"beta": beta, "alpha": alpha * periods_per_year}
        metrics |= {
            "active_return": (excess - market).mean() * periods_per_year,
            "tracking_error": _deviation(excess - market) * root,
            "information_ratio": sharpe(excess - market, periods_per_year),
        }
    return {name: float(value) for name, value in metrics.items()}


def sharpe(excess: Floats, periods_per_year: float) -> float:
    """The Sharpe ratio of excess returns, or NaN if they never vary."""
    return float(_ratio(excess.mean(), _deviation(excess)) * np.sqrt(periods_per_year))


def drawdowns(returns: Floats) -> Floats:
    """The fall from the highest wealth so far, the opening wealth included, down each column."""
    wealth = np.cumprod(1 + returns, axis=0)
    return np.asarray(1 - wealth / np.maximum.accumulate(np.maximum(wealth, 1), axis=0))


def alphas(
    excess: "pd.Series[float]", factors: pd.DataFrame, periods_per_year: int
) -> pd.DataFrame:
    """Alpha and its t-statistic as the factors are added one by one, in their order.

    Each row uses the periods for which its factors are all known, and says how many.
    """
    values, rows = factors.loc[excess.index].to_numpy(float), []
    for count in range(1, factors.shape[1] + 1):
        known = ~np.isnan(values[:, :count]).any(axis=1)
        coefficients, error = regress(excess.to_numpy(float)[known], values[known, :count])
        alpha = coefficients[0]
        rows.append((alpha * periods_per_year, _ratio(alpha, error), int(known.sum())))
    return pd.DataFrame(rows, factors.columns.rename("added"), ["alpha", "t_statistic", "periods"])


def regress(y: Floats, x: Floats) -> tuple[Floats, float]:
    """Least squares with a constant first, and the constant's Newey–West standard error.

    The Bartlett kernel has ⌊4(n/100)^(2/9)⌋ lags.
    """
    design = np.column_stack([np.ones(len(y)), x])
    if len(y) <= design.shape[1]:
        return np.full(design.shape[1], np.nan), np.nan
    solver = np.linalg.pinv(design)
    coefficients = solver @ y
    influence = solver[0] * (y - design @ coefficients)
    lags = int(4 * (len(y) / 100) ** (2 / 9))
    variance = influence @ influence + 2 * sum(
        (1 - lag / (lags + 1)) * influence[lag:] @ influence[:-lag] for lag in range(1, lags + 1)
    )
    return coefficients, float(np.sqrt(max(variance, 0)))


def _deviation(values: Floats) -> float:
    if len(values) < 2:
        return np.nan
    deviation = float(values.std(ddof=1))
    return deviation if deviation > _ROUNDING else 0.0


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom > _ROUNDING else np.nan
