"""Keeps a panel on every Dask worker."""

from distributed import WorkerPlugin, get_worker

from factorsieve import Panel


class PanelHolder(WorkerPlugin):  # type: ignore[misc]
    def __init__(self, panel: Panel) -> None:
        self.panel = panel


def held_panel(name: str) -> Panel:
    """The panel that was registered under that name on this worker."""
    holder: PanelHolder = get_worker().plugins[name]
    return holder.panel
