"""Tables as lines, bars, paths, intervals and heat maps, in Vega-Lite.

Users' names are only ever values: a field's name or an expression would be parsed. The page sets
the parameters `only`, a series to bring forward, and `span`, the dates to show. A `form` is a
number's format, such as `.1%`.
"""

import math
import textwrap
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from factorsieve import Floats, Ints
from factorsieve_adapters.report.figure import GRID, INK, MUTED, Figure
from factorsieve_adapters.report.wording import labels, number

Colours = Mapping[str, str] | None
_Spec = dict[str, Any]
PLAIN = (
    *("#37474f", "#c49a00", "#4f9d9d", "#b5654a", "#8f8fbf", "#7a9a3b"),
    *("#c77f9e", "#5b84a8", "#a08b72", "#2f6b57", "#6d2a4d", "#9aa5b1"),
)
"""For series that are no strategies."""
_HEIGHT, _MOST_POINTS, _DAY = 220, 1300, 86_400_000
_FADED = {"condition": {"test": "only && datum.series != only", "value": 0.12}, "value": 1}
_TIP = {"field": "tip", "type": "nominal"}


def lines(
    title: str,
    table: pd.DataFrame,
    form: str = ".2f",
    *,
    colours: Colours = None,
    zero: bool = True,
    top: float | None = None,
    log: bool = False,
    log_x: bool = False,
    steps: bool = False,
    height: int = _HEIGHT,
) -> Figure:
    """A line for each column, by date or by a number that the index names.

    The vertical axis takes in `zero` if asked, and reaches at least to any `top`.
    """
    table = table.dropna(axis=1, how="all")
    dated, legend, rows = isinstance(table.index, pd.DatetimeIndex), _legend(table, colours), []
    across = _days(table.index) if dated else table.index.to_numpy(float)
    for name, column in table.items():
        kept = _extremes(values := column.to_numpy(float))
        rows.append({"series": str(name), "x": across[kept].tolist(), "y": _short(values[kept])})
    transform: list[_Spec] = [{"flatten": ["x", "y"]}]
    if dated:
        transform += [{"calculate": f"datum.x * {_DAY}", "as": "x"}]
        transform += [{"filter": "!span || inrange(datum.x, span)"}]
        x = {"field": "x", "type": "temporal", "title": None, "scale": {"type": "utc"}}
        x["axis"] = {"tickCount": {"expr": "width / 90"}, "labelSeparation": 8}
    else:
        x = _scaled("x", "~s" if log_x else "", table.index.name, log=log_x, zero=False)
    mark = {"type": "line", "strokeWidth": 1.6, "strokeJoin": "round", "point": len(table) < 25}
    mark["interpolate"] = "step-after" if steps else "linear"
    y = _scaled("y", form, log=log, zero=zero)
    if top is not None and not (table > top).any(axis=None):
        y["scale"]["domainMax"] = top
    spec = _spec(rows, height, mark=mark, transform=transform)
    spec["encoding"] = {"x": x, "y": y, "color": _colour(legend), "opacity": _FADED}
    return Figure(title, table, spec | {"usermeta": {"form": form, "dated": dated}}, legend)


def bars(title: str, table: pd.DataFrame, form: str = ".1%", *, colours: Colours = None) -> Figure:
    """A group of bars for each row, with a bar for each column."""
    legend = _legend(table, colours)
    rows = [
        {"series": name, "x": str(row), "y": y, "tip": f"{name}, {row}: {number(y, form)}"}
        for name, (_, column) in zip(legend, table.items(), strict=True)
        for row, y in zip(column.dropna().index, _short(column.dropna()), strict=True)
    ]
    axis = {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 6}
    x = {"field": "x", "type": "nominal", "title": None, "axis": axis}
    spec = _spec(rows, _HEIGHT, mark="bar")
    spec["encoding"] = {
        "x": x | {"scale": {"domain": list(map(str, table.index))}},
        "xOffset": {"field": "series", "type": "nominal", "sort": None},
        "y": _scaled("y", form),
        "color": _colour(legend),
        "opacity": _FADED,
        "tooltip": _TIP,
    }
    return Figure(title, table, spec, legend, least_width=3 * table.size)


