"""Trains a stack of conditional autoencoders, each with its own early stopping."""

import threading
from collections.abc import Callable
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
        step = self.stepper(optimiser, training)
        for epoch in range(1, self.max_epochs + 1):
            for tiles in self.batches(training, rng):
                step(tiles)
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
                step = self.stepper(optimiser, training)
        return Experts(self.architecture, best.cpu().numpy(), tuple(epochs.tolist()))

    def stepper(self, optimiser: StackedAdam, training: Tiles) -> Callable[[torch.Tensor], None]:
        """A function that takes one step on the given tiles, and never waits for the device."""

        def step(tiles: torch.Tensor) -> None:
            stack = Stack(self.architecture, optimiser.parameters, training.take(tiles))
            optimiser.step(stack.gradient().add_(optimiser.parameters.sign(), alpha=self.l1))

        return _Replayed(step) if training.z.is_cuda else step

    def batches(self, training: Tiles, rng: np.random.Generator) -> torch.Tensor:
        """Steps × tiles. The order wraps round, so that the last batch is as full as the rest."""
        count, rows = training.known.shape
        steps = min(count, -(-count * rows // self.batch_size))
        order = np.resize(rng.permutation(count), (steps, -(-count // steps)))
        return torch.from_numpy(order).to(training.z.device)


class _Replayed:
    """Runs a step once and then replays it as a CUDA graph, since launches are most of its time."""

    def __init__(self, step: Callable[[torch.Tensor], None]) -> None:
        self.step = step
        self.graph = torch.cuda.CUDAGraph()
        self.tiles: torch.Tensor | None = None

    def __call__(self, tiles: torch.Tensor) -> None:
        if self.tiles is not None:
            self.tiles.copy_(tiles)
            self.graph.replay()
            return
        self.tiles = tiles.clone()
        main, side = torch.cuda.current_stream(tiles.device), _side_stream(tiles.device)
        side.wait_stream(main)
        with torch.cuda.device(tiles.device), torch.cuda.stream(side):
            self.step(self.tiles)
            self.graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.step(self.tiles)
            finally:
                self.graph.capture_end()
        main.wait_stream(side)


def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each thread and device, since each stream gets a cuBLAS workspace of its own."""
    streams: dict[torch.device, torch.cuda.Stream] = vars(_local).setdefault("streams", {})
    if device not in streams:
        streams[device] = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
    return streams[device]


_local = threading.local()
