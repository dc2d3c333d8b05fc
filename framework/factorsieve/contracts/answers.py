"""The checks that a plugin's answer must pass before the loop uses it."""

from typing import Any

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats, read_only
from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.kinds import Model, Selector
from factorsieve.contracts.labelled import finite_values, positions_of
from factorsieve.contracts.trading import CostRates
from factorsieve.data.panel import Panel
from factorsieve.errors import PluginError


def factors_of(model: Model | None, past: Panel) -> Factors:
    """A model's factors on the panel's date, once they are known to keep the contract."""
    if model is None or not hasattr(model, "factors"):
        raise PluginError(f"fit must return a model with a method factors(panel), not {model!r}.")
    factors: object = model.factors(past)
    if not isinstance(factors, Factors):
        raise PluginError(f"factors must return factorsieve.Factors, not {type(factors).__name__}.")
    dates = factors.dates
    if not isinstance(dates, pd.DatetimeIndex) or not dates.is_monotonic_increasing:
        raise PluginError("the factor returns must be indexed by date, oldest first.")
    if dates[-1] > past.date:
        raise PluginError(f"the factor returns reach {dates[-1]:%F}, which is in the future.")
    return factors


def checked_weighing(answer: object) -> tuple[Forecast, Any]:
    """An allocator's forecast and state."""
    if not isinstance(answer, tuple) or len(answer) != 2 or not isinstance(answer[0], Forecast):
        raise PluginError(f"weigh must return (forecast, state), not {type(answer).__name__}.")
    return answer[0], answer[1]


def checked_candidates(selector: Selector, factors: int) -> list[int]:
    """The κ that a selector asks about, ascending."""
    kappas = sorted(set(selector.candidates(factors)))
    if not kappas or kappas[0] < 1 or kappas[-1] > factors:
        raise PluginError(f"its candidates must lie between 1 and {factors}, not {kappas}.")
    return kappas


def checked_selection(answer: object, candidates: list[int]) -> tuple[int, Any]:
    """A selector's κ and state."""
    if not isinstance(answer, tuple) or len(answer) != 2 or answer[0] not in candidates:
        raise PluginError(
            f"select must return (kappa, state) with kappa among the record's columns, "
            f"{candidates[0]} to {candidates[-1]}; it gave {answer!r}."
        )
    return int(answer[0]), answer[1]


def checked_rates(answer: object, assets: pd.Index) -> Floats:
    """A cost model's rates as an array: the four of `CostRates` × `assets`."""
    if not isinstance(answer, CostRates):
        raise PluginError(f"rates must return factorsieve.CostRates, not {type(answer).__name__}.")
    rates = np.empty((len(answer), len(assets)))
    for row, (name, rate) in zip(rates, answer._asdict().items(), strict=True):
        if isinstance(rate, int | float | np.number):
            row[:] = rate
        else:
            given = rate.reindex(assets) if isinstance(rate, pd.Series) else rate
            row[:] = finite_values(given, pd.Series, f"the {name} rate of each listed asset")
        if not (np.isfinite(row) & (row >= 0)).all():
            raise PluginError(f"the {name} rate must be finite and not negative.")
    return read_only(rates)


def checked_mix(answer: Any, members: pd.Index) -> tuple[Floats, Any]:
    """A combiner's weights in the order of `members`, and its state."""
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise PluginError(f"update must give (weights, state), not a {type(answer).__name__}.")
    values = finite_values(answer[0], pd.Series, "the member weights")
    return values[positions_of(members, answer[0].index, "the member weights")], answer[1]
