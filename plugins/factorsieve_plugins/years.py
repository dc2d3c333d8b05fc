"""How many rows of a dated table make a year."""

import numpy as np
import pandas as pd

_FEWEST, _TRADING_DAYS = 12, 252


def periods_a_year(history: pd.DataFrame) -> int:
    """Roughly, from its latest dates; exactly for months and quarters. 12 if it has no dates."""
    dates = history.index[-25:]
    if not isinstance(dates, pd.DatetimeIndex) or len(dates) < 2:
        return 12
    days = float(np.median(np.diff(dates.to_numpy()) / np.timedelta64(1, "D")))
    return max(1, round(365.25 / days))


def a_year(record: pd.DataFrame) -> int:
    """The rows of a year, and at least 12: the default length of a warm-up or a lookback."""
    return max(_FEWEST, min(periods_a_year(record), _TRADING_DAYS))
