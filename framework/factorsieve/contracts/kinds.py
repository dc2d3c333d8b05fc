"""The kinds of plugin that decide a target. Each has one required method."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from factorsieve.contracts.component import Component
from factorsieve.contracts.covariance import LowRankCovariance
from factorsieve.contracts.factors import Factors, Part
from factorsieve.contracts.forecast import Forecast
from factorsieve.contracts.labelled import side_by_side
from factorsieve.contracts.mandate import Mandate
from factorsieve.contracts.outlook import Outlook
from factorsieve.contracts.trading import Inputs, TradingInputs
from factorsieve.data.panel import Panel

Need = Part | Literal["factors", "forecast"]
"""The name of an input that a component may list in its `needs`."""


class Model(Protocol):
    """A fitted generator."""

    def factors(self, panel: Panel) -> Factors:
        """The factors as seen on `panel.date`, which is the date of the fit or a later one."""


class Schedule(NamedTuple):
    """How many periods a fit sees (None: all so far), and how many pass between fits."""

    window: int | None
    refit_every: int


class Generator(Component):
    """Finds factors in a panel."""

    kind: ClassVar[str] = "generator"
    provides: ClassVar[frozenset[Part]] = frozenset({"portfolios", "loadings", "residuals"})
    """The parts of `Factors` that its models give. A strategy that needs others is refused."""
    factor_kind: ClassVar[Literal["latent", "named", "observed"]] = "latent"
    """The report shows what latent factors are made of. A named one is a characteristic or a
    series, and needs no explaining. Observed ones are the yardstick in a study of risk."""
    independent_windows: ClassVar[bool] = False
    """Its promise that `fit_many` lets no window see another. Only then is it used by default."""

    @abstractmethod
    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> Model:
        """Fit on `panel`. `previous` is the model of the last refit, or None, for a warm start."""

    def default_schedule(self, periods_per_year: int) -> Schedule:
        """The schedule where the user sets none: an expanding window, refitted yearly."""
        return Schedule(window=None, refit_every=periods_per_year)

    @property
    def min_periods(self) -> int:
        """The shortest history that can be fitted."""
        return 2

    @property
    def windows_per_batch(self) -> int:
        """Above 1, the loop calls `fit_many` on this many refits at once, with no warm starts."""
        return 1

    @property
    def warm_starts(self) -> bool:
        """If false, `previous` is always None, and fits can run side by side."""
        return self.windows_per_batch == 1

    def fit_many(
        self, panels: Sequence[Panel], rngs: Sequence[np.random.Generator]
    ) -> Sequence[Model]:
        """A model per panel, each as `fit` would give it, whatever else is in the batch."""
        return [self.fit(panel, None, rng) for panel, rng in zip(panels, rngs, strict=True)]


class Ranker(Component):
    """Orders the factors."""

    kind: ClassVar[str] = "ranker"

    @abstractmethod
    def rank(
        self, forecast: Forecast, history: pd.DataFrame, rng: np.random.Generator
    ) -> "pd.Index | Sequence[Any]":
        """Every factor's label, best first."""


