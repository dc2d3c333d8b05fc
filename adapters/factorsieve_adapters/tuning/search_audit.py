"""The audit of walk-forward tuning: no choice may change when later data does."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import InputError, Panel
from factorsieve.checks import Audit, altered_after, audit
from factorsieve.engine import Backtest, Strategies
from factorsieve_adapters.tuning.search import tune


def audit_tuning(
    panel: Panel, strategies: Strategies, space: Mapping[str, Any], *, cuts: int = 3, **options: Any
) -> Audit:
    """Tune again on data that is altered after each of `cuts` dates of choice, with no cache.

    Every trial and choice up to that date must stay the same, and so must the returns earned.
    The strategies that trade the choices then get the `audit` of any backtest. `options` are the
    other arguments of `tune`, but for `folder` and `cache`.
    """
    if options.keys() & {"folder", "cache"}:
        raise InputError("An audit does all its work afresh, so it takes no folder or cache.")
    found = tune(panel, strategies, space, **options)
    settings = {key: value for key, value in options.items() if key in Backtest.model_fields}
    if not (outcome := audit(panel, found.track or found.strategies, cuts=cuts, **settings)):
        return outcome
    returns = found.result.returns[found.target]
    dates = found.path.index[found.path.index < returns.index[-1]]
    tested = dates[np.unique(np.linspace(0, len(dates) - 1, cuts).round().astype(int))]
    outcome = replace(outcome, cuts=sorted({*outcome.cuts, *tested}))
    for cut in tested:
        earlier: dict[str, Any] = (
            {"until": list(dates[dates <= cut]), "every": None} if found.track else {}
        )
        again = tune(altered_after(panel, cut), strategies, space, **options | earlier)
        same = again.trials.equals(found.trials[: len(again.trials)])
        earned: pd.Series[float] = again.result.returns[found.target]
        if not same or not np.allclose(earned[:cut], returns[:cut], rtol=0, atol=1e-12):
            cause = f"changed when the data after {cut:%F} had other values. It sees the future."
            return replace(
                outcome, date=cut, strategy=found.target, component="search", cause=cause
            )
    return outcome
