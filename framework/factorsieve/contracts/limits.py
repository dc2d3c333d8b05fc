"""A mandate on one date, as bounds on each weight and on a few totals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from factorsieve.arrays import Bools, Floats
from factorsieve.contracts.mandate import Mandate
from factorsieve.data.market import BENCHMARK_ASSET
from factorsieve.data.panel import Panel

TOLERANCE = 1e-7
"""How far past a limit rounding may go: a share of wealth, times the largest value of a column."""


class Total(NamedTuple):
    """Bounds on Σ weight × value."""

    limit: str
    """The setting that it comes from."""
    name: str
    values: Floats
    low: float
    high: float

    @property
    def scale(self) -> float:
        """The largest value, by which to divide a row so that dollars do not swamp weights."""
        return float(np.abs(self.values).max(initial=0)) or 1.0


@dataclass(frozen=True)
class Limits:
    """What the holdings must meet after one date's trades. Arrays are in the order of `assets`."""

    mandate: Mandate
    assets: pd.Index
    """Those that can be traded, and then those that are frozen."""
    held: Floats
    frozen: Bools
    lower: Floats
    upper: Floats
    """The bounds of each weight. A frozen position cannot move, whatever they say."""
    totals: tuple[Total, ...]
    """The net exposure if it is limited, and then the mandate's exposures."""
    turnover: float
    """The most that may be traded, or infinity."""
    benchmark: Floats | None
    """The benchmark's weights."""

    @staticmethod
    def of(
        mandate: Mandate,
        panel: Panel,
        assets: pd.Index,
        held: Floats | None = None,
        frozen: Bools | None = None,
        shortable: Bools | None = None,
    ) -> "Limits":
        """For `assets`. By default none is held or frozen, and all can be shorted."""
        held = np.zeros(len(assets)) if held is None else held
        frozen = np.zeros(len(assets), dtype=bool) if frozen is None else frozen
        lower, upper = (np.full(len(assets), float(bound)) for bound in mandate.bounds)
        if shortable is not None:
            lower = np.where(shortable | frozen, lower, np.maximum(lower, np.minimum(held, 0)))
        if len(assets) and assets[-1] == BENCHMARK_ASSET:
            lower[-1], upper[-1] = -np.inf, np.inf
        benchmark, totals = None, []
        if mandate.benchmark:
            benchmark = aligned(mandate.benchmark_weights(panel), assets)
        if np.isfinite(mandate.budget).any():
            low, high = mandate.budget
            setting = f"net = {low if low == high else [low, high]}"
            totals.append(Total(setting, "net", np.ones(len(assets)), low, high))
        for exposure in mandate.exposures:
            low = -np.inf if exposure.min is None else exposure.min
            high = np.inf if exposure.max is None else exposure.max
            for name, row in zip(*exposure.rows(panel, assets), strict=True):
                base = float(row @ benchmark) if benchmark is not None and exposure.active else 0.0
                totals.append(Total(str(exposure), name, row, base + low, base + high))
        limited = mandate.max_turnover is not None and held.any()
        turnover = mandate.max_turnover if limited and mandate.max_turnover is not None else np.inf
        return Limits(
            mandate, assets, held, frozen, lower, upper, tuple(totals), turnover, benchmark
        )

    def broken(self, weights: Floats) -> list[str]:
        """The settings that these weights break, leaving aside the bounds of frozen positions."""
        found = [
            limit
            for limit, _, value, low, high, scale in self._measures(weights)
            if not low - TOLERANCE * scale <= value <= high + TOLERANCE * scale
        ]
        outside = np.flatnonzero(self.outside(weights) & ~self.frozen).tolist()
        found += [self.bound_of(i, weights[i] > self.upper[i]) for i in outside]
        return list(dict.fromkeys(found))

    def outside(self, weights: Floats) -> Bools:
        """Whether each position is beyond its own bounds."""
        beyond = (weights > self.upper + TOLERANCE) | (weights < self.lower - TOLERANCE)
        # An asset that the method does not cover is not held, whatever the least weight is.
        return np.asarray(beyond & (weights != 0))

    def bound_of(self, asset: int, above: bool) -> str:
        """The setting behind the upper or the lower bound of the asset at this position."""
        mandate = self.mandate
        if not above and self.lower[asset] > mandate.bounds[0]:
            return "shortable"
        if not above and mandate.long_only and not self.lower[asset]:
            return "long_only"
        if not above and mandate.min_weight not in (None, "free"):
            return f"min_weight = {mandate.min_weight}"
        return f"max_weight = {mandate.max_weight}"

    def status(self, weights: "pd.Series[float]") -> pd.DataFrame:
        """A row for each limited total: its `value`, `low`, `high`, and `state`.

        The state is `"broken"`, `"binding"` or `"slack"`. `weights` include frozen positions.
        """
        values = aligned(weights, self.assets)
        rows: dict[str, tuple[float, float, float, str]] = {}
        measures, free = self._measures(values), values[~self.frozen & (values != 0)]
        if len(free) and np.isfinite(self.mandate.bounds).any():
            extremes = ("largest weight", free.max()), ("smallest weight", free.min())
            measures += [("", name, value, *self.mandate.bounds, 1.0) for name, value in extremes]
        for _, name, value, low, high, scale in measures:
            room = min(value - low, high - value) / scale
            state = "broken" if room < -TOLERANCE else "slack" if room > TOLERANCE else "binding"
            rows[name if name not in rows else f"{name} ({len(rows)})"] = value, low, high, state
        table = pd.DataFrame(list(rows.values()), list(rows), ["value", "low", "high", "state"])
        return table.rename_axis("limit")

    def binding(self, weights: "pd.Series[float]") -> "pd.Series[str]":
        """For each asset, `"frozen"`, the setting that holds its weight at a bound, or `""`."""
        values = aligned(weights, self.assets)
        above, below = values >= self.upper - TOLERANCE, values <= self.lower + TOLERANCE
        found = np.full(len(values), "", dtype=object)
        for i in np.flatnonzero(above | below).tolist():
            found[i] = self.bound_of(i, above[i]).split(" = ")[0]
        found[self.frozen] = "frozen"
        return pd.Series(found, self.assets, dtype=str)

    def _measures(self, weights: Floats) -> list[tuple[str, str, float, float, float, float]]:
        """Each limited total's setting, name, value, bounds and scale."""
        measures = [
            (t.limit, t.name, float(t.values @ weights), t.low, t.high, t.scale)
            for t in self.totals
        ]
        sums = {
            "gross": (self.mandate.gross, np.abs(weights).sum()),
            "max_turnover": (self.turnover, np.abs(weights - self.held).sum()),
            "max_positions": (self.mandate.max_positions, np.count_nonzero(weights)),
        }
        return measures + [
            (f"{name} = {high}", name.removeprefix("max_"), float(value), -np.inf, high, 1.0)
            for name, (high, value) in sums.items()
            if high is not None and np.isfinite(high)
        ]


def aligned(values: "pd.Series[float]", assets: pd.Index, missing: float = 0.0) -> Floats:
    """A value for each of `assets`, and `missing` where there is none."""
    if values.index is assets:
        return values.to_numpy(dtype=np.float64)
    found = np.full(len(assets) + 1, missing)
    found[assets.get_indexer(values.index)] = values.to_numpy()
    return found[:-1]
