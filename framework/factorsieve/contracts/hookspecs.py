"""The pluggy hooks.

A registration hook returns `{name: component class}`. A value may also be an import string,
`"module:Class"`, which is resolved on first use. Observer hooks report a run's progress; an
implementation may leave out the arguments that it does not need.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    import pandas as pd

hookspec = pluggy.HookspecMarker("factorsieve")
hookimpl = pluggy.HookimplMarker("factorsieve")
"""The decorator that marks a function as a plugin's answer to the hook of the same name."""

KINDS = (
    "generator",
    "forecaster",
    "ranker",
    "allocator",
    "covariance",
    "selector",
    "trader",
    "cost_model",
    "combiner",
)
"""The kinds of plugin. Each has a hook called `factorsieve_<kind>s`."""
Offer = Mapping[str, type | str] | None


@hookspec
def factorsieve_generators() -> Offer:
    """Name the plugin's factor generators."""


@hookspec
def factorsieve_forecasters() -> Offer:
    """Name the plugin's quantile forecasters."""


@hookspec
def factorsieve_rankers() -> Offer:
    """Name the plugin's factor rankers."""


@hookspec
def factorsieve_allocators() -> Offer:
    """Name the plugin's allocators."""


@hookspec
def factorsieve_covariances() -> Offer:
    """Name the plugin's covariance estimators."""


@hookspec
def factorsieve_selectors() -> Offer:
    """Name the plugin's selectors of κ."""


@hookspec
def factorsieve_traders() -> Offer:
    """Name the plugin's traders."""


@hookspec
def factorsieve_cost_models() -> Offer:
    """Name the plugin's cost models."""


@hookspec
def factorsieve_combiners() -> Offer:
    """Name the plugin's ensemble combiners."""


@hookspec
def factorsieve_sources() -> Mapping[str, Callable[..., Any] | str] | None:
    """Name the plugin's data sources: functions that give a file's path or a frame.

    In place of any path, `{ use = "name", key = value }` calls one with those keywords.
    """


@hookspec
def factorsieve_metrics() -> Mapping[str, Callable[..., float] | str] | None:
    """Name columns for every summary. Each is a function of a strategy's returns and the result."""


@hookspec
def factorsieve_run_started(settings: dict[str, Any], dates: "pd.DatetimeIndex") -> None:
    """The settings have passed their checks. `dates` are the decision dates."""


@hookspec
def factorsieve_fit_done(strategies: tuple[str, ...], date: "pd.Timestamp", model: Any) -> None:
    """The generator that `strategies` share has been fitted on the data up to `date`."""


@hookspec
def factorsieve_decision_made(
    strategy: str, date: "pd.Timestamp", kappa: int | None, weights: "pd.Series[float]"
) -> None:
    """A strategy or ensemble has traded to the `weights` that it holds after `date`."""


@hookspec
def factorsieve_work_done(task: str, done: int, total: int) -> None:
    """Workers have got this far with a `task`. Their fits and decisions are reported after it."""


@hookspec
def factorsieve_run_finished(result: Any) -> None:
    """The run is complete, and `result` is its `factorsieve.Result`."""
