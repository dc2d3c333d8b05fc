"""Trains any number of autoencoders, each exactly as it would train alone.

Tasks of one layout advance in rounds. For each round those still running are dealt into stacks
of a fixed size, the last one filled with copies, since the rounding of a batched product may
depend on its shape. The device is asked who has stopped once a round.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from factorsieve import Ints
from factorsieve_plugins.generators.autoencoders.layers import Task, Trained
from factorsieve_plugins.generators.autoencoders.stack import Layout, Stack, trimmed_layers
from factorsieve_plugins.pytorch.memory import affordable, within_memory

_ROUND = 50
# Networks in a stack, and its inputs in all: a processor wants them in its cache.
_STACK = {"cpu": (16, 400_000), "cuda": (384, 20_000_000)}
# The inputs of all networks under way, which bounds the memory in use.
_UNDER_WAY = 20_000_000


@dataclass(frozen=True)
class Trainer:
    """Full-batch Adam on the mean squared error, with early stopping where a task validates."""

    learning_rate: float
    patience: int
    device: torch.device
    dtype: torch.dtype = torch.float32
    """Of the first layer's products. All else is float32."""

    def train(self, tasks: Sequence[Task]) -> list[Trained]:
        return within_memory(lambda: self._train(tasks))

    def _train(self, tasks: Sequence[Task]) -> list[Trained]:
        groups: dict[Layout, list[int]] = defaultdict(list)
        for index, task in enumerate(tasks):
            groups[Layout.of(task)].append(index)
        trained: dict[int, Trained] = {}
        with _workers(self.device) as each:
            for layout, group in groups.items():
                most = max(1, affordable(_UNDER_WAY) // (layout.units[0] * layout.periods))
                for start in range(0, len(group), most):
                    indices = group[start : start + most]
                    cohort = _Cohort(self, layout, [tasks[index] for index in indices])
                    trained.update(zip(indices, cohort.train(each), strict=True))
        return [trained[index] for index in range(len(tasks))]


@contextmanager
def _workers(device: torch.device) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that gives each stack one thread. Split across threads, rounding would vary."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1:
        yield map
        return
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool.map
    finally:
        torch.set_num_threads(threads)


class _Cohort:
    """Tasks of one layout, with their state between rounds."""

    def __init__(self, trainer: Trainer, layout: Layout, tasks: list[Task]) -> None:
        self.trainer, self.layout, self.tasks = trainer, layout, tasks
        device = trainer.device
        self.streams = [task.dropout_stream() for task in tasks]
        data = np.stack([layout.padded_data(task.data) for task in tasks], axis=1)
        self.data = torch.from_numpy(data).to(device)
        self.state = []
        for layer in zip(*(layout.padded_layers(t.initial_layers()) for t in tasks), strict=True):
            start = torch.from_numpy(np.stack(layer)).to(device)
            zeros = torch.zeros_like(start)
            self.state.append(torch.stack([start, zeros, zeros, start]))
        self.limit = torch.tensor([task.epochs for task in tasks], device=device)
        self.least = torch.full((len(tasks),), torch.inf, device=device)
        self.best_epoch = torch.zeros_like(self.limit)
        networks, inputs = map(affordable, _STACK[device.type])
        self.size = 2 * max(1, min(networks, inputs // data[0, 0].size) // 2)

    def train(self, each: Callable[..., Iterator[Any]]) -> list[Trained]:
        last = max(task.epochs for task in self.tasks)
        for first in range(0, last + 1, _ROUND):
            deadline = self._deadline(self.best_epoch, self.limit).cpu().numpy()
            running = np.flatnonzero(deadline >= first)
            if not len(running):
                break
            stacks = [running[i : i + self.size] for i in range(0, len(running), self.size)]
            list(each(partial(self._advance, range(first, min(first + _ROUND, last + 1))), stacks))
        best = [state[3].cpu().numpy() for state in self.state]
        return [
            Trained(trimmed_layers([layer[i] for layer in best], task.widths), epochs)
            for i, (task, epochs) in enumerate(
                zip(self.tasks, self.best_epoch.tolist(), strict=True)
            )
        ]

    def _deadline(self, best_epoch: torch.Tensor, limit: torch.Tensor) -> torch.Tensor:
        """The last epoch that can still count."""
        if not self.layout.validated:
            return limit
        return torch.minimum(best_epoch + self.trainer.patience, limit)

    @torch.inference_mode()
    def _advance(self, epochs: range, members: Ints) -> None:
        """One round for one stack. At epoch e the weights have taken e steps."""
        device, count = self.trainer.device, len(members)
        slots = np.resize(members, self.size)
        rows = torch.from_numpy(slots).to(device)
        tasks = [self.tasks[slot] for slot in slots]
        state = torch.cat([layer.index_select(1, rows).flatten(1) for layer in self.state], dim=1)
        data = self.data.index_select(1, rows)
        stack = Stack(self.layout, tasks, data, state, self.trainer.dtype)
        least, best_epoch, limit = self.least[rows], self.best_epoch[rows], self.limit[rows]
        ends = {task.epochs for task in tasks}
        steps = torch.full((), float(epochs[0]), device=device)
        for epoch, mask in zip(epochs, stack.masks(self._draws(members)), strict=False):
            stack.forward(mask)
            if self.layout.validated or epoch in ends:
                improved = self._deadline(best_epoch, limit) >= epoch
                if self.layout.validated:
                    error = stack.validation_error()
                    improved &= error < least
                    least = torch.where(improved, error, least)
                best_epoch.masked_fill_(improved, epoch)
                stack.remember(improved)
            stack.step(mask, steps, self.trainer.learning_rate)
        rows = rows[:count]
        self.least[rows], self.best_epoch[rows] = least[:count], best_epoch[:count]
        for kept, layer in zip(self.state, stack.layers(state), strict=True):
            kept.index_copy_(1, rows, layer[:, :count])

    def _draws(self, members: Ints) -> torch.Tensor:
        """A round's dropout draws, from each task's own stream so that any device has the same."""
        shape = (_ROUND, self.layout.factors, self.layout.training)
        count = shape[0] * shape[1] * shape[2]
        draws = np.zeros((self.size, *shape), np.int16)
        for slot, member in enumerate(members):
            if self.tasks[member].setting.dropout:
                bits = self.streams[member].random_raw(-(-count // 4))
                draws[slot] = bits.view(np.int16)[:count].reshape(shape)
        return torch.from_numpy(draws).to(self.trainer.device).transpose(0, 1)