def scatter(
    title: str, table: pd.DataFrame, *, diagonal: bool = False, colours: Colours = None
) -> Figure:
    """Joined points in percent. Rows are by series and point; the two columns are x and y."""
    legend, rows = _legend(table.index.unique(0), colours), []
    for name, own in table.dropna().groupby(level=0, sort=False):
        points = zip(own.index.get_level_values(1), _short(own), strict=True)
        for i, (point, (x, y)) in enumerate(points):
            named = not diagonal and len(own) > 1 and i in (0, len(own) - 1)
            tip = f"{point}: {number(x, '.1%')}, {number(y, '.1%')}"
            rows.append({"series": str(name), "x": x, "y": y, "order": i, "tip": tip})
            rows[-1]["label"] = str(point) if named else ""
    x, y = (_scaled(f, "%", c, zero=False) for f, c in zip("xy", table.columns, strict=True))
    colour, order = {"color": _colour(legend)}, {"order": {"field": "order"}}
    layers: list[_Spec] = [
        {"mark": {"type": "line", "strokeWidth": 1}, "encoding": colour | order},
        {"mark": {"type": "circle", "size": 45}, "encoding": colour | {"tooltip": _TIP}},
        {"mark": {"type": "text", "dy": -9}, "encoding": {"text": {"field": "label"}}},
    ]
    if diagonal:
        ends = {"values": [{"x": 0, "y": 0}, {"x": 1, "y": 1}]}
        layers.insert(0, {"mark": {"type": "line", "color": GRID}, "data": ends})
    spec = _spec(rows, _HEIGHT, encoding={"x": x, "y": y}, layer=layers)
    return Figure(title, table, spec, legend)


def points(title: str, table: pd.DataFrame, groups: "pd.Series[str]") -> Figure:
    """A dot for each row, in the colour of its group. Of the two columns, x may be text."""
    legend, (across, up) = _legend(sorted(set(groups), reverse=True), None), table.columns
    numeric = pd.api.types.is_numeric_dtype(table.iloc[:, 0])
    xs = _short(table.iloc[:, 0]) if numeric else list(map(str, table.iloc[:, 0]))
    rows = [
        {"series": group, "x": x, "y": y, "tip": f"{name}: {across} {x}, {up} {y}"}
        for name, group, x, y in zip(table.index, groups, xs, _short(table.iloc[:, 1]), strict=True)
    ]
    text: _Spec = {"field": "x", "type": "nominal", "title": str(across), "axis": {"labelAngle": 0}}
    x, y = (
        _scaled("x", "", across, zero=False) if numeric else text,
        _scaled("y", "", up, zero=False),
    )
    for each in (x, y) if numeric else (y,):
        each["axis"]["format"] = ",~f"
    rows.sort(key=lambda row: list(legend).index(row["series"]))
    encoding = {"x": x, "y": y, "color": _colour(legend), "tooltip": _TIP}
    spec = _spec(rows, _HEIGHT, mark={"type": "circle", "size": 55}, encoding=encoding)
    return Figure(title, table, spec, legend)


