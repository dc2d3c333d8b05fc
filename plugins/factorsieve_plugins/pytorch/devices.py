"""Where, and in what precision, PyTorch runs. Importing this does not import PyTorch."""

import platform
import shutil
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from factorsieve import Component, InputError, record_repair, usable_cores

if TYPE_CHECKING:
    import torch

_CPU_INFO = Path("/proc/cpuinfo")


class OnDevice(Component):
    """The parameters of a component that runs on PyTorch."""

    operational: ClassVar[frozenset[str]] = frozenset({"device", "precision"})

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d{1,2})?)$")] = "auto"
    """`cpu`, `cuda`, `cuda:1` and so on; `auto` takes CUDA where it works."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` takes bfloat16 where the hardware has it; elsewhere it would be far slower."""

    def check_device(self) -> None:
        """Refuse a GPU that was asked for and does not work. Record one that `auto` passes by."""
        self._device()
        has_gpu = self.device == "auto" and _may_have_cuda() and _has_cuda()
        if has_gpu and (fault := _cuda_fault("cuda")):
            record_repair(f"the work ran on the CPU, since on the GPU {fault}")

    def external_state(self) -> object:
        """Also what `auto` comes to here, since the hardware and precision change the digits."""
        device = self._device()
        if device == "cpu":
            return super().external_state(), device, self._is_halved(device)
        import torch

        return super().external_state(), torch.cuda.get_device_name(device), self._is_halved(device)

    def placement(self) -> tuple["torch.device", "torch.dtype"]:
        """The device and the type of the matrix products."""
        import torch

        # PyTorch counts the host's cores, and not a container's.
        if torch.get_num_threads() > usable_cores():
            torch.set_num_threads(usable_cores())
        device = self._device()
        return torch.device(device), torch.bfloat16 if self._is_halved(device) else torch.float32

    def _device(self) -> str:
        """Without loading PyTorch where there is no GPU, so that a cached run starts quickly."""
        if self.device == "auto":
            return "cuda" if _may_have_cuda() and _has_cuda() and not _cuda_fault("cuda") else "cpu"
        if self.device != "cpu" and (fault := _cuda_fault(self.device)):
            raise InputError(
                f"device = {self.device!r}, but {fault}. Set device = 'auto' or 'cpu'."
            )
        return self.device

    def _is_halved(self, device: str) -> bool:
        return has_bfloat16(device) if self.precision == "auto" else self.precision == "bfloat16"


def _may_have_cuda() -> bool:
    drivers = Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists()
    return "torch" in sys.modules or drivers or bool(shutil.which("nvidia-smi"))


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


@cache
def _cuda_fault(device: str) -> str | None:
    """Why it cannot be used, if so. A build of PyTorch lists GPUs that it has no kernels for."""
    import torch

    count = torch.cuda.device_count() if _has_cuda() else 0
    if (torch.device(device).index or 0) >= count:
        return f"PyTorch {torch.__version__} sees {count} CUDA devices"
    try:
        square = torch.ones(2, 2, device=device)
        (square @ square).sum().item()
    except Exception as error:
        return "a trial operation failed with " + str(error).strip().partition("\n")[0].rstrip(".")
    return None


def has_bfloat16(device: "torch.device | str") -> bool:
    """Whether the hardware multiplies bfloat16 natively."""
    if str(device) == "cpu" and "torch" not in sys.modules and _CPU_INFO.exists():
        return "avx512_bf16" in _processor_flags()
    import torch

    if str(device) != "cpu":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return has_onednn() and bool(torch.cpu._is_avx512_bf16_supported())


@cache
def _processor_flags() -> list[str]:
    return _CPU_INFO.read_text().partition("\n\n")[0].split()


def linear(inputs: "torch.Tensor", weight: "torch.Tensor") -> "torch.Tensor":
    """inputs·weightᵀ, without gradients.

    PyTorch sends float32 products on x86 to MKL, which on AMD processors runs at half the
    speed of the oneDNN that it also ships.
    """
    import torch

    if inputs.is_cpu and inputs.dtype == torch.float32 and has_onednn():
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
def has_onednn() -> bool:
    """Whether PyTorch has oneDNN's kernels for x86."""
    import torch

    return platform.machine().lower() in ("x86_64", "amd64") and bool(torch._C._has_mkldnn)
