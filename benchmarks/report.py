"""Time writing the report of a large grid and of twenty years of days, and opening each.

python benchmarks/report.py [--keep FOLDER] [--browser]

With --keep, the results are saved there and used again.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from factorsieve import Ensemble, Result, Strategy, backtest, simulate_market
from factorsieve_adapters import read_panel, write_report


def grid():
    """200 strategies on 100 stocks for ten years."""
    table = simulate_market(assets=100, periods=150, characteristics=8)
    table["sector"] = table["asset"].str[-1].radd("sector ")
    index = table.groupby("date")["next_return"].mean().shift(freq="ME")
    panel = read_panel(
        table, kind="forward_returns", asset="asset", value="next_return", benchmark=index
    )
    strategies = {
        f"s[kappa={kappa},max_positions={most}]": Strategy(
            generator="managed",
            selector={"use": "fixed", "kappa": kappa},
            allocator={"use": "tangency", "max_positions": most},
        )
        for kappa in range(1, 10)
        for most in range(10, 98, 4)
    }
    strategies["control"] = Strategy(generator="managed", selector="all", allocator="tangency")
    strategies["ensemble"] = Ensemble(members=list(strategies)[:3], combiner="equal_weight")
    return backtest(panel, strategies, start="2002-08")


def days():
    """Five strategies on 100 stocks for 5,200 days, decided monthly."""
    rng, dates = np.random.default_rng(0), pd.bdate_range("1998-01-01", periods=5730)
    common = rng.normal(3e-4, 0.006, (len(dates), 3)) @ rng.normal(0.6, 0.5, (3, 100))
    table = pd.DataFrame(common + rng.normal(0, 0.015, common.shape), dates).add_prefix("A")
    panel = read_panel(table, kind="returns", benchmark=table.mean(axis=1))
    strategies = {f"pca {k}": Strategy(generator={"use": "pca", "factors": k}) for k in (2, 4, 8)}
    strategies["ensemble"] = Ensemble(members=list(strategies))
    strategies["control"] = Strategy(allocator="equal_weight")
    return backtest(panel, strategies, start="2000-01", rebalance_every="monthly", window=500)


def opened(page):
    """Seconds until the first charts show, and until they show one strategy alone."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.absolute().as_uri())
        tab.wait_for_selector("#s1 .mark-line path", state="attached")
        shown = time.perf_counter()
        tab.select_option("#only", "ensemble")
        tab.wait_for_selector("#s1 .mark-line path[opacity='0.12']", state="attached")
        return shown - start, time.perf_counter() - shown


def main(folder, browser):
    for make in (grid, days):
        if not (saved := folder / make.__name__).exists():
            make().save(saved)
        result, page = Result.load(saved), folder / f"{make.__name__}.html"
        wall, processor = time.perf_counter(), time.process_time()
        write_report(result, page)
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        print(
            f"{result.returns.shape[1]} strategies, {len(result.returns):,} periods: {wall:.1f} s "
            f"({processor:.1f} s of processor time), {page.stat().st_size / 1e6:.1f} MB"
        )
        if browser:
            print("  first charts in {:.1f} s, one strategy in {:.1f} s".format(*opened(page)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--browser", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.keep or Path(scratch), options.browser)
