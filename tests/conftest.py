import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from factorsieve.checks import conformance, probes

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FACTORSIEVE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def forked_kit(monkeypatch):
    """The conformance kit forks its new process from one that has only imported the libraries."""
    context = multiprocessing.get_context("forkserver")
    libraries = ["pytest", "numba", "scipy.stats", "sklearn.decomposition", "torch"]
    context.set_forkserver_preload(["factorsieve_adapters", *libraries])

    def in_a_new_process(component, scene):
        with ProcessPoolExecutor(1, context, threadpool_limits, (1,)) as process:
            return process.submit(probes.trial, component, scene, seed=1).result()

    monkeypatch.setattr(conformance, "_in_a_new_process", in_a_new_process)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
