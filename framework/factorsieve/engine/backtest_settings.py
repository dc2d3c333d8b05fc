"""The settings that all the strategies of a backtest share."""

from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from factorsieve.contracts.registry import installed
from factorsieve.contracts.trading import CostModel
from factorsieve.data.frequency import When
from factorsieve.data.timeline import Every
from factorsieve.data.universe import Universe
from factorsieve.engine.strategy import Window
from factorsieve.errors import InputError
from factorsieve.settings import Settings

_DRAWS, _MOST_DRAWS = 39, 1000


class Backtest(Settings):
    """The arguments of `backtest` that bear on its result, which documents them."""

    start: str | None = None
    end: str | None = None
    cost_bps: float = Field(default=10.0, ge=0)
    costs: CostModel | None = None
    capital: PositiveFloat | None = None
    rebalance_every: Every = 1
    delay: int = Field(default=0, ge=0, le=100_000)
    seed: NonNegativeInt = 0
    window: Window | None = None
    refit_every: PositiveInt | None = None
    universe: Universe | None = None
    missing_return: float = Field(default=0.0, ge=-1)
    write_off_months: int = Field(default=3, ge=0, le=1200)
    sell_on_exit: bool = False
    batch_fits: bool | None = None
    controls: bool | int = False
    explain: bool = False

    def __init__(self, /, start: When | None = None, end: When | None = None, **rest: Any) -> None:
        dates = {"start": start, "end": end}
        super().__init__(**{k: v if v is None else str(v) for k, v in dates.items()}, **rest)

    @field_validator("controls", mode="before")
    @classmethod
    def _switch_or_count(cls, value: object) -> bool | int:
        if isinstance(value, bool | np.bool_):
            return bool(value)
        if isinstance(value, int | np.integer) and 0 <= value <= _MOST_DRAWS:
            return int(value)
        raise InputError(
            f"Give true, false, or a number of random rankings up to {_MOST_DRAWS:,}, "
            f"not {value!r}."
        )

    @property
    def draws(self) -> int:
        """The number of random rankings. The default lets a p-value be 2.5% or 5%."""
        return _DRAWS if self.controls is True else int(self.controls)

    @property
    def cost_model(self) -> CostModel:
        """`costs`, or else the proportional model that `cost_bps` is short for."""
        model: CostModel = self.costs or installed().resolve("cost_model", "proportional")(
            bps=self.cost_bps
        )
        return model
