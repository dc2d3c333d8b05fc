"""Tables as lines, bars, paths, intervals and heat maps, in Vega-Lite.

Users' names are only ever values: a field's name or an expression would be parsed. The page sets
the parameters `only`, a series to bring forward, and `span`, the dates to show. A `form` is a
number's format, such as `.1%`.
"""

import numpy as np
import pandas as pd

from factorsieve_adapters.report.figure import GRID, INK, Figure
from factorsieve_adapters.report.vega_lite import (
    Colours,
    Spec,
    coloured,
    days,
    extremes,
    legend_of,
    matrix,
    rounded,
    scaled,
    spec_of,
)
from factorsieve_adapters.report.wording import number

_HEIGHT, _DAY = 220, 86_400_000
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
    dated, legend, rows = isinstance(table.index, pd.DatetimeIndex), legend_of(table, colours), []
    across = days(table.index) if dated else table.index.to_numpy(float)
    for place, (name, column) in enumerate(table.items()):
        kept = extremes(values := column.to_numpy(float))
        drawn = {"x": across[kept].tolist(), "y": rounded(values[kept])}
        rows.append({"series": str(name), "place": place} | drawn)
    transform: list[Spec] = [{"flatten": ["x", "y"]}]
    if dated:
        transform += [{"calculate": f"datum.x * {_DAY}", "as": "x"}]
        transform += [{"filter": "!span || inrange(datum.x, span)"}]
        x: Spec = {"field": "x", "type": "temporal", "title": None, "scale": {"type": "utc"}}
        x["axis"] = {"tickCount": {"expr": "width / 90"}, "labelSeparation": 8}
    else:
        x = scaled("x", "~s" if log_x else "", table.index.name, log=log_x, zero=False)
    mark = {"type": "line", "strokeWidth": 1.6, "strokeJoin": "round", "point": len(table) < 25}
    mark["interpolate"] = "step-after" if steps else "linear"
    y = scaled("y", form, log=log, zero=zero)
    if top is not None and not (table > top).any(axis=None):
        y["scale"]["domainMax"] = top
    spec = spec_of(rows, height, mark=mark, transform=transform)
    spec["encoding"] = {"x": x, "y": y, "color": coloured(legend), "opacity": _FADED}
    # Vega keeps lines in an object by their group's key, which must not be a name like __proto__.
    spec["encoding"]["detail"] = {"field": "place", "type": "nominal"}
    return Figure(title, table, spec | {"usermeta": {"form": form, "dated": dated}}, legend)


def bars(title: str, table: pd.DataFrame, form: str = ".1%", *, colours: Colours = None) -> Figure:
    """A group of bars for each row, with a bar for each column."""
    legend = legend_of(table, colours)
    rows = [
        {"series": name, "x": str(row), "y": y, "tip": f"{name}, {row}: {number(y, form)}"}
        | {"place": place}
        for place, (name, (_, column)) in enumerate(zip(legend, table.items(), strict=True))
        for row, y in zip(column.dropna().index, rounded(column.dropna()), strict=True)
    ]
    axis = {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 6}
    x = {"field": "x", "type": "nominal", "title": None, "axis": axis}
    spec = spec_of(rows, _HEIGHT, mark="bar")
    spec["encoding"] = {
        "x": x | {"scale": {"domain": list(map(str, table.index))}},
        "xOffset": {"field": "place", "type": "ordinal"},
        # Without an order, Vega-Lite writes the names into an expression to sort the bars.
        "order": {"field": "place"},
        "y": scaled("y", form) | {"stack": None},
        "color": coloured(legend),
        "opacity": _FADED,
        "tooltip": _TIP,
    }
    return Figure(title, table, spec, legend, least_width=3 * table.size)