def intervals(
    title: str, table: pd.DataFrame, form: str = ".2f", *, colours: Colours = None
) -> Figure:
    """A named row for each `estimate`, with a bar from any `low` to its `high`."""
    legend, rows = _legend(table.index, colours), []
    values = table.reindex(columns=["estimate", "low", "high"]).to_numpy(float)
    for y, (name, row) in enumerate(zip(legend, values, strict=True)):
        estimate, low, high = (number(value, form) for value in row)
        label = f"{legend[name][0]}: {estimate}"
        tip = f"{name}: {estimate}" + f" ({low} to {high})" * (low != "–")
        rows.append({"series": name, "y": y, "label": label, "tip": tip})
        rows[-1] |= dict(zip(("x", "low", "high"), _short(row), strict=True))
    colour = {"color": _colour(legend) | {"legend": None}, "tooltip": _TIP}
    bar = {"type": "rule", "strokeWidth": 6, "strokeCap": "round", "strokeOpacity": 0.4}
    name_above = {"type": "text", "x": 0, "align": "left", "dy": -13, "color": INK}
    layers = [
        {"mark": bar, "encoding": colour | {"x": _scaled("low", form), "x2": {"field": "high"}}},
        {"mark": {"type": "circle", "size": 90}, "encoding": colour | {"x": _scaled("x", form)}},
        {
            "mark": name_above | {"fontSize": 12, "limit": {"expr": "width"}},
            "encoding": {"text": {"field": "label"}},
        },
    ]
    encoding = {"y": {"field": "y", "type": "ordinal", "axis": None}, "opacity": _FADED}
    height = len(rows) * max(34, min(56, 290 // max(len(rows), 1)))
    longest = max((len(row["label"]) for row in rows), default=0)
    spec = _spec(rows, height, encoding=encoding, layer=layers)
    return Figure(title, table, spec, least_width=7 * longest)


def heat_map(title: str, table: pd.DataFrame, form: str, *, signed: bool = True) -> Figure:
    """A cell for each value: blue above zero and red below or, unless `signed`, pale to blue."""
    values, (count, width) = table.to_numpy(float), table.shape
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    reach = float(np.abs(known).max()) or 1.0
    domain = [-reach, 0, reach] if signed else _short(np.quantile(known, [0.02, 0.98]))
    scale = {"domain": domain, "range": ["#be3c2d", "#f8f8f8", "#2166ac"][-len(domain) :]}
    scale |= {"clamp": True, "interpolate": "lab"}
    rows = [{"y": y, "x": list(range(width)), "value": _short(v)} for y, v in enumerate(values)]
    key = {"format": form, "gradientLength": 160, "gradientThickness": 8}
    colour = {"field": "value", "type": "quantitative", "scale": scale, "legend": key}
    layers: list[_Spec] = [{"mark": "rect", "encoding": {"color": colour, "tooltip": _TIP}}]
    pitch = 22 if count <= 12 else max(2, min(16, 560 // count)) if signed else max(2, 240 // count)
    if written := width <= 10 and pitch > 13:
        ink = {"condition": {"test": f"abs(datum.value) > {0.7 * reach}", "value": "#fff"}}
        text = {"field": "value", "type": "quantitative", "format": form}
        layers.append({"mark": "text", "encoding": {"text": text, "color": ink | {"value": INK}}})
        colour["legend"] = None
    tip = f"rows[datum.y] + ', ' + columns[datum.x] + ': ' + format(datum.value, '{form}')"
    transform = [{"flatten": ["x", "value"]}, {"calculate": tip, "as": "tip"}]
    transform.append({"filter": "isValid(datum.value)"})
    spec, room = _matrix(table, rows, pitch, layer=layers, transform=transform)
    if isinstance(table.columns, pd.DatetimeIndex):
        spec["params"].append({"name": "days", "value": _days(table.columns).tolist()})
        transform.append({"filter": f"!span || inrange(days[datum.x] * {_DAY}, span)"})
    return Figure(
        title, table, spec, least_width=room + width * (34 if written else 2 if width > 50 else 12)
    )


def tiles(title: str, names: pd.DataFrame, groups: pd.DataFrame) -> Figure:
    """A tile for each cell's name, in the colour of its group."""
    legend = _legend(sorted(set(groups.to_numpy().ravel())), None)
    rows = [
        {"y": y, "x": x, "name": name, "series": group, "tip": f"{name}: {group}"}
        for (y, x), name, group in zip(
            np.ndindex(names.shape), names.to_numpy().flat, groups.to_numpy().flat, strict=True
        )
    ]
    text = {"type": "text", "color": "#fff", "limit": {"expr": "bandwidth('x') - 4"}}
    layers = [
        {"mark": {"type": "rect", "stroke": "#fff"}, "encoding": {"color": _colour(legend)}},
        {"mark": text, "encoding": {"text": {"field": "name"}, "tooltip": _TIP}},
    ]
    spec, room = _matrix(names, rows, 22, layer=layers)
    return Figure(title, names, spec, legend, least_width=room + 54 * names.shape[1])


def _spec(rows: list[Any], height: int, **rest: Any) -> _Spec:
    params = [{"name": "only", "value": ""}, {"name": "span", "value": None}]
    return {"data": {"values": rows}, "params": params, "height": height, **rest}


def _matrix(table: pd.DataFrame, rows: list[Any], pitch: int, **rest: Any) -> tuple[_Spec, int]:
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
    axes: dict[str, _Spec] = {
        "x": {"labelExpr": "columns[datum.value]", "labelAngle": -60 * slanted},
        "y": {"labelExpr": "rows[datum.value]"},
    }
    axes["x"] |= {"labelOverlap": not slanted, "labelSeparation": 10}
    axes["y"] |= {"values": list(range(0, len(down), math.ceil(14 / pitch)))}
    encoding = {f: {"field": f, "type": "ordinal", "title": None, "axis": axes[f]} for f in "xy"}
    spec = _spec(rows, pitch * len(down), encoding=encoding, **rest)
    spec["params"] += [{"name": "rows", "value": wrapped}, {"name": "columns", "value": across}]
    return spec, 6 * max(len(line) for lines in wrapped for line in ["", *lines]) + 14


def _scaled(
    field: str, form: str, title: object = None, *, log: bool = False, zero: bool = True
) -> _Spec:
    size = "height / 45" if field == "y" else "width / 80"
    axis: _Spec = {"tickCount": {"expr": size}, "labelSeparation": 4}
    axis["gridColor"] = {"condition": {"test": "datum.value == 0", "value": MUTED}, "value": GRID}
    axis["format"] = "%" if form.endswith("%") else form if form == "~s" else ",~r" if log else ",f"
    if form == "~s":
        axis["labelExpr"] = "replace(datum.label, 'G', 'B')"
    if form == ".0f":
        axis["tickMinStep"] = 1
    scale = {"type": "log", "nice": False} if log else {"zero": zero}
    title = None if title is None else str(title)
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def _legend(series: Iterable[object], colours: Colours) -> dict[str, tuple[str, str]]:
    names = [str(name) for name in series]
    return {
        name: (label, (colours or {}).get(name, plain))
        for name, label, plain in zip(names, labels(names), cycle(PLAIN))
    }


def _colour(legend: Mapping[str, tuple[str, str]]) -> _Spec:
    scale = {"domain": list(legend), "range": [colour for _, colour in legend.values()]}
    columns = max(1, 95 // (max(map(len, legend), default=0) + 5))
    return {"field": "series", "type": "nominal", "scale": scale, "legend": {"columns": columns}}


def _days(dates: pd.Index) -> Ints:
    return np.asarray(dates.to_numpy("datetime64[D]").astype(int))


def _short(values: ArrayLike) -> list[Any]:
    """Numbers for JSON, to four digits or more; None where there is none."""
    array = np.asarray(values, dtype=float)
    known = np.isfinite(array)
    sizes = np.abs(array[known & (array != 0)])
    digits = 3 - math.floor(math.log10(max(sizes.min(), sizes.max() / 1e5))) if len(sizes) else 0
    return list(np.where(known, array.round(max(digits, 0)).astype(object), None).tolist())


def _extremes(values: Floats) -> Ints:
    """The positions to draw: both ends, and the lowest and highest of each short stretch."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) <= _MOST_POINTS:
        return known
    size = math.ceil(2 * len(known) / _MOST_POINTS)
    stretches = np.pad(known, (0, -len(known) % size), "edge").reshape(-1, size)
    order = values[stretches].argsort(axis=1)[:, [0, -1]]
    return np.unique([known[0], *np.take_along_axis(stretches, order, 1).flat, known[-1]])
