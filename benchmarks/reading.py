"""Time and peak memory to read a long Parquet panel and rank every date's characteristics.

python benchmarks/reading.py [--rows 1500000] [--characteristics 153] [--folder DIR]

It measures the full size and a tenth of the dates, each in a fresh process. Memory is that
process's peak resident size, interpreter included. A fifth of the characteristics' values are
missing. Files are kept in `--folder` for the next run, if one is given. Needs Linux or macOS.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from factorsieve_adapters import read_panel

ASSETS = 3000


def write(path, months, characteristics):
    """Rows by asset and then by date, as vendors sort them, so the reader has to reorder them."""
    rng, rows = np.random.default_rng(0), months * ASSETS
    columns = {
        "date": np.tile(pd.date_range("1970-01", periods=months, freq="ME"), ASSETS),
        "id": np.repeat(np.arange(10_000, 10_000 + ASSETS), months),
        "ret_lead1m": rng.normal(0.01, 0.1, rows),
    }
    for i in range(characteristics):
        values = rng.standard_normal(rows, dtype=np.float32)
        columns[f"c{i}"] = pa.array(values, mask=rng.random(rows, dtype=np.float32) < 0.2)
    pq.write_table(pa.table(columns), path, use_dictionary=False)


def peak_memory():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024)


def measure(path):
    before = peak_memory()
    began = time.perf_counter()
    panel = read_panel(path, kind="forward_returns", asset="id", value="ret_lead1m")
    read = time.perf_counter()
    rows = sum(len(period.section.ranked) for period in panel.periods)
    ranked = time.perf_counter()
    return rows, read - began, ranked - read, peak_memory(), before


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_500_000)
    parser.add_argument("--characteristics", type=int, default=153)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    print("     rows  read s  rank s  total s  peak MB  float32 MB  ratio  without imports")
    with tempfile.TemporaryDirectory() as scratch:
        for months in (options.rows // ASSETS // 10, options.rows // ASSETS):
            path = Path(options.folder or scratch, f"{months}x{options.characteristics}.parquet")
            if not path.exists():
                apart(write, path, months, options.characteristics)
            rows, read, rank, peak, before = apart(measure, path)
            size = 4 * rows * options.characteristics
            print(
                f"{rows:9,} {read:7.1f} {rank:7.1f} {read + rank:8.1f} {peak / 1e6:8,.0f} "
                f"{size / 1e6:11,.0f} {peak / size:6.2f} {(peak - before) / size:16.2f}"
            )


if __name__ == "__main__":
    main()
