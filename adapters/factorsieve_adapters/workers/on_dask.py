"""What runs on a Dask worker: keeping a panel, and looking for a GPU."""

import shutil
from typing import Any

from distributed import WorkerPlugin, get_worker

from factorsieve import Panel


class PanelHolder(WorkerPlugin):  # type: ignore[misc]
    def __init__(self, panel: Panel) -> None:
        self.panel = panel


def held_panel(name: str) -> Panel:
    """The panel that was registered under that name on this worker."""
    holder: PanelHolder = get_worker().plugins[name]
    return holder.panel


def gpu_resource(dask_worker: Any) -> bool:
    """Whether it was started with `--resources GPU=1`."""
    return bool(dask_worker.state.total_resources.get("GPU", 0) >= 1)


def has_cuda() -> bool:
    """PyTorch takes seconds to load, so it is asked only where there is a driver."""
    if not shutil.which("nvidia-smi"):
        return False
    import torch

    return torch.cuda.is_available()
