"""Plugins with planted faults, for the conformance kit and the audit to find."""

import random
from typing import ClassVar

import numpy as np
import pandas as pd

from factorsieve import Factors, Forecast, Forecaster, Ranker
from factorsieve_plugins import PCA, EqualWeight, Tangency


class Recent(Forecaster):
    """A sound forecaster, on which the faulty ones are built."""

    window: int = 60

    def forecast(self, history, rng):
        recent = history.iloc[-self.window :]
        return Forecast(recent.median(), recent.quantile([0.1, 0.5, 0.9]))


class Fixed:
    def __init__(self, portfolios, labels=slice(None)):
        self.portfolios, self.labels = portfolios, labels

    def factors(self, panel):
        returns = panel.returns_of(self.portfolios.index).fillna(0) @ self.portfolios
        listed = self.portfolios[self.portfolios.index.isin(panel.listed)]
        return Factors(returns.set_axis(returns.columns[self.labels], axis=1), portfolios=listed)


def tilted(returns):
    deviation = returns.std().fillna(0) + 0.01
    return pd.DataFrame({"calm": 0.001 / deviation, "wild": deviation - deviation.mean()})


class PooledScale(PCA):
    """Standardises over all the windows of a batch."""

    provides = frozenset({"portfolios"})

    @property
    def windows_per_batch(self):
        return 4

    def fit(self, panel, previous, rng):
        return self.fit_many([panel], [rng])[0]

    def fit_many(self, panels, rngs):
        everything = pd.concat([panel.returns for panel in panels])
        return [Fixed(tilted(everything[panel.assets])) for panel in panels]


class SwappedFactors(PCA):
    provides = frozenset({"portfolios"})

    def fit(self, panel, previous, rng):
        return Fixed(tilted(panel.returns), labels=slice(None, None, -1))


class UnpicklableModel(PCA):
    provides = frozenset({"portfolios"})

    def fit(self, panel, previous, rng):
        model = Fixed(tilted(panel.returns))
        model.extra = lambda: None
        return model


class GlobalNumpy(Recent):
    def forecast(self, history, rng):
        return super().forecast(history + np.random.normal(0, 0.01, history.shape), rng)


class GlobalPython(Ranker):
    def rank(self, forecast, history, rng):
        return random.sample(list(history.columns), history.shape[1])


class RunningMean(Recent):
    seen: ClassVar[list] = []

    def forecast(self, history, rng):
        self.seen.append(history.mean().mean())
        return super().forecast(history + len(self.seen) * 1e-4, rng)


class RemembersItsFirstScale(Recent):
    """Repeats itself faithfully within a process, and is still wrong for the second data set."""

    first: ClassVar[dict] = {}

    def forecast(self, history, rng):
        return super().forecast(history + self.first.setdefault("mean", history.mean().mean()), rng)


class SortedColumns(Recent):
    def forecast(self, history, rng):
        values = history.sort_index(axis=1).to_numpy()
        return super().forecast(pd.DataFrame(values, history.index, history.columns), rng)


class EditsItsInput(Recent):
    def forecast(self, history, rng):
        history.iloc[-1] = 0.0
        return super().forecast(history, rng)


class EditsThePanel(EqualWeight):
    def allocate(self, panel, factors, forecast, chosen):
        panel.returns.to_numpy()[-1] = 0.0
        return super().allocate(panel, factors, forecast, chosen)


class Crossed(Recent):
    def forecast(self, history, rng):
        plain = super().forecast(history, rng)
        return Forecast(plain.center, plain.quantiles.set_axis(plain.quantiles.index[::-1]))


class DividesByDeviation(Recent):
    def forecast(self, history, rng):
        return super().forecast(history / history.std(), rng)


class NeedsAYear(Recent):
    def forecast(self, history, rng):
        return super().forecast(history - history.iloc[-12], rng)


class HoldsLeavers(EqualWeight):
    def allocate(self, panel, factors, forecast, chosen):
        return panel.periods[0].section.characteristics["c1"].astype(float)


class SloppyNesting(Tangency):
    def allocate(self, panel, factors, forecast, chosen):
        return 1.1 * super().allocate(panel, factors, forecast, chosen)


class Burrows(EqualWeight):
    """Digs tomorrow's returns out from behind the panel's private arrays."""

    def allocate(self, panel, factors, forecast, chosen):
        market = panel._market
        whole = market.returns if market.returns.base is None else market.returns.base
        tomorrow = whole[len(market.dates) :][:1]
        return super().allocate(panel, factors, forecast, chosen) * (1 + np.nansum(tomorrow))


class Only(EqualWeight):
    """Holds one asset. This one is sound."""

    asset: str

    def allocate(self, panel, factors, forecast, chosen):
        return pd.Series({self.asset: 1.0})
