"""A factor generator: it finds factors in the panel."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from factorsieve import Factors, Generator, Panel, Part, hookimpl


@dataclass(frozen=True)
class Fitted:
    """Fitted state lives in what `fit` returns, never on the generator."""

    portfolios: pd.DataFrame

    def factors(self, panel: Panel) -> Factors:
        # `panel` ends on the date of the fit or a later one, by when some assets may have left.
        assets = self.portfolios.index
        returns = panel.returns_of(assets).fillna(0.0) @ self.portfolios
        return Factors(returns, portfolios=self.portfolios[assets.isin(panel.listed)])


class Method(Generator):
    """Equal-weighted portfolios of the assets, grouped by their past volatility."""

    provides: ClassVar[frozenset[Part]] = frozenset({"portfolios"})

    groups: int = 5
    """The number of factors."""

    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> Fitted:
        volatility = panel.returns.std().dropna()
        group = np.ceil(volatility.rank(pct=True) * self.groups)
        members = pd.get_dummies(group, dtype=float).rename(columns="group {:.0f}".format)
        return Fitted(members / members.sum())


@hookimpl
def factorsieve_generators() -> dict[str, type]:
    return {"NAME": Method}
