"""Loads a Chronos model and runs it one step ahead."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from factorsieve import Floats, InputError
from factorsieve_plugins.forecasters.chronos.bolt import Bolt
from factorsieve_plugins.forecasters.chronos.weights import ModelFiles, unloadable
from factorsieve_plugins.pytorch.memory import affordable, within_memory


@lru_cache(maxsize=2)
def load(files: ModelFiles, device: torch.device, dtype: torch.dtype) -> Callable[[Floats], Floats]:
    """A function from series × periods to levels × series, each forecast from its own past."""
    try:
        model = (Bolt if files.is_bolt else _chronos_2)(files.folder, device, dtype)
    except torch.OutOfMemoryError:
        raise InputError(
            "the GPU has too little free memory for the model. Free some, choose a smaller model, "
            "or set device = 'cpu'."
        ) from None
    except MemoryError:
        raise
    except Exception as error:
        raise unloadable(files.folder, error) from None

    @torch.inference_mode()
    def quantiles(series: Floats) -> Floats:
        context = torch.tensor(np.ascontiguousarray(series), dtype=torch.float32)
        return np.asarray(model(context).T.double().cpu().numpy())

    return lambda series: within_memory(lambda: quantiles(series))


def _chronos_2(
    folder: Path, device: torch.device, dtype: torch.dtype
) -> Callable[[Tensor], Tensor]:
    from chronos import BaseChronosPipeline
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    pipeline = BaseChronosPipeline.from_pretrained(folder, device_map=device, dtype=dtype)
    return lambda context: torch.cat(
        pipeline.predict(list(context), 1, batch_size=affordable(256), cross_learning=False)
    )[..., 0]