def scatter(
    title: str, table: pd.DataFrame, *, diagonal: bool = False, colours: Colours = None
) -> Figure:
    """Joined points in percent. Rows are by series and point; the two columns are x and y."""
    legend, rows = legend_of(table.index.unique(0), colours), []
    for name, own in table.dropna().groupby(level=0, sort=False):
        points = zip(own.index.get_level_values(1), rounded(own), strict=True)
        for i, (point, (x, y)) in enumerate(points):
            named = not diagonal and len(own) > 1 and i in (0, len(own) - 1)
            tip = f"{point}: {number(x, '.1%')}, {number(y, '.1%')}"
            rows.append({"series": str(name), "x": x, "y": y, "order": i, "tip": tip})
            rows[-1]["label"] = str(point) if named else ""
    x, y = (scaled(f, "%", c, zero=False) for f, c in zip("xy", table.columns, strict=True))
    colour, order = {"color": coloured(legend)}, {"order": {"field": "order"}}
    layers: list[Spec] = [
        {"mark": {"type": "line", "strokeWidth": 1}, "encoding": colour | order},
        {"mark": {"type": "circle", "size": 45}, "encoding": colour | {"tooltip": _TIP}},
        {"mark": {"type": "text", "dy": -9}, "encoding": {"text": {"field": "label"}}},
    ]
    if diagonal:
        ends = {"values": [{"x": 0, "y": 0}, {"x": 1, "y": 1}]}
        layers.insert(0, {"mark": {"type": "line", "color": GRID}, "data": ends})
    spec = spec_of(rows, _HEIGHT, encoding={"x": x, "y": y}, layer=layers)
    return Figure(title, table, spec, legend)


def points(title: str, table: pd.DataFrame, groups: "pd.Series[str]") -> Figure:
    """A dot for each row, in the colour of its group. Of the two columns, x may be text."""
    legend, (across, up) = legend_of(sorted(set(groups), reverse=True), None), table.columns
    numeric = pd.api.types.is_numeric_dtype(table.iloc[:, 0])
    xs = rounded(table.iloc[:, 0]) if numeric else list(map(str, table.iloc[:, 0]))
    rows = [
        {"series": group, "x": x, "y": y, "tip": f"{name}: {across} {x}, {up} {y}"}
        for name, group, x, y in zip(
            table.index, groups, xs, rounded(table.iloc[:, 1]), strict=True
        )
    ]
    text: Spec = {"field": "x", "type": "nominal", "title": str(across), "axis": {"labelAngle": 0}}
    x, y = (
        scaled("x", "", across, zero=False) if numeric else text,
        scaled("y", "", up, zero=False),
    )
    for each in (x, y) if numeric else (y,):
        each["axis"]["format"] = ",~f"
    rows.sort(key=lambda row: list(legend).index(row["series"]))
    encoding = {"x": x, "y": y, "color": coloured(legend), "tooltip": _TIP}
    spec = spec_of(rows, _HEIGHT, mark={"type": "circle", "size": 55}, encoding=encoding)
    return Figure(title, table, spec, legend)


