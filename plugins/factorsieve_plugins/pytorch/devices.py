"""Where, and in what precision, PyTorch runs. Importing this does not import PyTorch."""

import platform
from functools import cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from factorsieve import InputError, Settings

if TYPE_CHECKING:
    import torch


class OnDevice(Settings):
    """The parameters of a component that runs on PyTorch."""

    operational: ClassVar[frozenset[str]] = frozenset({"device", "precision"})

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """`cpu`, `cuda`, `cuda:1` and so on; `auto` takes CUDA where there is one."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` takes bfloat16 where the hardware has it; elsewhere it would be far slower."""

    def check_device(self) -> None:
        """Refuse a GPU that is not there. A run that is all cached then never loads PyTorch."""
        if self.device.startswith("cuda"):
            self.placement()

    def placement(self) -> tuple["torch.device", "torch.dtype"]:
        """The device and the type of the matrix products."""
        import torch

        automatic = "cuda" if torch.cuda.is_available() else "cpu"
        device = torch.device(automatic if self.device == "auto" else self.device)
        if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
            raise InputError(
                f"device = {self.device!r}, but PyTorch {torch.__version__} sees "
                f"{torch.cuda.device_count()} CUDA devices. Set device = 'auto' or 'cpu'."
            )
        halved = has_bfloat16(device) if self.precision == "auto" else self.precision == "bfloat16"
        return device, torch.bfloat16 if halved else torch.float32


def has_bfloat16(device: "torch.device") -> bool:
    """Whether the hardware multiplies bfloat16 natively."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return _has_onednn() and bool(torch.cpu._is_avx512_bf16_supported())


def linear(inputs: "torch.Tensor", weight: "torch.Tensor") -> "torch.Tensor":
    """inputs·weightᵀ, without gradients.

    PyTorch sends float32 products on x86 to MKL, which on AMD processors runs at half the
    speed of the oneDNN that it also ships.
    """
    import torch

    if inputs.is_cpu and inputs.dtype == torch.float32 and _has_onednn():
        product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, weight.contiguous(), None, "none", [], ""
        )
        return product
    return inputs @ weight.T


def sign_bits(values: "torch.Tensor") -> "torch.Tensor":
    """A view with the same signs. Read as integers, bfloat16 need not be widened to be compared."""
    import torch

    return values.view(torch.int16) if values.dtype == torch.bfloat16 else values


def relu(values: "torch.Tensor") -> "torch.Tensor":
    """In place."""
    sign_bits(values).clamp_min_(0)
    return values


@cache
def _has_onednn() -> bool:
    import torch

    return platform.machine().lower() in ("x86_64", "amd64") and bool(torch._C._has_mkldnn)
