"""Full-batch training of a stack of autoencoders, with hand-written gradients.

Activations are networks × units × periods. The last unit of each layer is the constant 1, so
that a bias is a weight like any other. Layers are padded with units whose weights are zero and
stay zero, so that windows with about as many assets share one shape.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from factorsieve import Floats
from factorsieve_plugins.generators.autoencoders.layers import Task, layer_widths
from factorsieve_plugins.pytorch.adam import adam_step


class Layout(NamedTuple):
    """The padded shape in which a task trains. It follows from that task alone."""

    units: tuple[int, ...]
    code: int
    """The position of the code in `units`."""
    factors: int
    training: int
    periods: int
    validated: bool

    @staticmethod
    def of(task: Task) -> "Layout":
        periods, assets = task.data.shape
        depth = task.setting.hidden_layers
        most = _round_up(assets + 1, 8 if assets < 256 else 64) - 1
        widths = layer_widths(most, task.factors, depth, task.symmetric)
        # Multiples of 4 start every matrix on a cache line, wherever it lies in the stack.
        units = tuple(_round_up(width + 1, 4) for width in widths)
        validated = task.training < periods
        return Layout(
            units, depth + 1, task.factors, task.training, _round_up(periods, 4), validated
        )

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(out, into) for into, out in pairwise(self.units)]

    def padded_layers(self, layers: list[Floats]) -> list[Floats]:
        padded = [np.zeros(shape, np.float32) for shape in self.shapes]
        for whole, layer in zip(padded, layers, strict=True):
            whole[: len(layer), _columns(layer.shape[1] - 1)] = layer
        return padded

    def padded_data(self, data: Floats) -> Floats:
        """The inputs, and 1 where they are known: 2 × units × periods."""
        padded = np.zeros((2, self.units[0], self.periods), np.float32)
        padded[:, : data.shape[1], : len(data)] = np.nan_to_num(data.T), ~np.isnan(data.T)
        padded[0, -1] = 1
        return padded


def trimmed_layers(padded: list[Floats], widths: list[int]) -> list[Floats]:
    """The layers without their padding."""
    shapes = pairwise(widths)
    return [whole[:out, _columns(into)] for whole, (into, out) in zip(padded, shapes, strict=True)]


def _columns(inputs: int) -> list[int]:
    return [*range(inputs), -1]


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _multiply(left: Tensor, right: Tensor, out: Tensor, times: int = 1) -> Tensor:
    """`times`·left·right into `out`, in the precision of `right`."""
    if right.dtype == out.dtype:
        return out.baddbmm_(left, right, beta=0, alpha=times)
    out.copy_(torch.bmm(left.to(right.dtype), right))
    return out if times == 1 else out.mul_(times)


class Stack:
    """Networks of one layout. Nothing here waits for the device.

    `state` is the weights, Adam's two moments and the best weights so far, each flat with one
    layer of all networks after another, since matrix products write fastest to such blocks.
    """

    def __init__(
        self, layout: Layout, tasks: list[Task], data: Tensor, state: Tensor, dtype: torch.dtype
    ) -> None:
        self.layout, self.state, self.count = layout, state, len(tasks)
        inputs, self.known = data
        self.complete = all(
            len(task.data) == layout.periods and not np.isnan(task.data).any() for task in tasks
        )
        self.gradient = torch.empty_like(state[0])
        self.weights, self.best, self.slopes = map(self.layers, (state[0], state[3], self.gradient))

        settings = inputs.new_tensor([task.setting[1:] for task in tasks])
        decay, self.dropout, l1, l2 = settings.T[..., None, None]
        scale = 2 / self.known[..., : layout.training].sum((1, 2), keepdim=True)
        self.scale, self.decay = (
            torch.cat([each.expand_as(layer).flatten() for layer in self.weights])
            for each in (scale, decay)
        )
        self.penalised = any(task.setting.code_l1 or task.setting.code_l2 for task in tasks)
        self.l1, self.l2 = l1 / (layout.training * scale), 2 * l2 / (layout.training * scale)

        def buffers(periods: int) -> list[Tensor]:
            return [inputs.new_zeros(self.count, units, periods) for units in layout.units[1:]]

        self.values = [inputs, *buffers(layout.periods)]
        self.trained = [values[..., : layout.training] for values in self.values]
        self.deltas = [*buffers(layout.training)[:-1], self.trained[-1]]
        # The first layer is most of the work, and the only one large enough to gain from `dtype`.
        self.operands = [inputs.to(dtype), *self.values[1:]]
        self.transposed = [self.trained[0].to(dtype).mT, *(each.mT for each in self.trained[1:])]
        self.raw_code = torch.empty_like(self.values[layout.code])
        # With no weights, the last unit gives 2σ(0) = 1 in a tanh layer and 0 in the code.
        self.shifts = [torch.full_like(values[0], -1) for values in self.values]
        for shift in self.shifts:
            shift[-1] = 0
        self.shifts[layout.code] += 1

    def layers(self, flat: Tensor) -> list[Tensor]:
        """Views of the last dimension of `flat`, each as networks × outputs × inputs."""
        shapes = [(self.count, *shape) for shape in self.layout.shapes]
        blocks = flat.split_with_sizes([n * out * into for n, out, into in shapes], -1)
        return [torch.unflatten(b, -1, shape) for b, shape in zip(blocks, shapes, strict=True)]

    def masks(self, draws: Tensor) -> Tensor:
        """Dropout multipliers for the code, from epochs × networks × K × training int16 draws."""
        layout = self.layout
        masks = self.raw_code.new_zeros(len(draws), *self.raw_code.shape)
        masks[:, :, : layout.factors] = 1
        kept = masks[:, :, : layout.factors, : layout.training]
        threshold = (self.dropout * 2**16).round() - 2**15
        kept.copy_(draws).ge_(threshold).div_(1 - self.dropout)
        return masks

    def forward(self, mask: Tensor) -> None:
        """Fill `values`, the last of them with the reconstruction's errors."""
        values = self.values
        for layer, weight in enumerate(self.weights[:-1], 1):
            if layer == self.layout.code:
                _multiply(weight, self.operands[layer - 1], self.raw_code)
                torch.addcmul(self.shifts[layer], self.raw_code, mask, out=values[layer])
            else:
                # tanh(a) = 2σ(2a) − 1, and PyTorch's sigmoid is several times faster on a CPU.
                _multiply(weight, self.operands[layer - 1], values[layer], times=2).sigmoid_()
                torch.add(self.shifts[layer], values[layer], alpha=2, out=values[layer])
        torch.baddbmm(values[0], self.weights[-1], values[-2], beta=-1, out=values[-1])
        if self.complete:
            values[-1][:, -1].zero_()
        else:
            values[-1].mul_(self.known)

    def validation_error(self) -> Tensor:
        """Each network's sum of squared errors over the periods that do not train."""
        return self.values[-1][..., self.layout.training :].square().flatten(1).sum(1)

    def remember(self, improved: Tensor) -> None:
        """Keep the present weights of these networks as their best."""
        share = improved.to(self.state.dtype)[:, None, None]
        for best, weight in zip(self.best, self.weights, strict=True):
            best.lerp_(weight, share)

    def step(self, mask: Tensor, steps: Tensor, learning_rate: float) -> None:
        """One step of Adam from the errors of the last forward pass, with coupled weight decay."""
        training = self.layout.training
        for layer in reversed(range(len(self.weights))):
            _multiply(self.deltas[layer], self.transposed[layer], self.slopes[layer])
            if not layer:
                break
            delta = self.deltas[layer - 1]
            torch.bmm(self.weights[layer].mT, self.deltas[layer], out=delta)
            if layer != self.layout.code:
                torch.ops.aten.tanh_backward.grad_input(
                    delta, self.trained[layer], grad_input=delta
                )
                continue
            delta.mul_(mask[..., :training])
            if self.penalised:
                code = self.raw_code[..., :training]
                delta.addcmul_(code.sign(), self.l1).addcmul_(code, self.l2)
        weights, first, second, _ = self.state.unbind()
        self.gradient.mul_(self.scale).addcmul_(weights, self.decay)
        adam_step(weights, self.gradient, (first, second), steps, learning_rate)
