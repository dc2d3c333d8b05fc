"""A chart that displays in a notebook, sits in the report and can be saved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from factorsieve import InputError
from factorsieve.results import as_text, write_whole

if TYPE_CHECKING:
    import altair

INK, MUTED, GRID = "#1c2530", "#55606e", "#e6e9ee"
STYLE = {
    "font": "system-ui, sans-serif",
    "view": {"stroke": None},
    "title": {"anchor": "start", "color": INK, "fontSize": 14},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": GRID,
        "labelColor": MUTED,
        "labelFontSize": 11,
        "labelLimit": 0,
        "labelPadding": 6,
        "titleColor": MUTED,
        "titleFontWeight": "normal",
    },
    "legend": {"orient": "bottom", "title": None, "labelLimit": 0, "labelFontSize": 11},
}
_SAVED_WIDTH = 760
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    """A titled chart, and the numbers that it shows.

    A browser draws the page's charts, so writing one needs neither Altair nor a renderer.
    """

    title: str
    data: pd.DataFrame
    spec: Mapping[str, Any]
    """Vega-Lite, as Altair's `to_dict` gives it, without a title or a width."""
    legend: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The label and the colour of each series, for the page's own legend."""
    least_width: int = 0
    """On a screen too narrow for this, the chart scrolls."""

    def chart(self) -> "altair.TopLevelMixin":
        """The figure as an Altair chart, to change or to combine with others."""
        import altair

        return altair.Chart.from_dict(self._document())

    def svg(self) -> str:
        """The figure as a document of its own."""
        import vl_convert

        return _NOT_IN_XML.sub("\ufffd", vl_convert.vegalite_to_svg(self._document()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the drawing to a `.svg` file, or its numbers to a `.csv` file."""
        path = Path(path)
        if path.suffix.lower() == ".svg":
            write_whole(path, self.svg())
        elif path.suffix.lower() == ".csv":
            table = self.data.rename(index=as_text, columns=as_text).map(as_text)
            write_whole(path, table.to_csv(lineterminator="\n"))
        else:
            raise InputError(f"{path}: a figure is saved as .svg, or its numbers as .csv.")

    def _document(self) -> dict[str, Any]:
        size = {"width": max(_SAVED_WIDTH, self.least_width), "autosize": "fit-x"}
        return {**self.spec, **size, "title": self.title, "config": STYLE}

    def __repr__(self) -> str:
        return f"<Figure: {self.title}>"

    def _repr_html_(self) -> str:
        return self.svg()
