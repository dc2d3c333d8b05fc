"""Zero-shot forecasts from Amazon's pretrained Chronos models."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from factorsieve import Forecast, Forecaster, InputError, Panel
from factorsieve_plugins.forecasters.chronos.weights import ModelFiles, model_files
from factorsieve_plugins.forecasters.covariates import values_of
from factorsieve_plugins.forecasters.levels import DECILES, Levels
from factorsieve_plugins.pytorch.devices import OnDevice


class Chronos(OnDevice, Forecaster):
    """Zero-shot quantiles from a pretrained Chronos-Bolt or Chronos-2; the centre is the median."""

    paths: ClassVar[frozenset[str]] = frozenset({"model"})

    model: str = "amazon/chronos-bolt-base"
    """A folder, or a name on Hugging Face: `amazon/chronos-bolt-tiny`, `amazon/chronos-2`..."""
    levels: Levels = DECILES
    """Only levels that the model was trained on: for Bolt, the deciles."""
    context: PositiveInt | None = 256
    """The latest periods to show it. None shows all, up to the model's limit, as the paper does."""
    covariates: bool = True
    """Show Chronos-2 the data's covariates. Each costs as much as the factors. Bolt takes none."""

    @property
    def seeded(self) -> bool:
        return type(self) is not Chronos  # a subclass may draw

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"covariates"} if self.covariates and not self._files().is_bolt else ())

    def check(self, panel: Panel) -> None:
        self.check_device()
        self._files()

    def external_state(self) -> object:
        return super().external_state(), self._files().state

    def forecast(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Forecast:
        from factorsieve_plugins.forecasters.chronos.pipeline import load

        files, latest = self._files(), slice(-(self.context or len(history)), None)
        given = values_of(covariates if self.covariates else None, history)
        quantiles = load(files, *self.placement())(history.to_numpy()[latest].T, given[latest].T)
        return Forecast.from_quantiles(
            pd.DataFrame(quantiles, list(files.levels), history.columns), self.levels
        )

    def _files(self) -> ModelFiles:
        files = model_files(self.model)
        if unknown := [level for level in self.levels if level not in files.levels]:
            raise InputError(
                f"{self.model} was not trained on the levels {unknown}. "
                f"Choose from {list(files.levels)}."
            )
        return files
