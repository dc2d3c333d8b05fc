"""Loads a Chronos model and runs it one step ahead."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from factorsieve import Floats, InputError
from factorsieve_plugins.forecasters.chronos.bolt import Bolt
from factorsieve_plugins.forecasters.chronos.model_files import ModelFiles, unloadable
from factorsieve_plugins.pytorch.memory import affordable, within_memory

_Model = Callable[[Tensor, Floats], Tensor]


@lru_cache(maxsize=2)
def load(
    files: ModelFiles, device: torch.device, dtype: torch.dtype, int8: bool = False
) -> Callable[[Floats, Floats], Floats]:
    """A function from series × periods, and covariates × periods, to levels × series.

    No series sees another.
    """
    try:
        where = files.folder, device, dtype
        model = _bolt(*where, int8) if files.is_bolt else _chronos_2(*where)
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):
            raise InputError(
                "the GPU has too little free memory to hold the model. Free some, choose a smaller "
                "model, or set device = 'cpu'."
            ) from None
        raise unloadable(files.folder, error) from None

    @torch.inference_mode()
    def quantiles(series: Floats, covariates: Floats) -> Floats:
        context = torch.tensor(np.ascontiguousarray(series), dtype=torch.float32)
        return np.asarray(model(context, covariates).T.double().cpu().numpy())

    return lambda series, covariates: within_memory(lambda: quantiles(series, covariates))


def _bolt(folder: Path, device: torch.device, dtype: torch.dtype, int8: bool) -> _Model:
    bolt = Bolt(folder, device, dtype, int8)
    return lambda context, _: bolt(context)


def _chronos_2(folder: Path, device: torch.device, dtype: torch.dtype) -> _Model:
    from chronos import BaseChronosPipeline
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    pipeline = BaseChronosPipeline.from_pretrained(folder, device_map=device, dtype=dtype)

    def predict(context: Tensor, covariates: Floats) -> Tensor:
        # Moved a period on, a covariate stands beside the return that it leads, and its latest
        # value is known for the period to be forecast.
        rows = {str(i): row for i, row in enumerate(covariates) if np.isfinite(row[:-1]).any()}
        known = {
            "past_covariates": {name: np.append(np.nan, row[:-1]) for name, row in rows.items()},
            "future_covariates": {name: row[-1:].copy() for name, row in rows.items()},
        }
        inputs = [{"target": series, **known} if rows else series for series in context]
        size = max(affordable(256), 1 + len(rows))
        return torch.cat(pipeline.predict(inputs, 1, batch_size=size, cross_learning=False))[..., 0]

    return predict
