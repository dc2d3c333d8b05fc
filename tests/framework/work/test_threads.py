import os
import subprocess
import sys

import pytest

# The share of a core that PyTorch's second thread uses while the first rests between products.
IDLING = """
import time
{first}
from factorsieve.work.threads import one_blas_thread
import torch

torch.set_num_threads(2)
values = torch.ones(200_000)
with one_blas_thread():
    start = time.process_time() - time.thread_time()
    for _ in range(50):
        values.add_(1)
        time.sleep(0.004)
print((time.process_time() - time.thread_time() - start) / 0.2)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it is GNU's OpenMP that spins")
@pytest.mark.parametrize("first", ["", "import torch"])
def test_idle_threads_sleep_whichever_is_imported_first(first):
    settings = "OMP_", "GOMP_", "KMP_", "MKL_"
    plain = {k: v for k, v in os.environ.items() if not k.startswith(settings)}
    plain["OPENBLAS_NUM_THREADS"] = "1"
    command = [sys.executable, "-c", IDLING.format(first=first)]
    assert float(subprocess.check_output(command, env=plain)) < 0.1
