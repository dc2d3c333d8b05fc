"""Scales, ticks and numbers as text."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from factorsieve import Floats

_MOST_TICKS = 6


def number(value: Any, form: str) -> str:
    """A number in a format such as `.1%`, with a true minus sign; a dash if it is undefined."""
    if not math.isfinite(value):
        return "–"
    if abs(value) >= 1e7:
        return f"{value:.1e}".replace("-", "−")
    sign, rest = ("+", form[1:]) if form.startswith("+") else ("", form)
    return format(float(value), f"{sign}z{rest}").replace("-", "−")


@dataclass(frozen=True)
class Axis:
    """A range of values, and the label of each tick in it."""

    low: float
    high: float
    ticks: dict[float, str]
    log: bool = False

    def share(self, values: ArrayLike) -> Floats:
        """How far along the axis each value lies, from 0 to 1."""
        scale = np.log if self.log else np.asarray
        low, high = scale(self.low), scale(self.high)
        return np.asarray((scale(np.asarray(values, dtype=float)) - low) / (high - low))

    @classmethod
    def linear(cls, values: ArrayLike, *, percent: bool = False, least_step: float = 1e-5) -> Self:
        """An axis around the values, with ticks at round numbers."""
        known = np.asarray(values, dtype=float)
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if known.size else (0.0, 0.0)
        if high - low < least_step:
            low, high = low - max(least_step, 0.01), high + max(least_step, 0.01)
        rough = max((high - low) / _MOST_TICKS, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
        digits = max(0, -math.floor(math.log10(step) + 1e-9) - 2 * percent)
        form = f".{digits}{'%' if percent else 'f'}"
        low, high = low - (high - low) / 50, high + (high - low) / 50
        ticks = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
        return cls(low, high, {tick: number(tick, form) for tick in ticks})

    @classmethod
    def logarithmic(cls, values: Floats) -> Self:
        """An axis around positive values, on which equal ratios are equal distances."""
        low, high = float(np.nanmin(values)) / 1.03, float(np.nanmax(values)) * 1.03
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        multiples = (1, 2, 5) if high / low < 500 else (1,)
        ticks = [m * 10.0**p for p in powers for m in multiples if low <= m * 10.0**p <= high]
        return cls(low, high, {t: f"{t:g}" for t in ticks[:: len(ticks) // 9 + 1]}, log=True)

    @classmethod
    def calendar(cls, dates: pd.Index) -> Self:
        """An axis in days, with ticks at the starts of years, or else of months, or else days."""
        low, high = days(dates)[[0, -1]]
        first, last = np.array([low, high]).astype("datetime64[D]")
        for unit, most in (("Y", _MOST_TICKS), ("M", 4), ("D", 3)):
            kind = f"datetime64[{unit}]"
            starts = np.arange(first.astype(kind), last.astype(kind) + 1)
            starts = starts[starts >= first]
            starts = starts[:: math.ceil(len(starts) / most) or 1]
            if len(starts) > 1:
                break
        return cls(low, max(high, low + 1), dict(zip(days(starts), map(str, starts), strict=True)))


def days(dates: Any) -> Floats:
    """Dates as days since 1970."""
    return np.asarray(dates, dtype="datetime64[D]").astype(float)
