"""The tables that a result holds."""

from typing import Any

import numpy as np
import pandas as pd

from factorsieve.errors import InputError, suggest


class Tables:
    """What a result's statistics are worked out from."""

    returns: pd.DataFrame
    positions: pd.DataFrame
    drift: pd.DataFrame
    calendar: pd.DataFrame
    market: pd.DataFrame
    settings: dict[str, Any]
    data: dict[str, Any]

    @property
    def decisions(self) -> pd.DatetimeIndex:
        """The dates on which any strategy decided."""
        dates = self.calendar["date"][self.calendar["decided"]]
        return pd.DatetimeIndex(np.unique(dates), name="date")

    def holdings(self, *names: str) -> pd.DataFrame:
        """As `positions`, but for every date: each `weight` with the next period's `return`.

        They are those of the strategies named, or of all.
        """
        positions, drift = (
            each[each["strategy"].isin(list(map(self._known, names)))] if names else each
            for each in (self.positions, self.drift)
        )
        if drift.empty:
            return positions
        daily = positions[~positions["strategy"].isin(drift["strategy"].unique())]
        return pd.concat([daily, drift], ignore_index=True)

    def _known(self, name: str) -> str:
        if name not in self.returns:
            raise InputError(f"The result has no {name!r}. {suggest(name, self.returns.columns)}")
        return name

    def _rows(self, field: str, name: str) -> pd.DataFrame:
        table: pd.DataFrame = getattr(self, field)
        return table[table["strategy"] == self._known(name)]
