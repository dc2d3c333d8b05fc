"""Times `factorsieve decide` on the Chinese panel: a first call, and the next with one new month.

usage: python benchmarks/orders.py DATA_FOLDER
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

STUDY = """
[data]
path = "china.parquet"
kind = "forward_returns"
date = "date"
asset = "id"
value = "ret_lead1m"

[backtest]
start = "2010-02"
"""


def main(data: Path, folder: Path) -> None:
    table = pd.read_parquet(data / "china_stocks.parquet")
    (folder / "study.toml").write_text(STUDY)
    command = [sys.executable, "-m", "factorsieve_adapters", "decide", "study.toml"]
    command += ["--strategy", "ensemble", "--cash", "1e8", "--out", "out", "--cache", "cache"]
    # The networks are refitted in January, so none is due on these dates.
    for label, today in {"first": "2017-08-31", "next": "2017-09-30", "then": "2017-10-31"}.items():
        known = table[table["date"] <= today]
        known = known.assign(ret_lead1m=known["ret_lead1m"].where(known["date"] < today))
        known.to_parquet(folder / "china.parquet")
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        print(f"{label:6} {today} {time.perf_counter() - start:6.1f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute(), Path(scratch))
