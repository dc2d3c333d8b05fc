"""Whether selecting factors helped, in plain words."""

import numpy as np
import pandas as pd

from factorsieve import Result
from factorsieve_adapters.report.lineup import ruined
from factorsieve_adapters.report.verdict import LEVEL
from factorsieve_adapters.report.wording import number

SWITCHED_OFF = (
    "To test whether selecting factors helped, run with --controls, controls = true under "
    "[backtest], or backtest(..., controls=True)."
)
METHOD = (
    "Each control is the strategy with one change, on the same fits and forecasts and at the same "
    "cost. A random ranking is the strategy's own with the factors' labels shuffled once, so it "
    "changes as slowly; its p-value is the share of all the rankings, the strategy's included, "
    "with a net Sharpe ratio as high as the strategy's. The other two p-values are two-sided, from "
    "Ledoit and Wolf's bootstrap. None is corrected for the number of strategies."
)
RIVALS = {"all": "keeping all factors", "volatility": "ranking by volatility"}


def sentences(result: Result, comparison: pd.DataFrame) -> list[str]:
    """A verdict for each row of `Result.controls`."""
    lost = ruined(result)
    return [
        f"{name} lost everything, so its Sharpe ratio says nothing."
        if name in lost
        else _verdict(str(name), result.settings["strategies"][name]["ranker"]["use"], row)
        for name, row in comparison.iterrows()
    ]


def _verdict(name: str, ranker: str, row: "pd.Series[float]") -> str:
    if np.isnan(row["p_value"]):
        return f"{name} has no Sharpe ratio: its returns are too few, or never vary."
    if row["p_value"] <= LEVEL:
        finding = f"the {ranker} ranking did better than chance"
    elif 1 / (1 + row["draws"]) > LEVEL:
        finding = f"it takes {1 / LEVEL - 1:.0f} random rankings or more to tell"
    else:
        finding = f"there is no evidence that the {ranker} ranking helped"
    count = f"{row['beaten']:.0f} of {row['draws']:.0f}"
    gaps = " and ".join(_gap(row, control) for control in RIVALS)
    return (
        f"{name}: {finding}. It beat {count} random rankings (p = {row['p_value']:.3f}). "
        f"Its net Sharpe ratio was {gaps}."
    )


def _gap(row: "pd.Series[float]", control: str) -> str:
    gap, p_value, rival = row[f"{control}_difference"], row[f"{control}_p_value"], RIVALS[control]
    if np.isnan(gap):
        return f"not comparable with {rival}"
    if abs(gap) < 0.005:
        return f"level with that of {rival}"
    clarity = (
        "not tested" if np.isnan(p_value) else "clear" if p_value <= LEVEL else "may be chance"
    )
    return (
        f"{number(abs(gap), '.2f')} {'above' if gap > 0 else 'below'} that of {rival} ({clarity})"
    )
