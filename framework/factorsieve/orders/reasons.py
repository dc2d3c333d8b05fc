"""Why a strategy wants each asset: its expected return, what lies behind that, and its risk."""

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.covariance import LowRankCovariance
from factorsieve.contracts.outlook import Outlook
from factorsieve.contracts.trading import Inputs

_NAMED = 3
_RIDGE = 1e-3


def reasons(
    inputs: Inputs, outlook: Outlook | None, target: "pd.Series[float]", assets: pd.Index
) -> pd.DataFrame:
    """By asset: the yearly `expected_return` and `volatility`, and the main `drivers`.

    Without an outlook there is no expected return, volatility is that of the last year, and the
    drivers are those of the target weight.
    """
    fine, per_year = inputs.panel.fine, inputs.panel.frequency.exact_per_year
    variances = (
        fine.returns_of(assets).tail(fine.frequency.per_year).var() * fine.frequency.per_year
    )
    expected = pd.Series(np.nan, assets)
    if outlook:
        variances = (per_year * _variances(outlook.covariance)).reindex(assets).fillna(variances)
        if outlook.expected_returns.any():
            expected = target = per_year * outlook.expected_returns
    columns = {
        "expected_return": expected.reindex(assets),
        "volatility": np.sqrt(variances),
        "drivers": _drivers(inputs, target, assets),
    }
    return pd.DataFrame(columns, assets)


def _variances(covariance: LowRankCovariance | pd.DataFrame) -> "pd.Series[float]":
    if isinstance(covariance, LowRankCovariance):
        return (covariance.root**2).sum(axis=1) + covariance.specific
    return pd.Series(np.diag(covariance[covariance.index]), covariance.index)


def _drivers(inputs: Inputs, scores: "pd.Series[float]", assets: pd.Index) -> "pd.Series[str]":
    """The largest terms of a regression of the scores on characteristics, or else on factors."""
    panel = inputs.panel
    if len(panel.characteristic_names):
        table = pd.DataFrame(panel.section.ranked[:, :-1], panel.assets, panel.characteristic_names)
    elif inputs.factors and inputs.factors.has("loadings"):
        table = inputs.factors.loadings
    elif inputs.factors and inputs.factors.has("portfolios"):
        table = inputs.factors.portfolios
    else:
        return pd.Series("", assets)
    values, y = table.to_numpy(float), scores.reindex(table.index, fill_value=0.0).to_numpy()
    if len(panel.characteristic_names):
        y = y - y.mean()
    gram = values.T @ values
    ridge = (_RIDGE * np.trace(gram) / len(gram) or 1.0) * np.eye(len(gram))
    slopes = np.linalg.solve(gram + ridge, values.T @ y)

    def text(terms: Floats) -> str:
        largest = np.argsort(-np.abs(terms), kind="stable")[:_NAMED]
        return "; ".join(
            f"{table.columns[i]} {terms[i]:+.2%}" for i in largest if abs(terms[i]) >= 5e-5
        )

    rows = table.reindex(assets, fill_value=0.0).to_numpy(float) * slopes
    return pd.Series([text(row) for row in rows], assets, dtype=str)
