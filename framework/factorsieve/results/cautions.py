"""Reasons to doubt a result that its metrics do not show."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from factorsieve.results.metrics import sharpe

_MUCH = 0.01
"""The share of wealth in a year, or of the mean wealth that is frozen, that is worth a mention."""
_WILD = 3
"""A price that is multiplied or divided by this much in one period may be an error."""
_TOO_GOOD = 3
"""The Sharpe ratio, and the t-statistic, beyond which a real fund is hardly ever seen."""
_MOST_NAMED = 3


def cautions(
    excess: pd.DataFrame, ledger: pd.DataFrame, holdings: pd.DataFrame, periods_per_year: int
) -> list[str]:
    """`Result.cautions`. Each kind gives one sentence, which names the worst cases."""
    means = ledger.groupby("strategy")[["frozen", "assumed"]].mean()
    assumed, frozen = means["assumed"] * min(periods_per_year, len(excess)), means["frozen"]
    ratios = excess.apply(lambda column: sharpe(column.to_numpy(), periods_per_year))
    years = len(excess) / periods_per_year
    too_good = ratios[(ratios > _TOO_GOOD) & (ratios * np.sqrt(years) > _TOO_GOOD)]
    sentences = [
        _sentence(
            assumed[assumed >= _MUCH],
            "{:.1%}",
            "Returns are assumed where the data has none, mostly an asset's last. That covers this "
            "share of wealth a year: {}. Give delisting returns, or try a lower missing_return.",
        ),
        _sentence(
            frozen[frozen >= _MUCH],
            "{:.1%}",
            "Positions were frozen for lack of a quote. Their mean share of wealth was {}.",
        ),
        *_wild(excess, holdings),
        _sentence(
            too_good,
            "{:.1f}",
            "The Sharpe ratio is too good to be true: {}. Look for a characteristic that was not "
            "yet public, a universe of survivors, and trades that could not be made at this cost.",
        ),
    ]
    return [sentence for sentence in sentences if sentence]


def _sentence(values: "pd.Series[float]", form: str, text: str) -> str:
    worst = values.nlargest(_MOST_NAMED)
    cases = [f"{form.format(value)} for {name!r}" for name, value in worst.items()]
    more = f" and {len(values) - len(worst)} more" if len(values) > len(worst) else ""
    return text.format(", ".join(cases) + more) if cases else ""


def _wild(excess: pd.DataFrame, holdings: pd.DataFrame) -> Iterator[str]:
    """Where the wild returns of held assets make up a fifth of a strategy's gain or loss."""
    growth = 1 + holdings["return"]
    wild = holdings[(growth >= _WILD) | (growth <= 1 / _WILD)]
    wild = wild.assign(effect=wild["weight"] * wild["return"])
    effects = wild.groupby("strategy")["effect"].sum().abs()
    telling = effects[effects > np.maximum(excess.sum().abs()[effects.index] / 5, _MUCH)]
    if len(telling):
        rows = wild[wild["strategy"].isin(telling.index)]
        worst = rows.iloc[int(rows["effect"].abs().to_numpy().argmax())]
        found = _sentence(telling, "{:.0%} of wealth", "{}")
        yield (
            f"The result rests on wild returns, which moved {found}. The largest is "
            f"{worst['return']:+,.0%} on {worst['asset']!r} after {worst['date']:%F}. Check it."
        )
