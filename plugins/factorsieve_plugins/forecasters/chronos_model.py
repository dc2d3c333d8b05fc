"""Loads a Chronos model and runs it one step ahead."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from chronos import BaseChronosPipeline, ChronosBoltPipeline
from transformers.utils import logging

from factorsieve import Floats
from factorsieve_plugins.forecasters.bolt import bolt_quantiles
from factorsieve_plugins.forecasters.chronos_files import unloadable
from factorsieve_plugins.memory import affordable, within_memory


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
            table = bolt_quantiles(pipeline.model, context)
        else:
            table = torch.cat(
                pipeline.predict(list(context), 1, batch_size=affordable(256), cross_learning=False)
            )[..., 0]
        return np.asarray(table.T.double().cpu().numpy())

    return lambda series: within_memory(lambda: quantiles(series))
