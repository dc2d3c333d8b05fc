"""The parts of a Vega-Lite specification that the charts share."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from factorsieve import Floats, Ints
from factorsieve_adapters.report.figure import GRID, MUTED
from factorsieve_adapters.report.wording import labels

Colours = Mapping[str, str] | None
Spec = dict[str, Any]
PLAIN = (
    *("#37474f", "#c49a00", "#4f9d9d", "#b5654a", "#8f8fbf", "#7a9a3b"),
    *("#c77f9e", "#5b84a8", "#a08b72", "#2f6b57", "#6d2a4d", "#9aa5b1"),
)
"""For series that are no strategies."""
_MOST_POINTS = 1300


def spec_of(rows: list[Any], height: int, **rest: Any) -> Spec:
    """A chart of these rows, with the parameters that the page sets."""
    params = [{"name": "only", "value": ""}, {"name": "span", "value": None}]
    return {"data": {"values": rows}, "params": params, "height": height, **rest}


def matrix(table: pd.DataFrame, rows: list[Any], pitch: int, **rest: Any) -> tuple[Spec, int]:
    """Cells by the position of their row and column, and the room that the rows' names take."""
    dated = isinstance(table.columns, pd.DatetimeIndex)
    down = labels(table.index)
    across = [f"{date:%Y-%m}" for date in table.columns] if dated else labels(table.columns)
    if down == across and max(map(len, down)) > 5:
        across = [str(place + 1) for place in range(len(down))]
        down = [f"{name} ({place})" for place, name in zip(across, down, strict=True)]
    wrapped = [textwrap.wrap(name, 28) if pitch > 16 else [name] for name in down]
    pitch = max(pitch, 13 * max(map(len, wrapped))) if pitch > 16 else pitch
    slanted = not dated and len(across) > 1 and max(map(len, across)) > 5
    axes: dict[str, Spec] = {
        "x": {"labelExpr": "columns[datum.value]", "labelAngle": -60 * slanted},
        "y": {"labelExpr": "rows[datum.value]"},
    }
    axes["x"] |= {"labelOverlap": not slanted, "labelSeparation": 10}
    axes["y"] |= {"values": list(range(0, len(down), math.ceil(14 / pitch)))}
    encoding = {f: {"field": f, "type": "ordinal", "title": None, "axis": axes[f]} for f in "xy"}
    spec = spec_of(rows, pitch * len(down), encoding=encoding, **rest)
    spec["params"] += [{"name": "rows", "value": wrapped}, {"name": "columns", "value": across}]
    return spec, 6 * max(len(line) for lines in wrapped for line in ["", *lines]) + 14


def scaled(
    field: str, form: str, title: object = None, *, log: bool = False, zero: bool = True
) -> Spec:
    """The encoding of a number on an axis."""
    size = "height / 45" if field == "y" else "width / 80"
    axis: Spec = {"tickCount": {"expr": size}, "labelSeparation": 4}
    axis["gridColor"] = {"condition": {"test": "datum.value == 0", "value": MUTED}, "value": GRID}
    axis["format"] = "%" if form.endswith("%") else form if form == "~s" else ",~r" if log else ",f"
    if form == "~s":
        axis["labelExpr"] = "replace(datum.label, 'G', 'B')"
    if form == ".0f":
        axis["tickMinStep"] = 1
    scale = {"type": "log", "nice": False} if log else {"zero": zero}
    title = None if title is None else str(title)
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def legend_of(series: Iterable[object], colours: Colours) -> dict[str, tuple[str, str]]:
    """`Figure.legend`."""
    names = [str(name) for name in series]
    return {
        name: (label, (colours or {}).get(name, plain))
        for name, label, plain in zip(names, labels(names), cycle(PLAIN))
    }


def coloured(legend: Mapping[str, tuple[str, str]]) -> Spec:
    """The encoding of each series by its colour."""
    scale = {"domain": list(legend), "range": [colour for _, colour in legend.values()]}
    columns = max(1, 95 // (max(map(len, legend), default=0) + 5))
    return {"field": "series", "type": "nominal", "scale": scale, "legend": {"columns": columns}}


def days(dates: pd.Index) -> Ints:
    """Since 1970, which is short to write."""
    return np.asarray(dates.to_numpy("datetime64[D]").astype(int))


def rounded(values: ArrayLike) -> list[Any]:
    """Numbers for JSON, to four digits or more; None where there is none."""
    array = np.asarray(values, dtype=float)
    known = np.isfinite(array)
    sizes = np.abs(array[known & (array != 0)])
    digits = 3 - math.floor(math.log10(max(sizes.min(), sizes.max() / 1e5))) if len(sizes) else 0
    return list(np.ma.masked_array(array.round(max(digits, 0)), ~known).tolist())


def extremes(values: Floats) -> Ints:
    """The positions to draw: both ends, and the lowest and highest of each short stretch."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) <= _MOST_POINTS:
        return known
    size = math.ceil(2 * len(known) / _MOST_POINTS)
    stretches = np.pad(known, (0, -len(known) % size), "edge").reshape(-1, size)
    order = values[stretches].argsort(axis=1)[:, [0, -1]]
    return np.unique([known[0], *np.take_along_axis(stretches, order, 1).flat, known[-1]])
