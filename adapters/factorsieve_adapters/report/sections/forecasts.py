"""How good the forecasts were, how far they were believed, and their uncertainty."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from factorsieve import Result
from factorsieve_adapters.report import figures
from factorsieve_adapters.report.layout import Section, Table
from factorsieve_adapters.report.subject import Subject

_LEAGUE = {
    "pinball": ("pinball loss", ".3%"),
    "baseline_pinball": ("historical", ".3%"),
    "gain": ("gain", "+.1%"),
    "gain_low": ("from", "+.1%"),
    "gain_high": ("to", "+.1%"),
    "interval": ("interval", ".0%"),
    "coverage": ("covered", ".0%"),
    "center_r_squared": ("R² of centre", ".2%"),
    "center_p_value": ("p", ".3f"),
}


def sections(subject: Subject) -> Iterator[Section]:
    """The league, trust and uncertainty."""
    result, names = subject.result, subject.names
    own = replace(result, forecasts=result.forecasts[result.forecasts["strategy"].isin(names)])
    if len(scores := league(own)):
        yield Section(
            "Forecast quality",
            "Pinball loss scores forecast quantiles, and lower is better. The gain, with its 95% "
            "interval, is the share of it saved against the plain quantiles of each factor's past. "
            "An interval should cover as many outcomes as it says, and a calibrated forecast lies "
            "on the diagonal. The centre's R² is against the long-run mean. Only strategies on the "
            "same factors can be compared. A forecast of the mean and not of the next return, such "
            "as a bootstrap's, is not scored.",
            [
                [
                    Table.of(
                        "The forecasters, best first", scores.dropna(axis=1, how="all"), _LEAGUE
                    )
                ],
                [figures.calibration(own, name) for name in scores.index],
            ],
        )
    trusts = result.trusts[result.trusts["strategy"].isin(names)]
    means = trusts.groupby(["strategy", "part"], sort=False)["trust"].mean().unstack()
    table = Table.of("On average", means.rename(columns={"center": "centre"}), ".2f")
    trusting = means.index[(means > 0).any(axis=1)]
    yield Section(
        "Trust",
        "How far each strategy believed its forecaster, going by its record up to that date: at 0 "
        "it ignored the forecast, and at 1 it took it as given. Above 1, the forecaster had been "
        "too timid. The centre is the expected return, and the spread is the risk.",
        [[table] if len(means) else [], [figures.trust(result, name) for name in trusting]],
    )
    ranking = set(own.forecasts["strategy"].unique()) & set(result.data["selecting"])
    yield Section(
        "Uncertainty",
        "The mean distance of a factor's forecast quantiles from their centre; darker is less "
        "certain. Latent factors change at each refit, so a row is not one portfolio throughout. "
        "Quantiles of the mean return, such as a bootstrap's, are narrower than the others.",
        [[figures.uncertainty(own, name) for name in names if name in ranking]],
    )


def league(result: Result) -> pd.DataFrame:
    """The predictive rows of `Result.league`, each on its own, which spares the slow joint test."""
    rows = result.forecasts[result.forecasts["predictive"].astype(bool)]
    if rows.empty:
        return pd.DataFrame()
    table = replace(result, forecasts=rows, data=result.data | {"factors_under": {}}).league()
    return table.sort_values("gain", ascending=False, kind="stable")
