"""Loads a Chronos model and runs it one step ahead."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from chronos import BaseChronosPipeline, ChronosBoltPipeline
from transformers.utils import logging

from factorsieve import Floats
from factorsieve_plugins.forecasters.chronos_files import unloadable


@lru_cache(maxsize=2)
def load(folder: Path, device: torch.device, dtype: torch.dtype) -> Callable[[Floats], Floats]:
    """A function from series × periods to levels × series, each forecast from its own past."""
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        pipeline = BaseChronosPipeline.from_pretrained(folder, device_map=device, dtype=dtype)
    except Exception as error:
        raise unloadable(folder, error) from None

    @torch.inference_mode()
    def quantiles(series: Floats) -> Floats:
        context = torch.tensor(np.ascontiguousarray(series), dtype=torch.float32)
        if isinstance(pipeline, ChronosBoltPipeline):
            steps = pipeline.predict(context, prediction_length=1)
        else:
            steps = torch.cat(pipeline.predict(list(context), 1, cross_learning=False))
        return np.asarray(steps[..., 0].T.double().cpu().numpy())

    return quantiles
