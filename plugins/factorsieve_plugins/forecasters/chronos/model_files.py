"""Finds a Chronos model's files, without loading PyTorch."""

import json
from pathlib import Path
from typing import NamedTuple

from factorsieve import InputError, files_state

_BOLT, _CHRONOS_2 = "ChronosBoltPipeline", "Chronos2Pipeline"


class ModelFiles(NamedTuple):
    folder: Path
    levels: tuple[float, ...]
    is_bolt: bool
    state: tuple[object, ...]
    """The files' sizes and times, so that a model in memory is dropped when they are replaced."""


def model_files(name: str) -> ModelFiles:
    """The folder of that name, or the download of that Hugging Face model.

    A model is downloaded once and then used as it is, so that results do not change with a
    later upload and no network is needed.
    """
    is_local = Path(name).is_dir()
    folder = Path(name) if is_local else _downloaded(name, "config.json").parent
    try:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise unloadable(name, error) from None
    # Chronos-3 mixes the series of a batch, and the first Chronos samples instead.
    if (pipeline := config.get("chronos_pipeline_class")) not in (_BOLT, _CHRONOS_2):
        raise InputError(f"{name!r} is neither a Chronos-Bolt nor a Chronos-2. Choose one.")
    if not is_local:
        folder = _downloaded(name, "model.safetensors").parent
    levels = tuple(round(q, 9) for q in config["chronos_config"]["quantiles"])
    return ModelFiles(folder, levels, pipeline == _BOLT, tuple(files_state(folder)))


def unloadable(
    name: object, error: Exception, remedy: str = "Check that its files are whole"
) -> InputError:
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return InputError(
        f"the model '{name}' cannot be loaded: {cause}. {remedy}, or set 'model' to a folder that "
        "holds the weights."
    )


def _downloaded(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        path = try_to_load_from_cache(name, file)
        return Path(path if isinstance(path, str) else hf_hub_download(name, file))
    except Exception as error:
        raise unloadable(name, error, "Check the name and the network") from None
