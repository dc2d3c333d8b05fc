"""The parameters of many conditional autoencoders, and how they are averaged."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from factorsieve import Floats

if TYPE_CHECKING:
    import torch

_Stack = TypeVar("_Stack", Floats, "torch.Tensor")

# ρ where factors are solved from the loadings. It fixes the loadings' scale, which L1 would
# otherwise shrink to nothing at no cost.
SOLVING_RIDGE = 1e-3


@dataclass(frozen=True)
class Architecture:
    """One expert's layers. All its parameters lie in one row, so that a stack is one matrix.

    The blocks are the encoder W (K × P); the first layer, whose bias is the weight on Z's
    constant; and each later layer, ending with the loadings, with its bias as a last column.
    """

    inputs: int
    hidden: tuple[int, ...]
    factors: int
    solves: bool = False
    """Factors come from a regression on the loadings, and the encoder is empty."""

    @property
    def shapes(self) -> list[tuple[int, int]]:
        widths = [*self.hidden, self.factors]
        later = [(out, into + 1) for into, out in pairwise(widths)]
        encoder = self.factors, 0 if self.solves else self.inputs
        return [encoder, (self.hidden[0], self.inputs), *later]

    def bytes_needed(self, experts: int) -> int:
        """Roughly: Adam's copies of the parameters, and the matrices that pool the experts."""
        pooling = (experts * self.factors) ** 2 if self.solves else experts * self.factors**2
        return 40 * experts * sum(map(math.prod, self.shapes)) + 32 * pooling

    def blocks(self, stack: _Stack) -> list[_Stack]:
        """Views of experts × parameters, each as experts × outputs × inputs."""
        blocks, start = [], 0
        for shape in self.shapes:
            block = stack[:, start : (start := start + math.prod(shape))]
            blocks.append(block.reshape(len(stack), *shape))
        return blocks

    def initial(self, experts: int, rng: np.random.Generator) -> Floats:
        """Uniform on ±1/√inputs, as PyTorch starts a linear layer."""
        bounds = np.concatenate([np.full(out * into, into) for out, into in self.shapes]) ** -0.5
        return np.asarray(bounds * rng.uniform(-1, 1, (experts, len(bounds))), dtype=np.float32)


@dataclass(frozen=True)
class Experts:
    """Trained networks. Calling them gives the mean of β(Z)·W, since predictions average."""

    architecture: Architecture
    parameters: Floats
    epochs: tuple[float, ...]
    """How long each expert trained, its patience included."""

    def __call__(self, z: Floats) -> Floats:
        encoders = self.architecture.blocks(self.parameters)[0]
        total = np.zeros(z.shape)
        for loadings, encoder in zip(self.loadings(z), encoders, strict=True):
            total += loadings @ encoder
        return total / len(self.parameters)

    def loadings(self, z: Floats) -> Iterator[Floats]:
        """Each expert's β(Z), assets × K."""
        for _, first, *later in zip(*self.architecture.blocks(self.parameters), strict=True):
            h = z @ first.T
            for layer in later:
                h = np.maximum(h, 0) @ layer[:, :-1].T + layer[:, -1]
            yield h

    def aligned_encoder(self, managed_returns: Floats) -> Floats:
        """The mean W, after orthogonal Procrustes has turned the factor histories to agree.

        Each expert's factors are identified only up to rotation, and unaligned ones cancel.
        """
        encoders = self.architecture.blocks(self.parameters)[0].astype(np.float64)
        moments = managed_returns.T @ managed_returns
        # With fewer periods than factors the histories leave part of the rotation open.
        moments += 1e-6 * np.trace(moments) / len(moments) * np.eye(len(moments))
        mean: Floats = encoders[0]
        for _ in range(3):
            left, _, right = np.linalg.svd(mean @ moments @ encoders.mT)
            mean = (left @ right @ encoders).mean(axis=0)
        return mean
