"""Allocators that need no factors."""

import pandas as pd

from factorsieve import Allocator, Factors, Forecast, InputError, Need, Panel, record_repair


class EqualWeight(Allocator):
    """The same weight on every asset of the universe, fully invested."""

    goal = "index"

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        return pd.Series(1 / len(panel.assets), panel.assets)


class ValueWeight(Allocator):
    """Weights in proportion to a column, such as market capitalisation, fully invested."""

    goal = "index"

    by: str = "me"
    """The column, as it was read. An asset without a positive value gets no weight."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    def check(self, panel: Panel) -> None:
        self._sizes(panel)

    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        sizes = self._sizes(panel)
        record_repair("an asset with no positive size was left out", len(panel.assets) - len(sizes))
        return sizes / sizes.sum()

    def _sizes(self, panel: Panel) -> "pd.Series[float]":
        remedy = "Set 'by' to the column of market values."
        try:
            column = panel.column(self.by).loc[panel.assets]
        except InputError as error:
            raise InputError(f"{error} {remedy}") from None
        if column.dtype.kind != "f":
            raise InputError(f"the column {self.by!r} holds text, not sizes. {remedy}")
        if not (column > 0).any():
            raise InputError(f"no asset has a positive {self.by!r}. {remedy}")
        return column[column > 0].astype(float)
