"""A drawing that displays in a notebook, sits in the report and can be saved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path

import pandas as pd

from factorsieve import InputError
from factorsieve.results import as_text, write_whole

_FONT = "font:12px system-ui,sans-serif"
_SAVED_WIDTH = 760
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def text(value: object) -> str:
    """Anything as text that is safe in HTML and in SVG, in an element or an attribute."""
    return escape(_NOT_IN_XML.sub("\ufffd", str(value)))


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    """A titled SVG drawing, and the numbers that it shows.

    Horizontal positions in `marks` are percentages of the plot's width and all else is in
    pixels, so that the plot stretches to fit a screen while its lettering keeps one size.
    """

    title: str
    data: pd.DataFrame
    marks: str
    height: int
    legend: Mapping[str, str] = field(default_factory=dict)
    """The colour of each label."""
    left: int = 50
    bottom: int = 24
    least_width: int = 0
    """On a screen too narrow for this, the plot scrolls."""

    def html(self) -> str:
        """The figure as an HTML element."""
        keys = "".join(
            f'<span style="margin-right:14px;display:inline-block;overflow-wrap:anywhere">'
            f'<span style="color:{colour}">■</span> {text(label)}</span>'
            for label, colour in self.legend.items()
        )
        return (
            f'<figure style="margin:0;background:#fff;color:#1c2530;{_FONT}">'
            f'<figcaption style="font-weight:600;font-size:14px">{text(self.title)}</figcaption>'
            f'<div style="margin-top:4px">{keys}</div><div style="overflow-x:auto">'
            f'<div style="padding:14px 18px {self.bottom}px {self.left}px;'
            f'min-width:{self.least_width + self.left}px">'
            f'<svg role="img" aria-label="{text(self.title)}" width="100%" height="{self.height}" '
            f'fill="#55606e" style="display:block;overflow:visible">{self.marks}</svg>'
            "</div></div></figure>"
        )

    def svg(self) -> str:
        """The figure as a document of its own."""
        keys, x, y = "", 12, 42
        for label, colour in self.legend.items():
            room = 7 * len(label) + 28
            if x + room > _SAVED_WIDTH:
                x, y = 12, y + 17
            keys += f'<text x="{x}" y="{y}"><tspan fill="{colour}">■</tspan> {text(label)}</text>'
            x += room
        width = max(_SAVED_WIDTH, self.least_width + self.left + 24)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
            f'height="{y + 26 + self.height + self.bottom}" fill="#55606e" style="{_FONT}">'
            '<rect width="100%" height="100%" fill="#fff"/><text x="12" y="22" fill="#1c2530" '
            f'font-size="14" font-weight="600">{text(self.title)}</text>{keys}'
            f'<svg x="{self.left + 6}" y="{y + 20}" width="{width - self.left - 30}" '
            f'height="{self.height}" overflow="visible">{self.marks}</svg></svg>\n'
        )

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

    def __repr__(self) -> str:
        return f"<Figure: {self.title}>"

    def _repr_html_(self) -> str:
        return self.html()
