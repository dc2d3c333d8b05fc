import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from markets import month_ends, returns_table

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_minimum_variance_study(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    stocks = returns_table(assets=14, periods=124).melt(
        var_name="id", value_name="ret", ignore_index=False
    )
    stocks = stocks.assign(me=rng.lognormal(size=len(stocks)), prc=20, sector="banks")
    stocks.to_parquet(tmp_path / "stocks.parquet")
    names = ["Mkt-RF", "SMB", "HML", "RMW", "CMA"]
    french = pd.DataFrame(rng.normal(0, 0.03, (124, 5)), month_ends(124), names).assign(RF=0.002)
    french.to_parquet(tmp_path / "french.parquet")
    monkeypatch.chdir(tmp_path)
    options = "--start 2010-02 --assets 12 --epochs 5 --price prc --sector sector"
    monkeypatch.setattr(sys, "argv", ["", "stocks.parquet", "french.parquet", *options.split()])
    runpy.run_path(str(EXAMPLES / "minimum_variance_study.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.startswith(("FF5", "AE ", "CCK", "VW")) for line in lines) == 8
    assert sum(line.endswith("banks") for line in lines) == 50
