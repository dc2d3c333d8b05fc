"""What a fund may hold, and the risk that it aims for."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from factorsieve.contracts.exposure import Exposure
from factorsieve.data.panel import Panel
from factorsieve.errors import InputError
from factorsieve.repairs import record_repair
from factorsieve.settings import Settings

EQUAL_WEIGHT = "equal_weight"


class Mandate(Settings):
    """Limits on the holdings after each date's trades, frozen positions included."""

    long_only: bool = False
    """Allow no short positions."""
    max_positions: PositiveInt | None = None
    """The most assets to hold."""
    max_weight: float | None = None
    """The upper bound on every weight, and on a short one's size unless `min_weight` is set."""
    min_weight: float | Literal["free"] | None = None
    """The lower bound on every weight. A limit on short positions is negative."""
    max_turnover: float | None = Field(default=None, ge=0)
    """The most Σ|trade| on a date, purchases and sales together. A start from cash is exempt."""
    gross: PositiveFloat | None = None
    """The most that Σ|weight| may be."""
    net: float | tuple[float, float] | Literal["free"] | None = None
    """Σ weight, or its range. By default 1 if long-only or with a benchmark, and else free."""
    exposures: tuple[Exposure, ...] = ()
    """Limits on sectors or characteristics, such as `[{column = "sector", max = 0.05}]`."""
    volatility: float | None = Field(default=None, gt=0, le=1)
    """The yearly standard deviation to aim for, as a decimal."""
    tracking_error: float | None = Field(default=None, gt=0, le=1)
    """The yearly standard deviation of the return over the benchmark to aim for, as a decimal."""
    benchmark: str | None = None
    """`"equal_weight"`, or a column of weights or market values, over the strategy's universe."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        (low, high), (least, most) = self.budget, self.bounds
        if self.tracking_error and not self.benchmark:
            raise InputError("tracking_error needs a 'benchmark', such as 'equal_weight'.")
        if self.tracking_error and self.volatility:
            raise InputError("Aim for 'volatility' or for 'tracking_error', not for both.")
        if low > high:
            raise InputError(f"net = {list(self.budget)} must give its lower end first.")
        if self.long_only and high <= 0:
            raise InputError(f"long_only needs a positive 'net', not {self.net}.")
        if not least <= most:
            raise InputError(f"No weight is at least {least} and at most max_weight = {most}.")
        if self.max_positions and least > 0:
            raise InputError("A positive min_weight holds every asset, so drop max_positions.")
        if self.gross is not None and self.gross < max(low, -high):
            raise InputError(f"gross = {self.gross} is less than net = {max(low, -high)} needs.")
        if self.max_positions and self.max_positions * max(most, 0) < low - 1e-12:
            raise InputError(
                f"max_positions = {self.max_positions} and max_weight = {most} cannot add up to "
                f"net = {low}. Loosen one of them."
            )
        return self

    @property
    def aim(self) -> float | None:
        """The volatility or the tracking error."""
        return self.volatility or self.tracking_error

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest weight."""
        most = np.inf if self.max_weight is None else self.max_weight
        least = -most if self.min_weight is None else self.min_weight
        least = -np.inf if isinstance(least, str) else least
        return max(least, 0.0) if self.long_only else least, most

    @property
    def budget(self) -> tuple[float, float]:
        """The lowest and the highest Σ weight."""
        if self.net is None and (self.long_only or self.benchmark):
            full = min(1.0, self.gross or 1.0)
            # Only cash can take a long-only fund below the risk of its calmest stocks.
            return 0.0 if self.volatility else full, full
        if self.net is None or isinstance(self.net, str):
            return -np.inf, np.inf
        return self.net if isinstance(self.net, tuple) else (self.net, self.net)

    def filled(self, **limits: Any) -> "Mandate":
        """With these limits wherever it states none of its own. Exposures add up."""
        own = {name: value for name, value in self if value is not None and value is not False}
        own["exposures"] = tuple(dict.fromkeys((*self.exposures, *limits.get("exposures", ()))))
        if self.aim:
            limits |= {"volatility": None, "tracking_error": None}
        return Mandate(**limits | own)

    @staticmethod
    def shared_by(mandates: Sequence["Mandate"]) -> dict[str, Any]:
        """The loosest of each limit, which any average of their portfolios meets but for names."""
        shared: dict[str, Any] = {"long_only": all(each.long_only for each in mandates)}
        for name in "max_positions", "max_weight", "max_turnover", "gross":
            values = [getattr(each, name) for each in mandates]
            shared[name] = None if None in values else max(values)
        for name in "benchmark", "volatility", "tracking_error":
            values = [getattr(each, name) for each in mandates]
            shared[name] = values[0] if len(set(values)) == 1 else None
        if any(each.min_weight is not None for each in mandates):
            least = min(each.bounds[0] for each in mandates)
            shared["min_weight"] = "free" if np.isinf(least) else least
        low, high = min(e.budget[0] for e in mandates), max(e.budget[1] for e in mandates)
        shared["net"] = "free" if np.isinf(high) else low if low == high else (low, high)
        if all(each.net is None and each.budget == (low, high) for each in mandates):
            shared["net"] = None
        if len({each.benchmark for each in mandates}) > 1:
            return shared | {"tracking_error": None}
        common = [x for x in mandates[0].exposures if all(x in e.exposures for e in mandates)]
        return shared | {"exposures": tuple(common)}

    def check(self, panel: Panel) -> None:
        """Raise `InputError` if the data lacks a column that it names."""
        for exposure in self.exposures:
            panel.column(exposure.column)
        if self.benchmark not in (None, EQUAL_WEIGHT):
            self.benchmark_weights(panel)

    def benchmark_weights(self, panel: Panel) -> "pd.Series[float]":
        """The benchmark on the panel's date, by asset of its universe. The weights sum to 1."""
        if self.benchmark in (None, EQUAL_WEIGHT):
            return pd.Series(1 / max(len(panel.assets), 1), panel.assets)
        remedy = "Set the mandate's benchmark to 'equal_weight', or to a column of weights."
        try:
            column = panel.latest(str(self.benchmark), panel.assets)
        except InputError as error:
            raise InputError(f"{error} {remedy}") from None
        if column.dtype.kind != "f" or not (column > 0).any():
            raise InputError(f"no asset has a positive number in {self.benchmark!r}. {remedy}")
        record_repair("an asset with no value was left out of the benchmark", column.isna().sum())
        sizes = np.where(column > 0, column, 0).astype(np.float64)
        return pd.Series(sizes / sizes.sum(), panel.assets)
