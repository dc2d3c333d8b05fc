"""The tables of Huynh and Lenhard's paper, for any results."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from factorsieve.results.result import Result


def risk_table(
    results: Mapping[str, Result],
    baseline: str | None,
    tested: Sequence[str] | None = None,
    *,
    block_size: int | None = None,
    resamples: int = 4999,
) -> pd.DataFrame:
    """Strategies × scenarios: volatility in percent (SD), its rank (RK) and the Sharpe ratio (SR).

    Stars mark a variance that differs from the baseline's at 10%, 5% and 1%, after Holm's
    correction over the `tested` strategies (by default all) within each scenario. Without a
    baseline there are none. `block_size` and `resamples` are those of `Result.compare`.
    """
    tables = {}
    for scenario, result in results.items():
        summary = result.summary()
        names = [] if baseline is None else tested
        tests = result.compare(
            baseline, "variance", names, block_size=block_size, resamples=resamples
        )
        p_values = tests["holm"].reindex(summary.index)
        stars = p_values.map(lambda p: "*" * sum(p <= level for level in (0.1, 0.05, 0.01)))
        columns = {
            "SD": _text(100 * summary["volatility"], ".2f") + stars,
            "RK": _text(summary["volatility"].rank(method="min"), ".0f"),
            "SR": _text(summary["sharpe"], ".2f"),
        }
        tables[scenario] = pd.DataFrame(columns)
    return pd.concat(tables, axis=1).fillna("")


def _text(values: "pd.Series[float]", form: str) -> "pd.Series[str]":
    return values.map(lambda value: "–" if pd.isna(value) else format(value, form))


def top_loadings(
    loadings: pd.DataFrame, sectors: "pd.Series[Any] | None" = None, count: int = 10
) -> pd.DataFrame:
    """Each factor's most exposed assets: `factor`, `rank`, `asset`, `loading` and any `sector`.

    A latent factor's sign is arbitrary, so exposure is the loading's size.
    """
    rows = [
        (factor, rank, asset, loadings.loc[asset, factor])
        for factor in loadings.columns
        for rank, asset in enumerate(loadings[factor].abs().nlargest(count).index, 1)
    ]
    table = pd.DataFrame(rows, columns=["factor", "rank", "asset", "loading"])
    return table if sectors is None else table.assign(sector=table["asset"].map(sectors))
