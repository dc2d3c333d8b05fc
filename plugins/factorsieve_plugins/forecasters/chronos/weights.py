"""Finds a Chronos model's files, without loading PyTorch."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from factorsieve import InputError, files_state

_BOLT, _CHRONOS_2 = "ChronosBoltPipeline", "Chronos2Pipeline"
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


class ModelFiles(NamedTuple):
    folder: Path
    levels: tuple[float, ...]
    is_bolt: bool
    state: tuple[object, ...]
    """Of the files, so that a model is loaded again once they have been replaced."""


def model_files(name: str) -> ModelFiles:
    """The folder of that name, or the download of that Hugging Face model.

    A model is downloaded once and then used as it is, so that results do not change with a
    later upload and no network is needed.
    """
    try:
        folder = Path(name) if Path(name).is_dir() else _download(name, _CONFIG)
        config = json.loads((folder / _CONFIG).read_text(encoding="utf-8"))
    except Exception as error:
        raise unloadable(name, error) from None
    # Chronos-3 mixes the series of a batch, and the first Chronos samples instead.
    if (pipeline := config.get("chronos_pipeline_class")) not in (_BOLT, _CHRONOS_2):
        raise InputError(f"{name!r} is neither a Chronos-Bolt nor a Chronos-2. Choose one.")
    levels = tuple(round(q, 9) for q in config["chronos_config"]["quantiles"])
    try:
        folder = folder if Path(name).is_dir() else _download(name, _WEIGHTS)
    except Exception as error:
        raise unloadable(name, error) from None
    return ModelFiles(folder, levels, pipeline == _BOLT, tuple(files_state(folder)))


def unloadable(name: object, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return InputError(
        f"the model '{name}' cannot be loaded: {cause}. Check the name and the network, or set "
        "'model' to a folder that holds the weights."
    )


@cache
def _download(name: str, file: str) -> Path:
    """The folder that the file is in."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    path = try_to_load_from_cache(name, file)
    return Path(path if isinstance(path, str) else hf_hub_download(name, file)).parent
