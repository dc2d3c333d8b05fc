"""The loss and gradient of a stack of conditional autoencoders.

All experts see the same rows, so their first layers, most of the work, are one matrix product.
Rows come in tiles of one period each: βᵀf is then hᵀ(W_lastᵀf), with the bracket computed once
a tile, and every batch has the same shape whatever the number of assets. A network without an
encoder solves each tile's factors by ridge regression on its loadings. They are then optimal, so
the gradient can treat them as given.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from factorsieve import Floats, Period
from factorsieve_plugins.generators.cae.experts import SOLVING_RIDGE, Architecture
from factorsieve_plugins.pytorch.devices import linear, relu, sign_bits
from factorsieve_plugins.pytorch.memory import affordable

# Rows × experts whose activations fit a processor's cache; a GPU wants far more at a time.
_CHUNK = {"cpu": 26_000, "cuda": 4_000_000}
# Enough assets for a regression on the loadings, and few enough for a batch to mix periods.
_SOLVED_TILE = 512


class Tiles(NamedTuple):
    """Training rows as tiles × rows. Padding has `known` 0."""

    z: Tensor
    returns: Tensor
    known: Tensor
    managed: Tensor
    """The x of each tile's period, tiles × P."""

    @staticmethod
    def of(
        periods: Sequence[Period],
        managed: Floats,
        rng: np.random.Generator,
        device: torch.device,
        dtype: torch.dtype,
        most_rows: int | None = None,
    ) -> "Tiles":
        """Deal each period's assets at random into tiles, leaving out missing returns.

        `managed` has no columns where factors are solved, which takes larger tiles. With
        `most_rows`, each period gives an equal share of them, in whole tiles.
        """
        present = [rng.permutation(np.flatnonzero(~np.isnan(p.returns))) for p in periods]
        lengths = [len(rows) for rows in present]
        size = 64 if np.mean(lengths) >= 512 else 16
        if not managed.shape[1]:
            size = math.ceil(max(lengths) / math.ceil(max(lengths) / _SOLVED_TILE))
        if most_rows and most_rows < sum(lengths):
            share = size * math.ceil(most_rows / (len(periods) * size))
            present = [rows[:share] for rows in present]
        counts = np.array([-(-len(rows) // size) for rows in present])
        width = len(periods[0].section.columns)
        z = torch.zeros(counts.sum() * size, width, dtype=dtype, device=device)
        returns, known = np.zeros((2, len(z)), dtype=np.float32)
        for period, rows, start in zip(
            periods, present, size * (counts.cumsum() - counts), strict=True
        ):
            place = slice(start, start + len(rows))
            z[place] = torch.from_numpy(period.section.ranked.take(rows, axis=0)).to(device)
            returns[place], known[place] = period.returns[rows], 1
        return Tiles(
            z.view(-1, size, z.shape[1]),
            torch.from_numpy(returns).view(-1, size).to(device),
            torch.from_numpy(known).view(-1, size).to(device),
            torch.from_numpy(managed.repeat(counts, axis=0)).to(device, torch.float32),
        )

    def take(self, tiles: Tensor | slice) -> "Tiles":
        return Tiles(*(part[tiles] for part in self))


class Stack:
    """The experts' networks at their current parameters, on one batch."""

    def __init__(self, architecture: Architecture, parameters: Tensor, batch: Tiles) -> None:
        self.architecture, self.parameters, self.batch = architecture, parameters, batch
        encoder, first, *middle, self.last = architecture.blocks(parameters)
        dtype, self.experts = batch.z.dtype, len(parameters)
        self.first = first.to(dtype).flatten(0, 1)
        self.middle = [
            (layer[..., :-1].to(dtype).contiguous(), layer[..., -1:].to(dtype)) for layer in middle
        ]
        if architecture.solves:
            self.factors = parameters.new_zeros(*encoder.shape[:2], len(batch.z))
        else:
            self.factors = linear(encoder.flatten(0, 1), batch.managed).view(*encoder.shape[:2], -1)
        readout = (self.last.mT @ self.factors)[..., None]
        self.slopes, self.intercepts = readout[:, :-1].to(dtype), readout[:, -1]
        step = max(
            1, affordable(_CHUNK[parameters.device.type]) // (self.experts * batch.z.shape[1])
        )
        self.chunks = [slice(start, start + step) for start in range(0, len(batch.z), step)]

    def squared_error(self) -> Tensor:
        """Each expert's Σ(r − βᵀf)²."""
        sums = [self._forward(chunk)[1].square().sum((1, 2)) for chunk in self.chunks]
        return torch.stack(sums).sum(0, dtype=torch.float64)

    def gradient(self) -> Tensor:
        """Of each expert's mean squared error, experts × parameters."""
        gradient = torch.zeros_like(self.parameters)
        d_encoder, d_first, *d_middle, d_last = self.architecture.blocks(gradient)
        d_readout = gradient.new_empty(self.experts, self.last.shape[2], len(self.batch.z))
        for chunk in self.chunks:
            hidden, errors = self._forward(chunk)
            d_readout[:, -1, chunk] = errors.sum(2)
            errors = errors.to(self.first.dtype)[:, None]
            d_readout[:, :-1, chunk] = (
                torch.unflatten(hidden[-1], 2, errors.shape[2:]) * errors
            ).sum(3)
            delta = _gate((self.slopes[:, :, chunk] * errors).flatten(2), hidden[-1])
            for i in reversed(range(len(self.middle))):
                d_middle[i][..., :-1] += delta @ hidden[i].mT
                d_middle[i][..., -1] += delta.sum(2)
                delta = _gate(self.middle[i][0].mT @ delta, hidden[i])
            z = self.batch.z[chunk].flatten(0, 1)
            d_first += linear(delta.flatten(0, 1), z.T).view(d_first.shape)
        d_last += self.factors @ d_readout.mT
        if not self.architecture.solves:
            d_factors = (self.last @ d_readout).flatten(0, 1)
            d_encoder += linear(d_factors, self.batch.managed.T).view(d_encoder.shape)
        return gradient.mul_(2 / self.batch.known.sum())

    def _forward(self, chunk: slice) -> tuple[list[Tensor], Tensor]:
        """Activations as experts × units × rows, and errors as experts × tiles × rows."""
        z, returns, known, _ = self.batch.take(chunk)
        first = linear(self.first, z.flatten(0, 1))
        hidden = [relu(first.view(self.experts, -1, first.shape[1]))]
        for weight, bias in self.middle:
            hidden.append(relu(torch.baddbmm(bias, weight, hidden[-1])))
        units = torch.unflatten(hidden[-1], 2, known.shape)
        if self.architecture.solves:
            self._solve(chunk, units)
        fitted = (units * self.slopes[:, :, chunk]).sum(1)
        return hidden, (self.intercepts[:, chunk] - returns).add_(fitted).mul_(known)

    def _solve(self, chunk: slice, units: Tensor) -> None:
        """Set each tile's factors to (βᵀβ/n + ρI)⁻¹βᵀr/n."""
        _, returns, known, _ = self.batch.take(chunk)
        ones = known.expand(self.experts, 1, -1, -1)
        h = torch.cat([units * known, ones], 1).transpose(1, 2).to(self.last.dtype)
        last = self.last[:, None]
        gram = last @ (h @ h.mT) @ last.mT
        gram.diagonal(dim1=2, dim2=3).add_(SOLVING_RIDGE * known.sum(1, keepdim=True))
        targets = last @ (h @ returns[..., None].to(h.dtype))
        factors = torch.linalg.solve_ex(gram, targets).result[..., 0].mT
        readout = (self.last.mT @ factors)[..., None]
        self.factors[..., chunk] = factors
        self.slopes[:, :, chunk], self.intercepts[:, chunk] = readout[:, :-1], readout[:, -1]


def _gate(delta: Tensor, activations: Tensor) -> Tensor:
    """Zero the gradient wherever a unit was off, in place."""
    bits = sign_bits(delta)
    torch.ops.aten.threshold_backward(bits, sign_bits(activations), 0, grad_input=bits)
    return delta
