"""A GPU that is not there: its tensors live on the CPU, but keep to the rules of a real one."""

from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from factorsieve_plugins.pytorch import devices

GPU = torch.device("cuda", 0)
ANSWERS = {
    torch.Tensor.device.__get__: GPU,
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
}
INDEXING = (torch.Tensor.__getitem__, torch.Tensor.__setitem__)


def is_on_gpu(tensor):
    return vars(tensor).get("on_gpu", False)


def names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class PretendGPU(TorchFunctionMode):
    def __init__(self, fault=None):
        super().__init__()
        self.fault, self.operations = fault, 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if function is torch.device:
            return function(*args, **kwargs)
        given = tree_leaves((args, kwargs))
        tensors = [each for each in given if isinstance(each, torch.Tensor)]
        arrives = any(map(names_gpu, given))
        if not arrives and not any(map(is_on_gpu, tensors)):
            return function(*args, **kwargs)
        if self.fault:
            raise self.fault
        if function in ANSWERS:
            return ANSWERS[function]
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name == "cpu" or (name == "to" and "cpu" in [str(each) for each in given[1:2]]):
            return function(*args, **kwargs).clone()
        if function in INDEXING and is_on_gpu(args[0]):
            # As on a real one, indices may come from the CPU, and so may a plain slice's values.
            plain = not any(isinstance(each, torch.Tensor) for each in tree_leaves(args[1]))
            tensors = [] if plain else [x for x in args[2:] if isinstance(x, torch.Tensor)]
        elif name in ("to", "copy_") or arrives:
            tensors = []
        if any(each.dim() and not is_on_gpu(each) for each in tensors) or "mkldnn" in str(function):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")

        self.operations += 1
        args, kwargs = tree_map(lambda x: "cpu" if names_gpu(x) else x, (args, kwargs))
        answer = function(*args, **kwargs)
        if name == "to" and not is_on_gpu(args[0]):
            answer = answer.clone()
        for each in answer if isinstance(answer, tuple | list) else [answer]:
            if isinstance(each, torch.Tensor) and name != "copy_":
                each.on_gpu = True
        return answer


@contextmanager
def pretend_gpu(fault=None):
    """Inside, PyTorch sees one GPU, on which every operation raises `fault` if one is given."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(torch.cuda, "device_count", lambda: 1)
        patch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
        patch.setattr(torch.cuda, "get_device_name", lambda device: "pretend")
        devices._cuda_fault.cache_clear()
        try:
            with PretendGPU(fault) as gpu:
                yield gpu
        finally:
            devices._cuda_fault.cache_clear()
