"""How much longer two runs take at once than one alone. Run it on an idle machine.

python benchmarks/busy_machine.py

Each run fits conditional autoencoders to a simulated market, with no setting of threads. The last
row is the baseline: OpenMP's threads spin, as they do by default in GNU's library.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from loky import cpu_count

from factorsieve import simulate_market

STUDY = """
data = { path = "m.parquet", kind = "forward_returns", asset = "asset", value = "next_return" }
backtest = { start = "2009-01" }
[strategies.a]
generator = { use = "cae", experts = 16 }
selector = "all"
allocator = "tangency"
"""
PYTHON = "from factorsieve_adapters import read_experiment; read_experiment('study.toml').run()"
RUN = "run study.toml --cache none --no-progress --out"
WAYS = {
    "the command line": (["-m", "factorsieve_adapters", *RUN.split()], {}),
    "Python": (["-c", PYTHON], {}),
    "Python, after import torch": (["-c", f"import torch; {PYTHON}"], {}),
    "threads left to spin": (["-c", PYTHON], {"GOMP_SPINCOUNT": "300000"}),
}
PATIENCE = 30
PLAIN = {
    k: v
    for k, v in os.environ.items()
    if not k.endswith(("_NUM_THREADS", "_WAIT_POLICY", "_SPINCOUNT", "_BLOCKTIME"))
}


def seconds(count, words, variables, folder):
    """Until all have finished, or infinity if that takes longer than `PATIENCE`."""
    options = {"cwd": folder, "env": PLAIN | variables, "stdout": subprocess.DEVNULL}
    start = time.perf_counter()
    runs = [subprocess.Popen([sys.executable, *words, f"out{i}"], **options) for i in range(count)]
    try:
        codes = [run.wait(start + PATIENCE - time.perf_counter()) for run in runs]
    except subprocess.TimeoutExpired:
        for run in runs:
            run.kill()
            run.wait()
        return float("inf")
    assert not any(codes)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as folder:
    simulate_market(1000, 120, 20).to_parquet(Path(folder, "m.parquet"))
    Path(folder, "study.toml").write_text(STUDY)
    print(f"{cpu_count()} cores{'':21}   one    two  ratio")
    for way, (words, variables) in WAYS.items():
        one, two = (seconds(count, words, variables, folder) for count in (1, 2))
        note = f"  (stopped after {PATIENCE} s)" if two > PATIENCE else ""
        print(f"{way:28}{one:6.1f} {two:6.1f} {two / one:6.2f}{note}", flush=True)
