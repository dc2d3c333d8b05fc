"""What the selectors, combiners and forecasters chose, and whether it helped."""

from collections.abc import Iterator
from dataclasses import replace

from factorsieve_adapters.report import figures, selection, tables
from factorsieve_adapters.report.layout import Rows, Section
from factorsieve_adapters.report.lineup import using
from factorsieve_adapters.report.subject import Subject


def controls(subject: Subject) -> Iterator[Section]:
    """Each selecting strategy beside its controls."""
    result, names = subject.result, subject.names
    title = "Did selection help?"
    if len(result.control_returns):
        comparison = result.controls()
        drawn = comparison[comparison.index.isin(names)]
        pictures = [figures.controls_of(result, drawn, name) for name in drawn.index]
        rows: Rows = [[tables.controls(comparison)], pictures]
        yield Section(title, selection.METHOD, rows, selection.sentences(result, drawn))
    elif result.data["selecting"]:
        yield Section(title, "", [], [selection.SWITCHED_OFF])


def sections(subject: Subject) -> Iterator[Section]:
    """κ, the mixes and the forecasts."""
    result, names = subject.result, subject.names
    candidates = result.records.groupby("strategy")["kappa"].nunique()
    choosing = [name for name in names if candidates.get(name, 0) > 1]
    if choosing:
        chosen = replace(result, kappa=result.kappa[choosing])
        yield Section(
            "How many factors",
            "In a chart of risk and return, each point is what holding the first κ factors "
            "throughout would have earned in a year, before costs. The best is known only in "
            "hindsight.",
            [
                [figures.kappa_path(chosen, names)],
                [figures.frontier(result, name) for name in choosing],
            ],
        )
    mixes = [name for name in names if name in result.settings["ensembles"]]
    yield Section("Ensembles", "", [[figures.ensemble_weights(result, name) for name in mixes]])
    own = replace(result, forecasts=result.forecasts[result.forecasts["strategy"].isin(names)])
    forecasting, unselective = (
        set(own.forecasts["strategy"].unique()),
        using(own, "selector", "all"),
    )
    ranked = [name for name in names if name in forecasting and name not in unselective]
    yield Section(
        "Uncertainty",
        "The mean distance of a factor's forecast quantiles from their centre; darker is less "
        "certain. Latent factors change at each refit, so a row is not one portfolio throughout. "
        "A bootstrap's quantiles are of the mean return, and so are narrower than the others.",
        [[figures.uncertainty(own, name) for name in ranked]],
    )
    if (pinball := tables.pinball(own)).rows:
        yield Section(
            "Forecast quality",
            "A calibrated forecast lies on the diagonal. “Historical” is the plain quantile of "
            "the factor's past, which a forecaster should beat. Forecasters with different levels "
            "have losses that cannot be compared. A bootstrap describes the mean and not the next "
            "return, so it is not scored.",
            [[pinball], [figures.calibration(own, name) for name, *_ in pinball.rows]],
        )
