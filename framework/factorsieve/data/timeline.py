"""A strategy's decision dates, and what it sees on each."""

from dataclasses import dataclass

from factorsieve.data.panel import Panel
from factorsieve.data.universe import Universe


@dataclass(frozen=True)
class Timeline:
    """A strategy's decision dates, as positions in the calendar, and what it sees on each."""

    decisions: range
    window: int | None
    refit_every: int
    universe: Universe | None

    def past(self, panel: Panel, t: int) -> Panel:
        """The one place where history is cut."""
        return panel._cut(t, self.window, self.universe)

    @property
    def refits(self) -> range:
        """The dates of the fits, anchored at the first decision."""
        return self.decisions[:: self.refit_every]
