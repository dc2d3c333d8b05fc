"""Trains a stack of conditional autoencoders, each with its own early stopping."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from factorsieve import Floats
from factorsieve_plugins.generators.cae.experts import Architecture, Experts
from factorsieve_plugins.generators.cae.network import Stack, Tiles
from factorsieve_plugins.pytorch.adam import StackedAdam


@dataclass(frozen=True)
class Trainer:
    """Adam on the mean squared error plus `l1` times the parameters' absolute sum."""

    architecture: Architecture
    learning_rate: float
    l1: float
    batch_size: int
    max_epochs: int
    patience: int
    averaged: bool = False
    """Check and keep a moving average of the steps, which lacks the last step's noise."""
    check_rows: int | None = None
    """The most rows between two checks of the validation error. None is an epoch."""
    tolerance: float = 0.0
    """The share by which the error must fall to renew the patience."""

    @torch.no_grad()
    def fit(
        self, start: Floats, training: Tiles, validation: Tiles, rng: np.random.Generator
    ) -> Experts:
        """Each expert as it was at its least validation error, which may be where it started."""
        best = torch.tensor(start, device=training.z.device)
        optimiser, average = StackedAdam(best.clone(), self.learning_rate), best.clone()
        least = Stack(self.architecture, best, validation).squared_error().cpu()
        active = torch.arange(len(best))
        best_check, checks = torch.zeros_like(active), torch.zeros_like(active)
        for check, batches in enumerate(self.rounds(training, rng), 1):
            self.run(optimiser, average, training, batches)
            error = Stack(self.architecture, average, validation).squared_error().cpu()
            improved = error < least[active]
            best_check[active[error < least[active] * (1 - self.tolerance)]] = check
            winners = active[improved]
            best[winners], least[winners] = average[improved], error[improved]
            checks[active] = check
            going = check - best_check[active] < self.patience
            if not going.any():
                break
            if not going.all():
                active, average = active[going], average[going]
                optimiser.keep(going)
        epochs = checks / self._checks_per_epoch(training)
        return Experts(self.architecture, best.cpu().numpy(), tuple(epochs.tolist()))

    def run(
        self, optimiser: StackedAdam, average: Tensor, training: Tiles, batches: Tensor
    ) -> None:
        """A step for each batch. Nothing in it waits for the device."""
        for tiles in batches:
            stack = Stack(self.architecture, optimiser.parameters, training.take(tiles))
            optimiser.step(stack.gradient().add_(optimiser.parameters.sign(), alpha=self.l1))
            average.lerp_(optimiser.parameters, 1 / len(batches) if self.averaged else 1)

    def rounds(self, training: Tiles, rng: np.random.Generator) -> Iterator[Tensor]:
        """The batches between one check and the next, as steps × tiles.

        An epoch's order wraps round, so that its last batch is as full as the rest.
        """
        count, steps = len(training.z), self._steps_per_epoch(training)
        for _ in range(self.max_epochs):
            order = np.resize(rng.permutation(count), (steps, -(-count // steps)))
            epoch = torch.from_numpy(order).to(training.z.device)
            yield from epoch.tensor_split(self._checks_per_epoch(training))

    def _steps_per_epoch(self, training: Tiles) -> int:
        return min(len(training.z), -(-training.known.numel() // self.batch_size))

    def _checks_per_epoch(self, training: Tiles) -> int:
        rows = training.known.numel()
        return min(self._steps_per_epoch(training), -(-rows // (self.check_rows or rows)))
