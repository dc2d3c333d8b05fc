"""One autoencoder in plain arrays: its shape, its training task and its trained layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from factorsieve import Floats


class Setting(NamedTuple):
    """A point of an autoencoder's grid."""

    hidden_layers: int
    weight_decay: float
    dropout: float = 0.0
    code_l1: float = 0.0
    code_l2: float = 0.0


def layer_widths(assets: int, factors: int, hidden_layers: int, symmetric: bool) -> list[int]:
    """Units from input to output. Hidden layer l of L has N·(K/N)^(l/(L+1)), the pyramid rule."""
    powers = np.arange(hidden_layers + 2) / (hidden_layers + 1)
    encoder = [round(assets * (factors / assets) ** power) for power in powers.tolist()]
    return encoder + (encoder[-2::-1] if symmetric else [assets])


@dataclass(frozen=True)
class Task:
    """An autoencoder to be trained."""

    data: Floats
    """Periods × assets, with NaN in the gaps."""
    training: int
    """The first periods, which train. Any others decide when to stop."""
    factors: int
    symmetric: bool
    setting: Setting
    epochs: int
    seed: int

    @property
    def widths(self) -> list[int]:
        assets = self.data.shape[1]
        return layer_widths(assets, self.factors, self.setting.hidden_layers, self.symmetric)

    def initial_layers(self) -> list[Floats]:
        """Outputs × (inputs, bias), uniform on ±1/√inputs as PyTorch starts a linear layer."""
        rng = np.random.default_rng([self.seed, 0])
        return [
            (rng.uniform(-1, 1, (out, into + 1)) / np.sqrt(into)).astype(np.float32)
            for into, out in pairwise(self.widths)
        ]

    def dropout_stream(self) -> np.random.PCG64:
        return np.random.PCG64([self.seed, 1])


class Trained(NamedTuple):
    """The layers at their least validation error, and the number of epochs that led to them."""

    layers: list[Floats]
    epochs: int


def apply_layers(layers: Sequence[Floats], inputs: Floats) -> Floats:
    """An encoder or a decoder on periods × inputs: tanh after every layer but the last."""
    for depth, layer in enumerate(layers):
        inputs = (np.tanh(inputs) if depth else inputs) @ layer[:, :-1].T + layer[:, -1]
    return inputs
