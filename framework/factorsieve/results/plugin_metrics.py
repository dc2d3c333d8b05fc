"""The metrics that installed plugins add to a summary."""

import warnings
from pkgutil import resolve_name

import numpy as np
import pandas as pd

from factorsieve.contracts.registry import installed


def with_plugin_metrics(
    summary: pd.DataFrame, returns: pd.DataFrame, result: object
) -> pd.DataFrame:
    """The summary with a column for each. One that fails is NaN, and must not cost a run."""
    for name, metric in installed().metrics.items():
        if name in summary:
            warnings.warn(
                f"A plugin's metric {name!r} has the name of a built-in one.", stacklevel=3
            )
            continue
        summary[name] = np.nan
        for strategy, series in returns.items():
            try:
                function = resolve_name(metric) if isinstance(metric, str) else metric
                summary.loc[str(strategy), name] = float(function(series.copy(), result))
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                warnings.warn(f"The metric {name!r} of {strategy!r} raised {cause}", stacklevel=3)
    return summary
