"""The conditional autoencoder of Gu, Kelly and Xiu, as scaled by Engel et al."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from factorsieve import InputError, Panel, record_repair
from factorsieve_plugins.devices import OnDevice
from factorsieve_plugins.generators.experts import Architecture, Experts
from factorsieve_plugins.generators.managed import ManagedModel, OnManagedPortfolios
from factorsieve_plugins.generators.normalisation import numbered


@dataclass(frozen=True)
class CAEModel(ManagedModel):
    """The aligned average of the experts, which are kept for the next warm start."""

    exposures: Experts


class CAE(OnDevice, OnManagedPortfolios):
    """Conditional autoencoder: loadings are a network of the characteristics."""

    factors: PositiveInt = 50
    """K. It may exceed the number of characteristics."""
    experts: PositiveInt = 8
    """Networks trained from different starting points. The paper has 50."""
    hidden: tuple[PositiveInt, ...] = Field(default=(32, 16), min_length=1)
    """The widths of the loading network's ReLU layers."""
    learning_rate: PositiveFloat = 1e-3
    l1: float = Field(default=1e-6, ge=0)
    """For monthly returns; at other frequencies it scales as variance does. The paper has 1e-5."""
    batch_size: PositiveInt | None = None
    """Rows in a step. By default a fiftieth of the training rows, within 1,024 to 10,000."""
    max_epochs: PositiveInt = 200
    patience: PositiveInt = 5
    """An expert stops after this many epochs without a lower validation error."""
    validation: PositiveInt | None = None
    """The latest periods, held out for stopping. By default a fifth of them, up to 12 years."""
    warm_start: bool = True
    """Start each refit from the last."""

    @property
    def min_periods(self) -> int:
        return self.validation + 2 if self.validation else 12

    @property
    def warm_starts(self) -> bool:
        return self.warm_start

    def check(self, panel: Panel) -> None:
        super().check(panel)
        self.check_device()

    def fit(self, panel: Panel, previous: CAEModel | None, rng: np.random.Generator) -> CAEModel:
        from factorsieve_plugins.generators.cae_network import Tiles
        from factorsieve_plugins.generators.cae_training import Trainer
        from factorsieve_plugins.memory import within_memory

        periods, per_year = panel.periods, panel.frequency.per_year
        managed = panel.managed_returns(self.ridge).to_numpy()
        split = len(periods) - (self.validation or min(12 * per_year, max(1, len(periods) // 5)))
        counts = [np.isfinite(period.returns).sum() for period in periods]
        if not sum(counts[:split]) or not sum(counts[split:]):
            raise InputError("the universe has no returns to train or validate on. Widen it.")

        def tiles(part: slice) -> Tiles:
            return Tiles.of(periods[part], managed[part], rng, *self.placement())

        architecture = Architecture(managed.shape[1], self.hidden, self.factors)
        trainer = Trainer(
            architecture,
            self.learning_rate,
            self.l1 * 12 / per_year,
            self.batch_size or int(np.clip(sum(counts[:split]) // 50, 1024, 10_000)),
            self.max_epochs,
            self.patience,
        )
        warm = previous.exposures.parameters if previous else None
        start = architecture.initial(self.experts, rng) if warm is None else warm
        experts = within_memory(
            lambda: trainer.fit(start, tiles(slice(split)), tiles(slice(split, None)), rng)
        )
        if warm is None:
            untrained = (experts.parameters == start).all(axis=1).sum()
            record_repair(
                "training never improved an expert, so it kept its random start", untrained
            )
        weights = self.normalised(panel, experts.aligned_encoder(managed), numbered(self.factors))
        return CAEModel(weights, self.ridge, self.shrinkage, experts)
