"""Lines, bars, paths, intervals and heat maps in SVG.

A column keeps the colour of its position even if it is blank, so that tables with the same
columns give a strategy the same colour in every figure.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import cycle

import numpy as np
import pandas as pd

from factorsieve import Floats, Ints
from factorsieve.engine import BENCHMARK
from factorsieve_adapters.report.axes import Axis, days, number
from factorsieve_adapters.report.figure import Figure, text

COLOURS = ("#2166ac", "#e08214", "#1b9e77", "#b2182b", "#7b52ab", "#17a5c4", "#d6609e", "#8c6d1f")
_MORE_COLOURS = ("#37474f", "#6b8e23", "#0b3a6b", "#6d2a4d")
_GREY, _GRID = "#7d8793", "#e6e9ee"
_BLUE, _RED = np.array([33, 102, 172]), np.array([190, 60, 45])
_HEIGHT, _MOST_POINTS, _SHADES = 220, 600, 10


def lines(
    title: str, table: pd.DataFrame, y: Axis, *, steps: bool = False, height: int = _HEIGHT
) -> Figure:
    """A line for each column of a table by date."""
    x = Axis.calendar(table.index)
    marks, legend, across = _grid(x, y, height), {}, x.share(days(table.index))
    for name, colour, values in _series(table):
        kept = _extremes(values)
        xs, ys = across[kept], y.share(values[kept])
        if steps:
            xs, ys = xs.repeat(2)[1:], ys.repeat(2)[:-1]
        marks += _path(xs, ys, name, colour)
        legend[name] = colour
    return Figure(title, table.dropna(axis=1, how="all"), marks, height, legend)


def bars(title: str, table: pd.DataFrame) -> Figure:
    """A group of bars for each row, in percent."""
    y = Axis.linear([0, *table.to_numpy().ravel()], percent=True)
    every = math.ceil(len(table) / 30)
    slots = max(len(table), 4)
    x = Axis(-0.5, slots - 0.5, {i: str(table.index[i]) for i in range(0, len(table), every)})
    marks, legend, width = _grid(x, y, _HEIGHT, upright=False), {}, 0.8 / table.shape[1]
    for place, (name, colour, values) in enumerate(_series(table)):
        lefts = 100 * x.share(np.arange(len(table)) - 0.4 + place * width)
        ends = _HEIGHT * (1 - y.share(np.sort([values, 0 * values], axis=0)))
        marks += f'<g fill="{colour}">'
        for row, value, left, bottom, top in zip(table.index, values, lefts, *ends, strict=True):
            marks += (
                f'<rect x="{left:.2f}%" y="{top:.1f}" width="{100 * width / slots:.2f}%" '
                f'height="{bottom - top:.1f}"><title>{text(row)}: {number(value, ".1%")}</title>'
                "</rect>"
            )
        marks += "</g>"
        legend[name] = colour
    return Figure(title, table, marks, _HEIGHT, legend, least_width=36 * len(x.ticks))


def scatter(title: str, table: pd.DataFrame, *, diagonal: bool = False) -> Figure:
    """Joined points in percent. Rows are by series and point; the two columns are x and y."""
    spread = [table.to_numpy().ravel()] * 2 if diagonal else table.to_numpy().T
    x, y = (Axis.linear(values, percent=True) for values in spread)
    marks, legend, ends = _grid(x, y, _HEIGHT), {}, ""
    marks += _label(50, _HEIGHT + 34, f"{table.columns[1]} against {table.columns[0]}", "middle")
    if diagonal:
        marks += _path(np.array([0.0, 1.0]), np.array([0.0, 1.0]), "calibrated", _GREY)
    for (name, rows), colour in zip(table.dropna().groupby(level=0, sort=False), cycle(COLOURS)):
        xs, ys = x.share(rows.iloc[:, 0]), y.share(rows.iloc[:, 1])
        points = rows.index.get_level_values(1)
        marks += _path(xs, ys, str(name), colour, 1) + f'<g fill="{colour}">'
        for i, (point, left, top) in enumerate(zip(points, xs, _HEIGHT * (1 - ys), strict=True)):
            marks += _dot(100 * left, top, point, 3 if len(rows) > 1 else 5)
            if not diagonal and len(rows) > 1 and i in (0, len(rows) - 1):
                ends += _label(100 * left, top - 7, point, "middle") + _dot(
                    100 * left, top, point, 4
                )
        marks += "</g>"
        legend[str(name)] = colour
    marks += f'<g fill="#1c2530" stroke="#fff" stroke-width="3" paint-order="stroke">{ends}</g>'
    return Figure(title, table, marks, _HEIGHT, legend, bottom=40)


def intervals(title: str, table: pd.DataFrame, *, percent: bool) -> Figure:
    """A row for each `estimate`, with a bar from its `low` to its `high`."""
    x = Axis.linear([*table.to_numpy().ravel(), np.nan if percent else 0], percent=percent)
    pitch, labels = max(28, min(56, 270 // len(table))), _shortened(table.index)
    height = pitch * len(table)
    marks = _grid(x, Axis(0, 1, {}), height)
    for row, (_, colour, values) in enumerate(_series(table[["estimate", "low", "high"]].T, True)):
        (centre, low, high), top = 100 * x.share(values), pitch * row + pitch // 2
        marks += _label(0, top + 4, labels[row], "end", -8) + f'<g fill="{colour}">'
        if np.isfinite(low):
            marks += (
                f'<rect x="{low:.1f}%" y="{top - 3}" width="{high - low:.1f}%" height="6" rx="3" '
                'opacity=".4"/>'
            )
        if np.isfinite(centre):
            marks += _dot(centre, top, number(values[0], ".1%" if percent else ".2f"), 5)
        marks += "</g>"
    return Figure(title, table, marks, height, left=_room(labels))


def heat_map(title: str, table: pd.DataFrame, form: str, *, signed: bool = True) -> Figure:
    """A cell for each value: blue above zero and red below or, unless `signed`, pale to blue."""
    values, (rows, columns) = table.to_numpy(float), table.shape
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = (0, np.abs(known).max()) if signed else np.quantile(known, [0.02, 0.98])
    shades = np.round(_SHADES * np.clip((values - low) / (high - low or 1), -int(signed), 1))
    pitch = 22 if rows <= 12 else max(2, min(16, 560 // rows)) if signed else max(2, 240 // rows)
    marks = f'<svg viewBox="0 0 {columns} {rows}" preserveAspectRatio="none">'
    for shade in np.unique(shades[np.isfinite(shades)]):
        cells = "".join(f"M{j} {i}h1v1h-1z" for i, j in np.argwhere(shades == shade).tolist())
        marks += f'<path fill="{_shade(shade)}" shape-rendering="crispEdges" d="{cells}"/>'
    marks += "</svg>"
    height, labels = pitch * rows, _shortened(table.index, 26)
    for i in range(0, rows, math.ceil(14 / pitch)):
        marks += _label(0, pitch * (i + 0.5) + 4, labels[i], "end", -6)
    bottom, least = 24, 0
    if isinstance(table.columns, pd.DatetimeIndex):
        for day, label in Axis.calendar(table.columns).ticks.items():
            place = np.searchsorted(days(table.columns), day) / columns
            marks += _label(100 * place, height + 16, label, "middle")
    else:
        names = _shortened(table.columns)
        bottom, least = _room(names) + 4, columns * (40 if columns <= 10 else 14)
        for j, name in enumerate(names):
            marks += (
                f'<svg x="{100 * (j + 0.5) / columns:.2f}%" y="{height + 8}" overflow="visible">'
                f'<text transform="rotate(-60)" dy="4" text-anchor="end">{text(name)}</text></svg>'
            )
        for i, j in np.argwhere(np.isfinite(values)) if columns <= 10 and pitch > 13 else ():
            ink = "#fff" if abs(shades[i, j]) > 0.7 * _SHADES else "#1c2530"
            place, label = 100 * (j + 0.5) / columns, number(values[i, j], form)
            marks += f'<g fill="{ink}">{_label(place, pitch * (i + 0.5) + 4, label, "middle")}</g>'
    ends = (-_SHADES, 0, _SHADES) if signed else (1, _SHADES // 2, _SHADES)
    legend = {number(low + (high - low) * end / _SHADES, form): _shade(end) for end in ends}
    return Figure(title, table, marks, height, legend, _room(labels), bottom, least)


def tiles(title: str, labels: pd.DataFrame, groups: pd.DataFrame) -> Figure:
    """A labelled tile for each cell, in the colour of its group."""
    rows, columns = labels.shape
    legend = dict(zip(sorted(set(groups.to_numpy().ravel())), cycle(COLOURS + _MORE_COLOURS)))
    marks = "".join(_label(0, 22 * i + 15, labels.index[i], "end", -6) for i in range(rows))
    for j, name in enumerate(_shortened(labels.columns, 10)):
        middle = 100 * (j + 0.5) / columns
        marks += _label(middle, 22 * rows + 16, name, "middle")
        for i, (label, group) in enumerate(zip(labels.iloc[:, j], groups.iloc[:, j], strict=True)):
            marks += (
                f'<g><title>{text(label)}: {text(group)}</title><rect x="{100 * j / columns:.1f}%" '
                f'y="{22 * i}" width="{98 / columns:.1f}%" height="21" fill="{legend[group]}"/>'
                f'<g fill="#fff">{_label(middle, 22 * i + 15, _shortened([label], 9)[0], "middle")}'
                "</g></g>"
            )
    return Figure(title, labels, marks, 22 * rows, legend, left=24, least_width=54 * columns)


def _series(table: pd.DataFrame, blanks: bool = False) -> Iterator[tuple[str, str, Floats]]:
    for (name, column), colour in zip(table.items(), cycle(COLOURS)):
        if blanks or column.notna().any():
            yield str(name), _GREY if name == BENCHMARK else colour, column.to_numpy(float)


def _extremes(values: Floats) -> Ints:
    """The positions to draw: both ends, and the lowest and highest of each short stretch."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) <= _MOST_POINTS:
        return known
    stretches = np.array_split(known, _MOST_POINTS // 2)
    kept = [each[pick(values[each])] for each in stretches for pick in (np.argmin, np.argmax)]
    return np.unique([known[0], *kept, known[-1]])


def _grid(x: Axis, y: Axis, height: int, upright: bool = True) -> str:
    marks = ""
    for tick, label in y.ticks.items():
        top, colour = height * (1 - float(y.share(tick))), _GRID if tick else _GREY
        marks += f'<line x2="100%" y1="{top:.1f}" y2="{top:.1f}" stroke="{colour}"/>'
        marks += _label(0, top + 4, label, "end", -6)
    for tick, label in x.ticks.items():
        left, colour = 100 * float(x.share(tick)), _GRID if tick else _GREY
        if upright:
            marks += f'<line x1="{left:.1f}%" x2="{left:.1f}%" y2="100%" stroke="{colour}"/>'
        marks += _label(left, height + 16, label, "middle")
    return marks


def _path(xs: Floats, ys: Floats, name: str, colour: str, width: float = 1.6) -> str:
    corners = np.column_stack([2000 * xs, 1000 * (1 - ys)]).round().astype(int)
    return (
        '<svg viewBox="0 0 2000 1000" preserveAspectRatio="none" overflow="visible">'
        f'<polyline points="{" ".join(map(str, corners.ravel().tolist()))}" fill="none" '
        f'stroke="{colour}" stroke-width="{width}" stroke-linejoin="round" '
        f'vector-effect="non-scaling-stroke"><title>{text(name)}</title></polyline></svg>'
    )


def _dot(left: float, top: float, tip: object, radius: int) -> str:
    return (
        f'<circle cx="{left:.1f}%" cy="{top:.1f}" r="{radius}"><title>{text(tip)}</title></circle>'
    )


def _label(left: float, top: float, label: object, anchor: str, shift: int = 0) -> str:
    place = f'x="{left:.1f}%" y="{top:.0f}" dx="{shift}" text-anchor="{anchor}"'
    return f"<text {place}>{text(label)}</text>"


def _shade(shade: float) -> str:
    colour = 248 + ((_BLUE if shade > 0 else _RED) - 248) * abs(shade) / _SHADES
    return "#{:02x}{:02x}{:02x}".format(*colour.astype(int))


def _shortened(names: Iterable[object], most: int = 20) -> list[str]:
    """Long names lose the settings that they share, as a grid's do, and then their middle."""
    whole = [str(name) for name in names]
    parts = {name: re.split(r"[\[,\]]", name) for name in whole if len(name) > most}
    own = {
        name: ",".join(part for part in each if any(part not in other for other in parts.values()))
        for name, each in parts.items()
    }
    cut = [f"…{own[name]}" if "[" in name and own.get(name) else name for name in whole]
    return [name if len(name) <= most else f"{name[:6]}…{name[7 - most :]}" for name in cut]


def _room(labels: list[str]) -> int:
    return 7 * max(map(len, labels)) + 14
