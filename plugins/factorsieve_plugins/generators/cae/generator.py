"""The conditional autoencoder of Gu, Kelly and Xiu, as scaled by Engel et al."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from factorsieve import InputError, Panel, check_memory, record_repair
from factorsieve_plugins.generators.cae.experts import Architecture, Experts
from factorsieve_plugins.generators.cae.solved import SolvedModel
from factorsieve_plugins.generators.managed import ManagedModel, OnManagedPortfolios
from factorsieve_plugins.generators.normalisation import numbered
from factorsieve_plugins.pytorch.devices import OnDevice

Width = Annotated[int, Field(gt=0, le=4096)]


@dataclass(frozen=True)
class CAEModel(ManagedModel):
    """The aligned average of the experts, which are kept for the next warm start."""

    exposures: Experts


class CAE(OnDevice, OnManagedPortfolios):
    """Conditional autoencoder: loadings are a network of the characteristics."""

    factors: PositiveInt | None = Field(default=None, le=1000)
    """K. By default one for each managed portfolio, so that none is lost, or with factors from
    the loadings, one for each unit of the last layer. The paper has 50."""
    experts: PositiveInt = Field(default=8, le=1000)
    """Networks trained from different starting points. The paper has 50."""
    hidden: tuple[Width, ...] = Field(default=(32, 16), min_length=1, max_length=16)
    """The widths of the loading network's ReLU layers."""
    factors_from: Literal["managed", "loadings"] = "managed"
    """The paper's factors are linear in the managed portfolios. With `loadings`, each period's
    returns are regressed on the loadings, which finds factors that no linear portfolio earns."""
    learning_rate: PositiveFloat = 3e-3
    """The paper has 1e-3."""
    averaged: bool = True
    """Keep a moving average of Adam's steps instead of the last. The paper does not."""
    l1: float = Field(default=1e-6, ge=0)
    """For monthly returns; at other frequencies it scales as variance does. The paper has 1e-5."""
    batch_size: PositiveInt | None = Field(default=None, le=10**9)
    """Rows in a step. By default a fiftieth of the training rows, within 1,024 to 10,000."""
    max_epochs: PositiveInt = Field(default=200, le=100_000)
    """The most passes through the training rows."""
    patience: PositiveInt = 5
    """An expert stops after this many checks without a lower validation error."""
    tolerance: float = Field(default=2e-4, ge=0, lt=1)
    """A fall of less than this share of that error does not count. The paper has 0."""
    validation: PositiveInt | None = None
    """The latest periods, held out for stopping. By default a fifth of them, up to 12 years."""
    warm_start: bool = True
    """Start each refit from the last."""
    warm_rows: PositiveInt | None = Field(default=100_000, le=10**9)
    """A warm start has little to learn, so it is checked after at most this many rows, on half as
    many validation rows. None checks it as a cold start is: after each epoch, on them all."""

    @property
    def min_periods(self) -> int:
        return self.validation + 2 if self.validation else 12

    @property
    def warm_starts(self) -> bool:
        return self.warm_start

    def check(self, panel: Panel) -> None:
        super().check(panel)
        self.check_device()
        check_memory(
            self._architecture(panel).bytes_needed(self.experts),
            "Lower 'experts', 'factors' or 'hidden'.",
        )

    def _architecture(self, panel: Panel) -> Architecture:
        solves, inputs = self.factors_from == "loadings", len(panel.section.columns)
        count = self.factors or (self.hidden[-1] if solves else inputs)
        return Architecture(inputs, self.hidden, count, solves)

    def fit(
        self, panel: Panel, previous: CAEModel | SolvedModel | None, rng: np.random.Generator
    ) -> CAEModel | SolvedModel:
        from factorsieve_plugins.generators.cae.network import Tiles
        from factorsieve_plugins.generators.cae.training import Trainer
        from factorsieve_plugins.pytorch.memory import within_memory

        periods, per_year = panel.periods, panel.frequency.per_year
        managed = panel.managed_returns(self.ridge).to_numpy()
        split = len(periods) - (self.validation or min(12 * per_year, max(1, len(periods) // 5)))
        counts = [np.isfinite(period.returns).sum() for period in periods]
        if not sum(counts[:split]) or not sum(counts[split:]):
            raise InputError("the universe has no returns to train or validate on. Widen it.")

        solves = self.factors_from == "loadings"
        encoded = managed[:, :0] if solves else managed
        check_rows = self.warm_rows if previous else None

        architecture = self._architecture(panel)
        trainer = Trainer(
            architecture,
            self.learning_rate,
            self.l1 * 12 / per_year,
            self.batch_size or int(np.clip(sum(counts[:split]) // 50, 1024, 10_000)),
            self.max_epochs,
            self.patience,
            self.averaged,
            check_rows,
            self.tolerance,
        )
        warm = previous.exposures.parameters if previous else None
        start = architecture.initial(self.experts, rng) if warm is None else warm
        sample = (check_rows + 1) // 2 if check_rows else None
        state = rng.bit_generator.state

        def train() -> Experts:
            rng.bit_generator.state = state  # so that a retry draws what the first try drew
            training, validation = (
                Tiles.of(periods[part], encoded[part], rng, *self.placement(), most_rows)
                for part, most_rows in ((slice(split), None), (slice(split, None), sample))
            )
            return trainer.fit(start, training, validation, rng)

        experts = within_memory(train)
        if warm is None:
            untrained = (experts.parameters == start).all(axis=1).sum()
            record_repair(
                "training never improved an expert, so it kept its random start", untrained
            )
        if solves:
            return SolvedModel.of(experts, panel, self.shrinkage)
        names = numbered(architecture.factors)
        weights = self.normalised(panel, experts.aligned_encoder(managed), names)
        return CAEModel(weights, self.ridge, self.shrinkage, experts)