def intervals(
    title: str, table: pd.DataFrame, form: str = ".2f", *, colours: Colours = None
) -> Figure:
    """A named row for each `estimate`, with a bar from any `low` to its `high`."""
    legend, rows = legend_of(table.index, colours), list[Spec]()
    values = table.reindex(columns=["estimate", "low", "high"]).to_numpy(float)
    for y, (name, row) in enumerate(zip(legend, values, strict=True)):
        estimate, low, high = (number(value, form) for value in row)
        label = f"{legend[name][0]}: {estimate}"
        tip = f"{name}: {estimate}" + f" ({low} to {high})" * (low != "–")
        rows.append({"series": name, "y": y, "label": label, "tip": tip})
        rows[-1] |= dict(zip(("x", "low", "high"), rounded(row), strict=True))
    colour = {"color": coloured(legend) | {"legend": None}, "tooltip": _TIP}
    bar = {"type": "rule", "strokeWidth": 6, "strokeCap": "round", "strokeOpacity": 0.4}
    name_above = {"type": "text", "x": 0, "align": "left", "dy": -13, "color": INK}
    layers = [
        {"mark": bar, "encoding": colour | {"x": scaled("low", form), "x2": {"field": "high"}}},
        {"mark": {"type": "circle", "size": 90}, "encoding": colour | {"x": scaled("x", form)}},
        {
            "mark": name_above | {"fontSize": 12, "limit": {"expr": "width"}},
            "encoding": {"text": {"field": "label"}},
        },
    ]
    encoding = {"y": {"field": "y", "type": "ordinal", "axis": None}, "opacity": _FADED}
    height = len(rows) * max(34, min(56, 290 // max(len(rows), 1)))
    longest = max((len(row["label"]) for row in rows), default=0)
    spec = spec_of(rows, height, encoding=encoding, layer=layers)
    return Figure(title, table, spec, least_width=7 * longest)


def heat_map(title: str, table: pd.DataFrame, form: str, *, signed: bool = True) -> Figure:
    """A cell for each value: blue above zero and red below or, unless `signed`, pale to blue."""
    values, (count, width) = table.to_numpy(float), table.shape
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    reach = float(np.abs(known).max()) or 1.0
    domain = [-reach, 0, reach] if signed else rounded(np.quantile(known, [0.02, 0.98]))
    scale: Spec = {"domain": domain, "range": ["#be3c2d", "#f8f8f8", "#2166ac"][-len(domain) :]}
    scale |= {"clamp": True, "interpolate": "lab"}
    rows = [{"y": y, "x": list(range(width)), "value": rounded(v)} for y, v in enumerate(values)]
    key = {"format": form, "gradientLength": 160, "gradientThickness": 8}
    colour: Spec = {"field": "value", "type": "quantitative", "scale": scale, "legend": key}
    layers: list[Spec] = [{"mark": "rect", "encoding": {"color": colour, "tooltip": _TIP}}]
    pitch = 22 if count <= 12 else max(2, min(16, 560 // count)) if signed else max(2, 240 // count)
    if written := width <= 10 and pitch > 13:
        ink = {"condition": {"test": f"abs(datum.value) > {0.7 * reach}", "value": "#fff"}}
        text = {"field": "value", "type": "quantitative", "format": form}
        layers.append({"mark": "text", "encoding": {"text": text, "color": ink | {"value": INK}}})
        colour["legend"] = None
    tip = f"rows[datum.y] + ', ' + columns[datum.x] + ': ' + format(datum.value, '{form}')"
    transform = [{"flatten": ["x", "value"]}, {"calculate": tip, "as": "tip"}]
    transform.append({"filter": "isValid(datum.value)"})
    spec, room = matrix(table, rows, pitch, layer=layers, transform=transform)
    if isinstance(table.columns, pd.DatetimeIndex):
        spec["params"].append({"name": "days", "value": days(table.columns).tolist()})
        transform.append({"filter": f"!span || inrange(days[datum.x] * {_DAY}, span)"})
    narrow = width > 50 or isinstance(table.columns, pd.DatetimeIndex)
    cell = 34 if written else 2 if narrow else 12
    return Figure(title, table, spec, least_width=room + width * cell)


def tiles(title: str, names: pd.DataFrame, groups: pd.DataFrame) -> Figure:
    """A tile for each cell's name, in the colour of its group."""
    legend = legend_of(sorted(set(groups.to_numpy().ravel())), None)
    rows = [
        {"y": y, "x": x, "name": name, "series": group, "tip": f"{name}: {group}"}
        for (y, x), name, group in zip(
            np.ndindex(names.shape), names.to_numpy().flat, groups.to_numpy().flat, strict=True
        )
    ]
    text = {"type": "text", "color": "#fff", "limit": {"expr": "bandwidth('x') - 4"}}
    layers = [
        {"mark": {"type": "rect", "stroke": "#fff"}, "encoding": {"color": coloured(legend)}},
        {"mark": text, "encoding": {"text": {"field": "name"}, "tooltip": _TIP}},
    ]
    spec, room = matrix(names, rows, 22, layer=layers)
    return Figure(title, names, spec, legend, least_width=room + 54 * names.shape[1])
