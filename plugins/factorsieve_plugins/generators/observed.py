"""Factors that come with the data, such as Fama and French's."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from factorsieve import Factors, InputError, Panel, Part, record_repair
from factorsieve_plugins.generators.static import Exposures, regress
from factorsieve_plugins.generators.window import OnReturns, usable_window


@dataclass(frozen=True)
class ObservedModel:
    """Each asset's regression on the observed factors."""

    columns: list[str]
    exposures: Exposures

    def factors(self, panel: Panel) -> Factors:
        return self.exposures.factors(panel, _history(panel, self.columns))


class Observed(OnReturns):
    """The factors given to `read_panel`, with loadings by regression. They cannot be traded."""

    provides: ClassVar[frozenset[Part]] = frozenset({"loadings", "residuals"})
    factor_kind = "observed"

    columns: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The factors to use. By default all of them."""

    def check(self, panel: Panel) -> None:
        self._usable_history(panel)
        super().check(panel)

    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> ObservedModel:
        history, window = self._usable_history(panel), usable_window(panel, self.coverage)
        values = history.to_numpy()
        if np.linalg.matrix_rank(values - values.mean(axis=0), rtol=1e-10) < values.shape[1]:
            record_repair("the observed factors are collinear, so the least loadings were taken")
        exposures = Exposures(window.assets, *regress(window.returns, values))
        return ObservedModel(history.columns.tolist(), exposures)

    def _usable_history(self, panel: Panel) -> pd.DataFrame:
        names = panel.observed.columns.tolist()
        if not names:
            raise InputError(
                "it needs observed factors, and the data has none. Give them to read_panel as "
                "'factors', or use a generator such as 'pca'."
            )
        columns = list(dict.fromkeys(self.columns or names))
        if unknown := [name for name in columns if name not in names]:
            raise InputError(f"'columns' names {unknown}, but the observed factors are {names}.")
        if len(panel.dates) < len(columns) + 2:
            raise InputError(
                f"a regression on {len(columns)} factors needs {len(columns) + 2} periods, and "
                f"the window has {len(panel.dates)}. Start later or widen the window."
            )
        return _history(panel, columns)


def _history(panel: Panel, columns: list[str]) -> pd.DataFrame:
    history = panel.observed[columns]
    gaps = history.isna()
    if gaps.to_numpy().any():
        dates = history.index[gaps.any(axis=1)]
        raise InputError(
            f"the observed factors {history.columns[gaps.any()].tolist()} lack {len(dates)} of "
            f"the window's periods, from {dates[0]:%F} to {dates[-1]:%F}. Extend them, or narrow "
            "start, end or window."
        )
    return history
