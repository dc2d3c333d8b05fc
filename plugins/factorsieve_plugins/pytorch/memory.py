"""Falls back to smaller batches when a GPU runs out of memory."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import torch

from factorsieve import InputError, record_repair

_Answer = TypeVar("_Answer")
_divisor: ContextVar[int] = ContextVar("divisor", default=1)


def affordable(size: int) -> int:
    """A batch's preferred size, or less while `within_memory` is trying again."""
    return max(1, size // _divisor.get())


def within_memory(work: Callable[[], _Answer]) -> _Answer:
    """Do the work; while memory is short, again with `affordable` sizes a quarter as big."""
    for divisor in (1, 4, 16, 64, 256):
        token = _divisor.set(divisor)
        try:
            answer = work()
            record_repair("the GPU was short of memory, so batches were smaller", divisor > 1)
            return answer
        except torch.OutOfMemoryError:
            pass
        finally:
            _divisor.reset(token)
        torch.cuda.empty_cache()
    raise InputError("the GPU has too little free memory. Free some, or set device = 'cpu'.")
