"""Loads a Chronos model and runs it one step ahead."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from chronos import BaseChronosPipeline, Chronos2Pipeline, ChronosBoltPipeline
from huggingface_hub import snapshot_download
from transformers.utils import logging

from factorsieve import Floats, InputError


class ChronosModel:
    """A pipeline that forecasts each series from its own past alone."""

    def __init__(self, pipeline: Any) -> None:
        self.pipeline = pipeline
        self.levels = [round(float(level), 9) for level in pipeline.quantiles]

    @torch.inference_mode()
    def quantiles(self, series: Floats) -> Floats:
        """Levels × series, for the period after each row of `series`."""
        context = torch.tensor(np.ascontiguousarray(series), dtype=torch.float32)
        if isinstance(self.pipeline, ChronosBoltPipeline):
            steps = self.pipeline.predict(context, prediction_length=1)
        else:
            steps = torch.cat(
                self.pipeline.predict(list(context), prediction_length=1, cross_learning=False)
            )
        return np.asarray(steps[..., 0].T.double().cpu().numpy())


@lru_cache(maxsize=2)
def load(name: str, device: torch.device, dtype: torch.dtype) -> ChronosModel:
    """The model in that folder, or of that name on Hugging Face, which is downloaded once."""
    try:
        folder = name if Path(name).is_dir() else snapshot_download(name)
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        pipeline = BaseChronosPipeline.from_pretrained(folder, device_map=device, dtype=dtype)
    except Exception as error:
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise InputError(
            f"the model {name!r} cannot be loaded ({cause}) Check the name and the network, "
            "or set 'model' to a folder that holds the weights."
        ) from None
    if not isinstance(pipeline, ChronosBoltPipeline | Chronos2Pipeline):
        raise InputError(
            f"{name!r} is neither a Chronos-Bolt nor a Chronos-2. Choose one of those."
        )
    return ChronosModel(pipeline)
