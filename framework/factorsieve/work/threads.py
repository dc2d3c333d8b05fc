"""Keeps native libraries' threads from spinning, which makes a run crawl on a busy machine."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# OpenMP reads this once, when PyTorch or LightGBM loads it. A user's own choice stands.
_IS_OUR_CHOICE = not {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME"} & os.environ.keys()
_MAY_BE_LOADED = bool({"torch", "lightgbm", "sklearn", "numba", "xgboost"} & sys.modules.keys())
if _IS_OUR_CHOICE:
    os.environ["OMP_WAIT_POLICY"] = "passive"
    # Waking a thread for each of many small operations slows a lone run by half. A spin of some
    # microseconds spares most of that, while one of 3,000 turns is already ruinous beside others.
    os.environ["GOMP_SPINCOUNT"] = "600"
    if sys.platform == "linux":  # elsewhere, LLVM's library may be too old to know the unit
        os.environ["KMP_BLOCKTIME"] = "20us"


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """LAPACK's last digits depend on its thread count, and results must not depend on the workers.

    The loop's matrices are too small to gain from threads, and idle ones would spin against
    PyTorch's.
    """
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    pools = ThreadpoolController()
    if _IS_OUR_CHOICE and _MAY_BE_LOADED:
        for pool in pools.select(user_api="openmp").lib_controllers:
            _stop_spinning(pool.dynlib)
    return pools


def _stop_spinning(openmp: Any) -> None:
    """For a library that was loaded before we could set its policy."""
    if hasattr(openmp, "kmp_set_blocktime"):  # LLVM's, Intel's
        openmp.kmp_set_blocktime(0)
    elif hasattr(openmp, "GOMP_parallel"):
        # GNU's has no such call, but it all but stops spinning while it has more threads than
        # there are cores. So a thread of ours starts a team of that size, and sleeps beside it.
        started = threading.Event()

        def hold_a_team() -> None:
            nothing = ctypes.cast(openmp.omp_get_thread_num, ctypes.c_void_p)
            openmp.GOMP_parallel(nothing, None, openmp.omp_get_num_procs() + 1, 0)
            started.set()
            threading.Event().wait()

        threading.Thread(target=hold_a_team, name="idle OpenMP team", daemon=True).start()
        started.wait(5)
