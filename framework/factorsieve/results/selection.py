"""What the selector's own record says of its choices."""

import numpy as np
import pandas as pd

from factorsieve.results.metrics import sharpe
from factorsieve.results.significance import quick_difference

COLUMNS = ["chosen_sharpe", "most_sharpe", "most", "mean_kappa", "p_value"]


def selection(
    record: pd.DataFrame, kappa: "pd.Series[int]", periods_per_year: float
) -> list[float]:
    """A row of `Result.selection`, from a strategy's record and its κ* by decision date."""
    chosen = kappa.to_numpy()[kappa.index.searchsorted(record.index) - 1]
    # Where the number of factors changed, the record has the nearest κ.
    places = np.abs(chosen[:, None] - record.columns.to_numpy()).argmin(axis=1)
    own, most = record.to_numpy()[np.arange(len(record)), places], record.to_numpy()[:, -1]
    test = quick_difference(own, most, "sharpe")
    ratios = sharpe(own, periods_per_year), sharpe(most, periods_per_year)
    return [*ratios, int(record.columns[-1]), float(chosen.mean()), test.p_value]
