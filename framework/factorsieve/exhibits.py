"""The tables of Huynh and Lenhard's paper, for any results."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from factorsieve.result import Result


def risk_table(
    results: Mapping[str, Result], baseline: str, tested: Sequence[str] | None = None
) -> pd.DataFrame:
    """Strategies × scenarios: volatility in percent (SD), its rank (RK) and the Sharpe ratio (SR).

    Stars mark a variance that differs from the baseline's at 10%, 5% and 1%, after Holm's
    correction over the `tested` strategies (by default all) within each scenario.
    """
    tables = {}
    for scenario, result in results.items():
        summary = result.summary()
        p_values = result.compare(baseline, "variance", tested)["holm"].reindex(summary.index)
        stars = p_values.map(lambda p: "*" * sum(p <= level for level in (0.1, 0.05, 0.01)))
        columns = {
            "SD": (100 * summary["volatility"]).map("{:.2f}".format) + stars,
            "RK": summary["volatility"].rank(method="min").map("{:.0f}".format),
            "SR": summary["sharpe"].map("{:.2f}".format),
        }
        tables[scenario] = pd.DataFrame(columns)
    return pd.concat(tables, axis=1).fillna("")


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
