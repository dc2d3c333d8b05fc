"""The league of forecasters on real factors, and how their time grows with daily data.

python benchmarks/forecasters.py DATA_FOLDER [--factors jkp] [--add quantile_boost] [--add chronos]
python benchmarks/forecasters.py --growth
"""

import argparse
import tempfile
import time
from pathlib import Path

import defaults
import numpy as np
import pandas as pd

from factorsieve import score
from factorsieve_adapters import read_panel

SERIES = {"jkp": ("jkp_factor_returns", "1981-11"), "kozak": ("kozak_anomalies", "1983-11")}
STOCKS = ["china", "us"]


def data(folder, name):
    """The factors are the file's columns, or for stocks the default CAE's."""
    if name in STOCKS:
        return defaults.PANELS[name](folder)
    file, start = SERIES[name]
    return read_panel(folder / f"{file}.parquet", kind="returns"), {"start": start}


def growth(names, with_cache, factors=50):
    """Processor seconds for two and for twenty years of daily forecasts, after one of history."""
    rng = np.random.default_rng(0)
    returns = pd.DataFrame(rng.standard_t(5, (5292, factors)) / 200)
    returns.index = pd.bdate_range("2000-01-03", periods=len(returns))
    for name in names:
        score(returns[:300], name, start=returns.index[252])  # loads the libraries
        for cached in (False, True)[: 1 + with_cache]:
            seconds = []
            for days in (504, 5040):
                with tempfile.TemporaryDirectory() as folder:
                    began, cache = time.process_time(), folder if cached else None
                    score(returns[: 252 + days], name, start=returns.index[252], cache=cache)
                    seconds.append(time.process_time() - began)
            label, (short, long) = f"{name}{', cached' * cached}", seconds
            print(f"{label:24}{short:7.1f} s{long:7.1f} s{long / short:7.1f} times", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--factors", choices=[*SERIES, *STOCKS], action="append")
    parser.add_argument("--add", action="append", default=[], help="another forecaster")
    parser.add_argument("--growth", action="store_true")
    parser.add_argument(
        "--cache", help="a folder for fits; with --growth, also time an empty cache"
    )
    options = parser.parse_args()
    if options.growth:
        growth(options.add or ["pool"], bool(options.cache))
        return
    for name in options.factors or [*SERIES, *STOCKS]:
        panel, settings = data(options.folder, name)
        league = score(panel, ["pool", "momentum", *options.add], cache=options.cache, **settings)
        print(f"{name}\n{league}", flush=True)


if __name__ == "__main__":
    main()
