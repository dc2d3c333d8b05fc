"""A covariance of asset returns, kept in the form that optimisers can exploit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.labelled import finite_values, positions_of
from factorsieve.errors import PluginError

_ROUNDING = 1e-6


@dataclass(frozen=True)
class LowRankCovariance:
    """Σ = root·rootᵀ + diag(specific), per period."""

    root: pd.DataFrame
    """Assets × rank."""
    specific: "pd.Series[float]"
    """Residual variances, by asset."""

    def dense(self) -> pd.DataFrame:
        """Σ itself, assets × assets."""
        root, assets = self.root.to_numpy(), self.root.index
        values: Floats = root @ root.T + np.diag(self.specific.loc[assets].to_numpy())
        return pd.DataFrame(values, assets, assets, copy=False)


def checked_covariance(answer: object) -> LowRankCovariance | pd.DataFrame:
    """A covariance with all its labels in one order, or `PluginError` if it is not one."""
    if isinstance(answer, LowRankCovariance):
        assets = answer.root.index
        finite_values(answer.root, pd.DataFrame, "the covariance's root")
        specific = answer.specific.reindex(assets)
        values = finite_values(specific, pd.Series, "each asset's specific variance")
        if not len(values) or values.min() < -_ROUNDING * np.abs(values).max() - 1e-12:
            raise PluginError("the covariance must have assets, and no negative specific variance.")
        return LowRankCovariance(answer.root, specific)
    if not isinstance(answer, pd.DataFrame):
        raise PluginError(
            "the covariance must be a LowRankCovariance or a DataFrame, "
            f"not {type(answer).__name__}."
        )
    values = checked_matrix(answer, answer.index)
    return pd.DataFrame(values, answer.index, answer.index, copy=False)


def checked_matrix(table: pd.DataFrame, labels: pd.Index) -> Floats:
    """A dense covariance in the order of `labels`: finite, symmetric and positive semi-definite."""
    values = finite_values(table, pd.DataFrame, "the covariance")
    if not (table.index.equals(labels) and table.columns.equals(labels)):
        rows, columns = (positions_of(labels, axis, "the covariance") for axis in table.axes)
        values = values[np.ix_(rows, columns)]
    if not len(values):
        raise PluginError("the covariance is empty.")
    if np.abs(values - values.T).max() > _ROUNDING * np.abs(values).max():
        raise PluginError("the covariance is not symmetric.")
    rounding = _ROUNDING / 10 * (np.abs(np.diag(values)).mean() or 1.0)
    try:
        np.linalg.cholesky(values + rounding * np.eye(len(values)))
    except np.linalg.LinAlgError:
        raise PluginError(
            f"the covariance has the negative eigenvalue {np.linalg.eigvalsh(values)[0]:.3g}, so "
            "it gives some portfolios a negative variance. It must be positive semi-definite."
        ) from None
    return values
