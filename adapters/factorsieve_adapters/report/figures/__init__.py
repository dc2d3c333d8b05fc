"""Each figure of the report. Left to themselves, those that compare show a few strategies."""

from factorsieve_adapters.report.figures.of_factors import (
    calibration,
    controls,
    frontier,
    importance,
    kappa_path,
    loadings,
    tilts,
    trust,
    uncertainty,
)
from factorsieve_adapters.report.figures.of_holdings import (
    attribution,
    decay,
    deciles,
    ensemble_weights,
    exposures,
    information_coefficient,
    risk,
    turnover,
)
from factorsieve_adapters.report.figures.of_returns import (
    active_returns,
    confidence_intervals,
    correlations,
    cumulative_returns,
    drawdowns,
    yearly_returns,
)

__all__ = [
    "active_returns",
    "attribution",
    "calibration",
    "confidence_intervals",
    "controls",
    "correlations",
    "cumulative_returns",
    "decay",
    "deciles",
    "drawdowns",
    "ensemble_weights",
    "exposures",
    "frontier",
    "importance",
    "information_coefficient",
    "kappa_path",
    "loadings",
    "risk",
    "tilts",
    "trust",
    "turnover",
    "uncertainty",
    "yearly_returns",
]
