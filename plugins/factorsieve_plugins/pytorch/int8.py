"""Matrix products in 8-bit integers, for x86 processors that lack bfloat16."""

from typing import NamedTuple

import torch
from torch import Tensor

from factorsieve_plugins.pytorch.devices import has_onednn

# Without VNNI a pair of products is summed in 16 bits, which weights up to 127 would overflow.
_LARGEST_WEIGHT = 63


def has_int8(device: torch.device) -> bool:
    """Whether this build of PyTorch has the products for that device."""
    return device.type == "cpu" and has_onednn() and hasattr(torch.ops.onednn, "qlinear_pointwise")


class Rounded(NamedTuple):
    """Inputs as bytes. Each row has a scale of its own, so that no row's answer sees another."""

    values: Tensor
    scales: Tensor
    zero: int

    @staticmethod
    def of(inputs: Tensor, signed: bool) -> "Rounded":
        zero = 128 * signed
        scales = (inputs.abs() if signed else inputs).amax(-1, keepdim=True).clamp_(min=1e-20)
        scales /= 255 - zero
        values = torch.addcmul(torch.tensor(zero + 0.5), inputs, 1 / scales)
        return Rounded(values.to(torch.uint8), scales, zero)


class Int8Linear:
    """inputs·weightᵀ, with a scale for each of the weight's rows."""

    def __init__(self, weight: Tensor) -> None:
        self.scales = weight.abs().amax(1).clamp_(min=1e-20) / _LARGEST_WEIGHT
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = (weight / self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)

    def __call__(self, inputs: Rounded) -> Tensor:
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(inputs.values.flatten(0, -2), 1.0, inputs.zero),
            *(self.packed, self.scales, self.zeros),
            *(None, 1.0, 0, torch.float32, "none", [], ""),
        )
        return product.view(*inputs.values.shape[:-1], -1).mul_(inputs.scales)
