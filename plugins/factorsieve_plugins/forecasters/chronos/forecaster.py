"""Zero-shot forecasts from Amazon's pretrained Chronos models."""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from factorsieve import Forecast, Forecaster, InputError, Panel
from factorsieve_plugins.forecasters.chronos.model_files import ModelFiles, model_files
from factorsieve_plugins.forecasters.covariates import values_of
from factorsieve_plugins.forecasters.levels import DECILES, Levels
from factorsieve_plugins.pytorch.devices import OnDevice

if TYPE_CHECKING:
    import torch


class Chronos(OnDevice, Forecaster):
    """Zero-shot quantiles from a pretrained Chronos-Bolt or Chronos-2; the centre is the median."""

    paths: ClassVar[frozenset[str]] = frozenset({"model"})

    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto"  # type: ignore[assignment]
    """`auto` takes bfloat16 where the hardware has it, and else for Bolt on x86 `int8`."""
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
        files = self._files()
        if self.precision == "int8":
            self._placed(files)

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
        quantiles = load(files, *self._placed(files))(history.to_numpy()[latest].T, given[latest].T)
        return Forecast.from_quantiles(
            pd.DataFrame(quantiles, list(files.levels), history.columns), self.levels
        )

    def _placed(self, files: ModelFiles) -> tuple["torch.device", "torch.dtype", bool]:
        from factorsieve_plugins.pytorch.int8 import has_int8

        device, dtype = self.placement()
        possible = files.is_bolt and dtype.itemsize == 4 and has_int8(device)
        if self.precision == "int8" and not possible:
            raise InputError(
                "precision = 'int8' is for Bolt on an x86 processor. Set it to 'auto'."
            )
        return device, dtype, possible and self.precision != "float32"

    def _files(self) -> ModelFiles:
        files = model_files(self.model)
        if unknown := [level for level in self.levels if level not in files.levels]:
            raise InputError(
                f"{self.model} was not trained on the levels {unknown}. "
                f"Choose from {list(files.levels)}."
            )
        return files
