"""Trains a stack of conditional autoencoders, each with its own early stopping."""

from dataclasses import dataclass

import numpy as np
import torch

from factorsieve import Floats
from factorsieve_plugins.generators.adam import StackedAdam
from factorsieve_plugins.generators.cae_network import Stack, Tiles
from factorsieve_plugins.generators.experts import Architecture, Experts


@dataclass(frozen=True)
class Trainer:
    """Adam on the mean squared error plus `l1` times the parameters' absolute sum."""

    architecture: Architecture
    learning_rate: float
    l1: float
    batch_size: int
    max_epochs: int
    patience: int

    @torch.no_grad()
    def fit(
        self, start: Floats, training: Tiles, validation: Tiles, rng: np.random.Generator
    ) -> Experts:
        """Each expert as it was at its least validation error, which may be where it started."""
        best = torch.tensor(start, device=training.z.device)
        optimiser = StackedAdam(best.clone(), self.learning_rate)
        least = Stack(self.architecture, best, validation).squared_error().cpu()
        active = torch.arange(len(best))
        best_epoch, epochs = torch.zeros_like(active), torch.zeros_like(active)
        for epoch in range(1, self.max_epochs + 1):
            self.run_epoch(optimiser, training, rng)
            error = Stack(self.architecture, optimiser.parameters, validation).squared_error().cpu()
            improved = error < least[active]
            winners = active[improved]
            best[winners], least[winners] = optimiser.parameters[improved], error[improved]
            best_epoch[winners], epochs[active] = epoch, epoch
            going = epoch - best_epoch[active] < self.patience
            if not going.any():
                break
            if not going.all():
                active = active[going]
                optimiser.keep(going)
        return Experts(self.architecture, best.cpu().numpy(), tuple(epochs.tolist()))

    def run_epoch(self, optimiser: StackedAdam, training: Tiles, rng: np.random.Generator) -> None:
        """One pass over the tiles, in a random order. Nothing in it waits for the device."""
        for tiles in self.batches(training, rng):
            stack = Stack(self.architecture, optimiser.parameters, training.take(tiles))
            optimiser.step(stack.gradient().add_(optimiser.parameters.sign(), alpha=self.l1))

    def batches(self, training: Tiles, rng: np.random.Generator) -> torch.Tensor:
        """Steps × tiles. The order wraps round, so that the last batch is as full as the rest."""
        count, rows = training.known.shape
        steps = min(count, -(-count * rows // self.batch_size))
        order = np.resize(rng.permutation(count), (steps, -(-count // steps)))
        return torch.from_numpy(order).to(training.z.device)
