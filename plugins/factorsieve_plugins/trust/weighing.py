"""A forecast as far as it is believed: the expected returns and covariance that are traded on."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from factorsieve import Bools, Factors, Floats, Forecast, Issued
from factorsieve_plugins.trust.center import CenterTrust
from factorsieve_plugins.trust.factor_risk import FactorRisk
from factorsieve_plugins.trust.shrunk_means import shrunk_means
from factorsieve_plugins.trust.spread import SpreadTrust

_MEMORY_YEARS = 10  # the half-life of evidence, since skill comes and goes


@dataclass(frozen=True)
class Standing:
    """What a forecaster has earned so far, and what it has staked on the coming period."""

    center: CenterTrust = field(default_factory=CenterTrust)
    spread: SpreadTrust = field(default_factory=SpreadTrust)
    risk: FactorRisk | None = None
    staked: tuple[pd.Timestamp, Bools] | None = None
    """The date of the open bets, and which of its factors they are on."""

    def settled(self, forecast: Forecast, decay: float) -> "Standing":
        """With the outcome of the open bets, which is that of the fit they were made under."""
        if not (self.staked and len(forecast.record)):
            return self
        (date, live), last = self.staked, forecast.record[-1]
        if last.date != date:
            return self
        outcome, mean = last.outcome[live], last.mean[live]
        known = np.isfinite(outcome)
        if not known.any():
            return self
        center = self.center.after(np.where(known, outcome, 0), decay)
        spread = self.spread.after(outcome - mean, decay)
        return Standing(center, spread, self.risk)


def weighed(
    factors: Factors,
    forecast: Forecast,
    standing: Standing,
    trust: float | None,
    per_year: float,
    jitter: float,
) -> tuple[Forecast, Standing]:
    """The forecast under a fixed `trust` or, if that is None, an earned one; and the standing."""
    decay = 0.5 ** (1 / (_MEMORY_YEARS * per_year))
    standing = standing.settled(forecast, decay)
    today = forecast.record.latest or Issued.of(
        forecast.center, forecast.quantiles, factors.returns
    )
    live = (today.volatility > 0) & factors.portfolios.to_numpy().any(axis=0)
    means, covariance = np.zeros(len(live)), np.diag(today.volatility**2)
    given = {"center": 0.0, "spread": 0.0}
    if live.any():
        risk = FactorRisk.of(factors, live, per_year, jitter, standing.risk)
        standing = replace(standing, risk=risk, staked=None)
        if trust is None:
            joint = _joint(forecast, factors.names[live])
            standing, *views, given = _earned(standing, today, joint, live, per_year, decay)
        else:
            views = _fixed(risk, today, live, trust)
            given["center"] = trust / (1 + trust)
        means[live], covariance[np.ix_(live, live)] = views
    names = factors.names
    table = pd.DataFrame(covariance, names, names, copy=False)
    return replace(
        forecast, center=pd.Series(means, names), covariance=table, trust=given
    ), standing


def _earned(
    standing: Standing,
    today: Issued,
    joint: Floats | None,
    live: Bools,
    per_year: float,
    decay: float,
) -> tuple[Standing, Floats, Floats, dict[str, float]]:
    risk, spread, scales = standing.risk, standing.spread, np.ones(live.sum())
    assert risk
    given = {"center": 0.0, "spread": 0.0}
    if joint is not None:
        spread = spread.claiming(risk, np.sqrt(np.diag(joint).clip(0)), joint, decay)
        given["correlation"] = spread.share
        risk = risk.leaning(joint, spread.share)
    elif today.predictive and len(today.levels) > 1:
        spread = spread.claiming(risk, today.spread[live], None, decay)
    else:
        spread = replace(spread, claim=None)
    if spread.claim:
        given["spread"], scales = spread.power, spread.scales
    center = standing.center.betting(
        risk.roots, scales, today.mean[live], today.center[live], decay
    )
    weights, given["center"] = center.stakes(per_year)
    covariance = risk.covariance() * np.outer(scales, scales)
    standing = Standing(center, spread, standing.risk, (today.date, live))
    return standing, covariance @ weights, covariance, given


def _fixed(risk: FactorRisk, today: Issued, live: Bools, trust: float) -> list[Floats]:
    covariance = risk.covariance()
    doubts = today.spread[live] ** 2
    return [
        shrunk_means(today.mean[live], today.center[live], covariance, doubts, trust),
        covariance,
    ]


def _joint(forecast: Forecast, names: pd.Index) -> Floats | None:
    if forecast.covariance is None:
        return None
    return forecast.covariance.loc[names, names].to_numpy()
