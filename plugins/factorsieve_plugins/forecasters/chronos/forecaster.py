"""Zero-shot forecasts from Amazon's pretrained Chronos models."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from factorsieve import Forecast, Forecaster, InputError, Panel
from factorsieve_plugins.forecasters.chronos.weights import ModelFiles, model_files
from factorsieve_plugins.forecasters.levels import Levels
from factorsieve_plugins.pytorch.devices import OnDevice


class Chronos(OnDevice, Forecaster):
    """Zero-shot quantiles from a pretrained Chronos-Bolt or Chronos-2; the centre is the median."""

    paths: ClassVar[frozenset[str]] = frozenset({"model"})

    model: str = "amazon/chronos-bolt-base"
    """A folder, or a name on Hugging Face: `amazon/chronos-bolt-tiny`, `amazon/chronos-2`..."""
    levels: Levels = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
    """Only levels that the model was trained on: for Bolt, the deciles."""
    context: PositiveInt | None = None
    """The latest periods to show it. By default all, up to the model's own limit."""

    def check(self, panel: Panel) -> None:
        self.check_device()
        self._files()

    def external_state(self) -> object:
        return super().external_state(), self._files().state

    def forecast(self, history: pd.DataFrame, rng: np.random.Generator) -> Forecast:
        from factorsieve_plugins.forecasters.chronos.pipeline import load

        files = self._files()
        series = history.to_numpy()[-(self.context or len(history)) :].T
        quantiles = load(files, *self.placement())(series)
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
