"""Net performance against the size of the fund."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.data.panel import Panel
from factorsieve.engine.backtest import backtest
from factorsieve.engine.backtest_settings import Backtest
from factorsieve.engine.plan import Strategies
from factorsieve.errors import InputError
from factorsieve.results.result import Result

_MULTIPLES, _USUAL_CAPITAL, _MOST_SIZES = (0.01, 0.1, 0.3, 1, 3, 10), 1e9, 50
_METRICS = "annual_return", "volatility", "sharpe", "active_return", "information_ratio", "turnover"


def capacity(
    panel: Panel,
    strategies: Strategies | None = None,
    *,
    sizes: Sequence[float] | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Run the strategies at each size, trading anew on the same fits and forecasts.

    Args:
        panel: The data, from `read_panel`.
        strategies: Strategies and ensembles by name. By default, the recommended set.
        sizes: The fund's sizes. By default, six from a hundredth of `capital` to ten times it.
        progress: Called with the number of sizes that are done, and of all.
        options: Further arguments of `backtest`. `costs` must depend on the size.

    Returns:
        A row for each `strategy` and `capital`: the summary's figures net of costs, the
        `gross_sharpe`, and what `spread`, `impact` and `borrow` took in a year.
    """
    model = Backtest(costs=options.get("costs"), capital=options.get("capital"))
    if sizes is None:
        sizes = [multiple * (model.capital or _USUAL_CAPITAL) for multiple in _MULTIPLES]
    if not 0 < len(sizes) <= _MOST_SIZES or not all(0 < size < np.inf for size in sizes):
        raise InputError(f"Give from 1 to {_MOST_SIZES} sizes, each a positive amount of money.")
    if model.costs is None:
        raise InputError(
            "cost_bps is the same at every size, so it sets no limit to capacity. "
            "Give a model of impact, as in costs = { use = 'impact', volume = 'dollar_volume' }."
        )
    sizes = sorted(set(map(float, sizes)))
    tables: list[pd.DataFrame] = []
    with ExitStack() as stack:
        cache = options.get("cache") or stack.enter_context(tempfile.TemporaryDirectory())
        options.update(cache=cache, controls=False, explain=False)
        for size in sizes:
            if progress:
                progress(len(tables), len(sizes))
            options["capital"] = size
            tables.append(_figures(backtest(panel, strategies, **options)))
    table = pd.concat(tables, keys=sizes, names=["capital"]).swaplevel()
    return pd.DataFrame(table.loc[list(tables[0].index)])


def _figures(result: Result) -> pd.DataFrame:
    paid = result.ledger.groupby("strategy")[["spread", "impact", "borrow"]].mean()
    table = result.summary().filter(_METRICS)
    table["gross_sharpe"] = result.summary(gross=True)["sharpe"]
    return table.join(paid * result.periods_per_year)
