"""Executors for `backtest` and `tune`: local processes, or a Dask cluster."""

import mmap
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from factorsieve import InputError, Panel, usable_cores, usable_memory
from factorsieve_adapters.scratch import scratch_folder
from factorsieve_adapters.wrapping import require


class _Workers(Executor):
    """Hands tasks to another executor, and each panel to each worker once."""

    def __init__(self, executor: Executor, count: int) -> None:
        self._executor = executor
        self.count = count
        self._shared: dict[str, Callable[[], Panel]] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        return self._executor.submit(function, *arguments, **named)

    def share(self, panel: Panel) -> Callable[[], Panel]:
        """A small function that gives a worker its own, lasting copy of the panel."""
        if (key := panel.fingerprint()) not in self._shared:
            self._shared[key] = self._send(panel)
        return self._shared[key]

    def _send(self, panel: Panel) -> Callable[[], Panel]:
        raise NotImplementedError


class LocalWorkers(_Workers):
    """Fresh processes that divide this machine's cores. Use it in a `with` block."""

    def __init__(self, count: int) -> None:
        import loky

        if not 1 <= count <= (most := max(16, 4 * loky.cpu_count())):
            raise InputError(f"The number of workers must be from 1 to {most} here, not {count}.")
        threads = str(max(1, usable_cores() // count))
        limits = {f"{library}_NUM_THREADS": threads for library in ("OMP", "MKL", "OPENBLAS")}
        # A worker rightly grows by what it derives from the panel, which a restart would lose.
        limits["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(usable_memory() // count)
        self._pool = loky.ProcessPoolExecutor(
            count, env=limits, initializer=_leave_with, initargs=(os.getpid(),)
        )
        self._folder = scratch_folder()
        super().__init__(self._pool, count)
        self._pool.submit(int)  # starts them all, so that they load while the caller prepares

    def _send(self, panel: Panel) -> Callable[[], Panel]:
        """Through files that every worker maps, so that its arrays are in memory only once."""
        stem, buffers = Path(self._folder.name) / uuid.uuid4().hex, []  # type: ignore[var-annotated]
        stem.write_bytes(pickle.dumps(panel, protocol=5, buffer_callback=buffers.append))
        for i, buffer in enumerate(buffers):
            stem.with_suffix(f".{i}").write_bytes(buffer.raw())
        return partial(_mapped_panel, stem, len(buffers))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(kill_workers=True)
        self._folder.cleanup()


@lru_cache(maxsize=2)
def _mapped_panel(stem: Path, count: int) -> Panel:
    def mapped(path: Path) -> Any:
        with path.open("rb") as file:
            return (
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
            )

    buffers = [mapped(stem.with_suffix(f".{i}")) for i in range(count)]
    panel: Panel = pickle.loads(stem.read_bytes(), buffers=buffers)
    return panel


def _leave_with(parent: int) -> None:
    """A worker whose run was killed would otherwise wait for tasks for ever."""
    import psutil

    def watch() -> None:
        # On Windows `os.getppid` goes on giving the number of a parent that has died.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class DaskWorkers(_Workers):
    """The workers of a running Dask scheduler. Use it in a `with` block."""

    is_remote = True
    """Work is cached under the workers' libraries and hardware."""

    def __init__(self, address: str, timeout: float = 5) -> None:
        distributed = require("distributed", "dask")
        try:
            self._client: Any = distributed.Client(address, timeout=timeout, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The Dask scheduler at {address} cannot be reached ({error}). Check the address, "
                "such as tcp://127.0.0.1:8786, or start one with `dask scheduler`."
            ) from None
        try:
            self._client.wait_for_workers(1, timeout=6 * timeout)
        except TimeoutError:
            self._client.close()
            raise InputError(
                f"{address} has no workers. Start some: dask worker {address}"
            ) from None
        self._plugins: list[str] = []
        threads = sum(self._client.nthreads().values())
        super().__init__(self._client.get_executor(pure=False), threads)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        """A task that kills its workers raises `BrokenExecutor`, as with local processes."""
        return self._watched(super().submit(function, *arguments, **named))

    def submit_to_gpu(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        """As `submit`, but only to the workers that have a GPU, if any has one."""
        return self._watched(self._gpu_executor.submit(function, *arguments))

    @cached_property
    def _gpu_executor(self) -> Any:
        """Workers that were started with a GPU resource or, failing that, in which CUDA works."""
        from factorsieve_adapters.workers.on_dask import gpu_resource, has_cuda

        if any(self._client.run(gpu_resource).values()):
            return self._client.get_executor(pure=False, resources={"GPU": 1})
        found = [address for address, has in self._client.run(has_cuda).items() if has]
        return self._client.get_executor(pure=False, workers=found) if found else self._executor

    @staticmethod
    def _watched(inner: Future[Any]) -> Future[Any]:
        from distributed import KilledWorker

        outer = Future[Any]()

        def pass_on(done: Future[Any]) -> None:
            if not outer.set_running_or_notify_cancel():
                return
            error = CancelledError() if done.cancelled() else done.exception()
            if isinstance(error, KilledWorker):
                error = BrokenExecutor("Dask's workers died on a task, perhaps for lack of memory.")
            if error:
                outer.set_exception(error)
            else:
                outer.set_result(done.result())

        outer.add_done_callback(lambda _: inner.cancel())
        inner.add_done_callback(pass_on)
        return outer

    def _send(self, panel: Panel) -> Callable[[], Panel]:
        """As a worker plugin, which unlike scattered data also reaches workers that join later."""
        from factorsieve_adapters.workers.on_dask import PanelHolder, held_panel

        self._plugins.append(name := f"factorsieve-panel-{uuid.uuid4().hex}")
        self._client.register_plugin(PanelHolder(panel), name=name)
        return partial(held_panel, name)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._executor.shutdown(wait=False)
        if self._client.status == "running":
            for name in self._plugins:
                self._client.unregister_worker_plugin(name)
        self._client.close()