class Allocator(Component):
    """Turns the chosen factors into asset weights."""

    kind: ClassVar[str] = "allocator"
    goal: ClassVar[Literal["return", "risk", "index"]] = "return"
    """What the report judges it by: its Sharpe ratio, its low risk, or nothing, as a yardstick."""
    keeps_mandate: ClassVar[bool] = False
    """Its `rebalance` meets `inputs.limits`. If not, a mandate is applied to what that returns."""

    @abstractmethod
    def allocate(
        self, panel: Panel, factors: Factors, forecast: Forecast, chosen: pd.Index
    ) -> "pd.Series[float]":
        """Target weights by asset, as fractions of wealth, whatever is held now."""

    @property
    def needs(self) -> frozenset[Need]:
        """What `allocate` reads besides the panel."""
        return frozenset({"factors", "forecast"})

    @property
    def position_limit(self) -> int | None:
        """The most assets that the final holdings may have. Ensembles inherit it."""
        return None

    def suited_to(self, panel: Panel) -> Self:
        """Itself, with the defaults that depend on the kind of data. `panel` has one date only."""
        return self

    def weigh(
        self, panel: Panel, factors: Factors, forecast: Forecast, previous: Any
    ) -> tuple[Forecast, Any]:
        """The forecast as far as it is believed, and the state to be handed back as `previous`.

        It is called once a date, and its answer is the forecast that `allocate` and the trader
        get. The result keeps that forecast's `trust`. At the first decision `previous` is None.
        """
        return forecast, None

    def limits(self, mandate: Mandate | None) -> Mandate:
        """The strategy's mandate, if it has one, with the limits among its own parameters."""
        return (mandate or Mandate()).filled(max_positions=self.position_limit)

    def outlook(self, inputs: Inputs) -> Outlook | None:
        """The expected returns and risk behind the chosen target. Without, they are implied."""
        return None

    def allocate_nested(
        self,
        panel: Panel,
        factors: Factors,
        forecast: Forecast,
        order: pd.Index,
        kappas: Sequence[int],
    ) -> pd.DataFrame:
        """The target for the first κ factors of `order`, for each κ: assets × `kappas`."""
        targets = [self.allocate(panel, factors, forecast, order[:kappa]) for kappa in kappas]
        return side_by_side(targets, kappas)

    @property
    def minds_holdings(self) -> bool:
        """Whether it is its own trader, where the strategy names none."""
        return type(self).rebalance is not Allocator.rebalance

    def rebalance(
        self, target: "pd.Series[float]", holdings: "pd.Series[float]", inputs: TradingInputs
    ) -> "pd.Series[float]":
        """As `Trader.rebalance`. An allocator that defines this is its own trader."""
        return target


class Covariance(Component):
    """Estimates the covariance of asset returns, for the allocators that take one."""

    kind: ClassVar[str] = "covariance"

    @abstractmethod
    def estimate(
        self, panel: Panel, factors: Factors, chosen: pd.Index
    ) -> LowRankCovariance | pd.DataFrame:
        """The covariance per period of the assets that it can estimate; dense as a DataFrame."""

    @property
    def needs(self) -> frozenset[Need]:
        """What `estimate` reads besides the panel."""
        return frozenset({"factors"})


class Selector(Component):
    """Chooses κ, the number of factors to keep."""

    kind: ClassVar[str] = "selector"
    keeps_all: ClassVar[bool] = False
    """If true, the factors are forecast and ranked only for an allocator that needs a forecast."""

    @abstractmethod
    def select(self, record: pd.DataFrame, previous: Any) -> tuple[int, Any]:
        """One of the record's columns, and the state to be handed back as `previous`.

        `record` is dates × κ: the excess return, before costs, that each κ's target went on to
        earn. At the first decision it has no rows and `previous` is None.
        """

    def candidates(self, factors: int) -> Sequence[int]:
        """The κ to keep a record for, given the number of factors."""
        return range(1, factors + 1)


class Combiner(Component):
    """Weights the members of an ensemble."""

    kind: ClassVar[str] = "combiner"

    @abstractmethod
    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        """Weights by member, from their net excess returns so far (at first, none)."""

    def update(self, returns: pd.DataFrame, previous: Any) -> "tuple[pd.Series[float], Any]":
        """What the loop calls: the weights, and the state to be handed back as `previous`."""
        return self.combine(returns), None

    @property
    def named_members(self) -> frozenset[str]:
        """The members that its parameters name. An ensemble that lacks one is refused."""
        return frozenset()


class StatefulCombiner(Combiner):
    """A combiner that carries state from one decision to the next."""

    @abstractmethod
    def update(self, returns: pd.DataFrame, previous: Any) -> "tuple[pd.Series[float], Any]":
        """The weights, and a state that pickles. At the first decision `previous` is None."""

    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        """The weights after a decision on every date of `returns`."""
        state = None
        for count in range(len(returns) + 1):
            weights, state = self.update(returns[:count], state)
        return weights
