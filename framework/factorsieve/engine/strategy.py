"""What to run: strategies, ensembles of them, and the defaults."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from factorsieve.contracts.component import Component
from factorsieve.contracts.forecaster import Forecaster
from factorsieve.contracts.kinds import Allocator, Combiner, Generator, Ranker, Selector
from factorsieve.contracts.mandate import Mandate
from factorsieve.contracts.trading import Trader
from factorsieve.data.panel import Panel
from factorsieve.data.timeline import Every
from factorsieve.data.universe import Universe
from factorsieve.errors import InputError, suggest
from factorsieve.settings import Settings

BENCHMARK = "benchmark"
"""The name by which an ensemble makes the panel's benchmark a member."""
Window = PositiveInt | Literal["expanding"]

DEFAULTS: dict[str, Any] = {
    "generator": "cae",
    "forecaster": "bootstrap",
    "ranker": "uncertainty",
    "selector": "cautious",
    "allocator": "sparse_tangency",
    "combiner": "tangency",
}


def _default(kind: str) -> Any:
    return Field(default=DEFAULTS[kind], validate_default=True)


def _default_generator(parts: dict[str, Any]) -> Any:
    allocator = parts.get("allocator")
    return DEFAULTS["generator"] if allocator and allocator.needs else None


class Strategy(Settings):
    """One way through the loop. Each part is a component, its name, or a mapping with `use`.

    `window`, `refit_every`, `rebalance_every`, `universe` and `seed`, left unset, take the
    backtest's value, and failing that the generator's own.
    """

    allocator: Allocator = _default("allocator")
    """Builds the target portfolio."""
    generator: Generator | None = Field(default_factory=_default_generator, validate_default=True)
    """Finds the factors. By default `cae`, or `pca` on data without characteristics, or none if
    the allocator needs no factors."""
    forecaster: Forecaster = _default("forecaster")
    """Predicts each factor's next return."""
    ranker: Ranker = _default("ranker")
    """Puts the factors in order, best first."""
    selector: Selector = _default("selector")
    """Chooses how many factors to keep."""
    trader: Trader | None = None
    """How it moves towards its target. By default, as the allocator does, within the mandate."""
    mandate: Mandate | None = None
    """Limits on its holdings, and the risk to aim for."""
    window: Window | None = None
    """How many of the latest periods its parts see, or all of them."""
    refit_every: PositiveInt | None = None
    """Periods between fits of the generator."""
    rebalance_every: Every | None = None
    """The time between decisions, by name or in periods."""
    universe: Universe | None = None
    """Which assets it considers."""
    seed: NonNegativeInt | None = None
    """Fixes its random draws."""

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        needs = set(self.allocator.needs)
        if self.generator is None:
            if needs:
                raise InputError(
                    f"The {self.allocator.label} needs factors. Name a generator, or change it."
                )
            if self.refit_every:
                raise InputError(
                    "refit_every counts periods between fits of a generator, and there is none. "
                    "To trade less often, set rebalance_every."
                )
        elif lacking := needs - set(self.generator.provides) - {"factors", "forecast"}:
            raise InputError(
                f"The {self.allocator.label} needs the factors' {' and '.join(sorted(lacking))}, "
                f"which the {self.generator.label} does not give. Change one of the two."
            )
        return self

    def suited_to(self, panel: Panel) -> Self:
        """As it runs on this kind of data.

        Where no generator was named and one is needed, data without characteristics gets `pca`.
        """
        parts: dict[str, Any] = {name: getattr(self, name) for name in self.model_fields_set}
        allocator = parts["allocator"] = self.allocator.suited_to(panel._cut(0, None, None))
        is_needed = allocator.needs or self.refit_every
        if "generator" not in parts and is_needed:
            parts["generator"] = "pca" if panel.characteristic_names.empty else self.generator
        return type(self)(**parts)

    @property
    def components(self) -> list[Component]:
        """The parts that take part in a run."""
        parts: list[Component | None] = [self.generator]
        parts += [self.forecaster, self.ranker] if self.uses_forecasts else []
        parts += [self.selector] if self.generator else []
        return [part for part in (*parts, self.allocator, self.trader) if part]

    @property
    def uses_forecasts(self) -> bool:
        """Whether a forecast could change its holdings."""
        needed = "forecast" in self.allocator.needs or not self.selector.keeps_all
        return needed and self.generator is not None


class Ensemble(Settings):
    """A mix of strategies. Their positions are netted, and only the net is traded."""

    members: tuple[str, ...] = Field(min_length=1)
    """Names of strategies or other ensembles, and `"benchmark"` for the panel's benchmark."""
    combiner: Combiner = _default("combiner")
    """Sets the members' shares on each date."""
    before_costs: bool = False
    """The combiner sees the members' returns before costs, as in the paper, and not after."""
    trader: Trader | None = None
    """How it moves towards its members' net holdings. By default `optimise`, if it has limits."""
    mandate: Mandate | None = None
    """Its limits. For any that it leaves out, it has the loosest of its members'."""
    max_positions: PositiveInt | Literal["members"] | None = "members"
    """Short for the mandate's. None lifts the limit that it would inherit."""

    @model_validator(mode="after")
    def _members_differ(self) -> Self:
        if len(set(self.members)) < len(self.members):
            raise InputError(f"members: {list(self.members)} names a member twice.")
        for name in sorted(self.combiner.named_members - set(self.members)):
            hint = suggest(name, self.members)
            raise InputError(f"The {self.combiner.label} names {name!r}, no member. {hint}")
        return self

    @property
    def components(self) -> list[Component]:
        """The parts that take part in a run."""
        return [part for part in (self.combiner, self.trader) if part]


def recommended(generator: Any = None, chronos: Any = "chronos") -> dict[str, Strategy | Ensemble]:
    """Five strategies that differ, their ensemble, and the control that they must beat.

    `bootstrap` holds the conditional autoencoder's factors by their long-run means. `pool`,
    `quantile_boost` and `chronos` forecast the factors of `random_features`, and `nonlinear` holds
    its non-linear signals alone.

    Args:
        generator: One generator for the first four, in which case there is no `nonlinear`.
        chronos: That member's forecaster, or None to leave it out.
    """
    members = {"bootstrap": Strategy(generator=generator or DEFAULTS["generator"])}
    forecasters = {"quantile_boost": "quantile_boost", "chronos": chronos, "pool": "pool"}
    members |= {
        name: Strategy(generator=generator or "random_features", forecaster=forecaster)
        for name, forecaster in forecasters.items()
        if forecaster is not None
    }
    if generator is None:
        signals: Any = {"use": "random_features", "linear": False}
        members["nonlinear"] = Strategy(generator=signals)
    # Spelt out in full, so that the yardstick stays put when defaults change.
    control: dict[str, Any] = {
        "generator": {"use": "managed", "ridge": 0.1, "shrinkage": 1},
        "forecaster": "bootstrap",
        "selector": "all",
        "allocator": {"use": "tangency", "gross": 2, "max_positions": 300, "equal_legs": False},
        "window": "expanding",
        "refit_every": 1,
    }
    # The signals alone must earn their share. The others are too alike for a record to tell apart.
    combiner = "exponential" if generator is None else "equal_weight"
    mix: dict[str, Any] = {"members": tuple(members), "combiner": combiner}
    return {**members, "ensemble": Ensemble(**mix), "control": Strategy(**control)}
