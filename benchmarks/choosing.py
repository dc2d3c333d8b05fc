"""How often `judge` is fooled by noise and finds what is real, and whether tuning follows a change.

python benchmarks/choosing.py [noise] [real] [walk] [--seeds 300]
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from factorsieve import Allocator, Strategy, backtest, judge
from factorsieve_adapters import audit_tuning, read_panel, tune

MONTHS, STRATEGIES = 120, 100


def judged(seeds, sharpe):
    """Each of 100 strategies has heavy-tailed noise for returns, but the first may have a mean."""
    dates = pd.date_range("2000-01-31", periods=MONTHS + 1, freq="ME")
    table = pd.DataFrame(
        np.random.default_rng(0).normal(0, 0.03, (MONTHS + 1, 2)), dates, ["A", "B"]
    )
    one = Strategy(allocator="equal_weight")
    base = backtest(read_panel(table, kind="returns"), {"s": one}, start=dates[1])
    names = [f"s{i}" for i in range(STRATEGIES)]
    for seed in range(seeds):
        values = np.random.default_rng(seed).standard_t(8, (MONTHS, STRATEGIES)) / (8 / 6) ** 0.5
        values[:, 0] += sharpe / 12**0.5
        returns = pd.DataFrame(0.03 * values, base.returns.index, names)
        yield judge(replace(base, returns=returns, turnover=0 * returns))


def noise(seeds):
    found = list(judged(seeds, 0))
    print(f"{STRATEGIES} strategies of noise, {MONTHS} months, {seeds} seeds")
    print(f"  a discovery is claimed: {np.mean([bool(j.discoveries) for j in found]):.1%}")
    print(
        f"  deflated Sharpe ratio ≥ 0.95: {np.mean([j.deflated_sharpe >= 0.95 for j in found]):.1%}"
    )
    overfitting = [j.overfitting for j in found]
    print(f"  probability of overfitting: {np.mean(overfitting):.2f} ± {np.std(overfitting):.2f}")


def real(seeds):
    for sharpe in (1.0, 1.5, 2.0):
        found = list(judged(seeds // 10, sharpe))
        print(
            f"one real Sharpe ratio of {sharpe}, {len(found)} seeds: "
            f"discovered {np.mean(['s0' in j.discoveries for j in found]):.0%}, "
            f"ranked first {np.mean([j.best == 's0' for j in found]):.0%}, "
            f"overfitting {np.mean([j.overfitting for j in found]):.2f}"
        )


class Tilt(Allocator):
    """Long and short a blend of two characteristics: all the first at 0°, the second at 90°."""

    needs = frozenset()
    angle: float = 45

    def allocate(self, panel, factors, forecast, chosen):
        signal = blend(panel.column("a"), panel.column("b"), self.angle).astype(float)
        return (signal - signal.mean()) / signal.abs().sum()


def blend(a, b, angle):
    return np.cos(np.radians(angle)) * a + np.sin(np.radians(angle)) * b


def changing_market():
    """The best angle is 0° up to the end of 2005, and then 90°."""
    rng, dates = np.random.default_rng(0), pd.date_range("2000-01-31", periods=144, freq="ME")
    table = pd.MultiIndex.from_product([dates, range(60)], names=["date", "id"]).to_frame(False)
    table[["a", "b"]] = np.tile(rng.normal(size=(60, 2)), (len(dates), 1))
    premium = 0.008 * blend(table["a"], table["b"], 90 * (table["date"].dt.year > 2005))
    table["next"] = premium + rng.normal(0, 0.06, len(table))
    return read_panel(table, kind="forward_returns", asset="id", value="next")


def search(function=tune, **options):
    space = {"s.allocator.angle": {"low": -45.0, "high": 135.0}}
    options |= {"start": "2000-03", "until": "2001-12", "every": 24, "trials": 12}
    return function(changing_market(), {"s": Strategy(allocator=Tilt())}, space, **options)


def walk(seeds):
    print(found := search())
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder, "study.journal")
        with subprocess.Popen([sys.executable, __file__, "--folder", folder]) as process:
            while not (journal.exists() and journal.read_text().count('"turn"') >= 30):
                time.sleep(0.2)
            process.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
        resumed = search(folder=folder)
    same = resumed.path.equals(found.path) and resumed.result.returns.equals(found.result.returns)
    print(f"Killed at trial 30 of {len(found.trials)} and resumed: identical is {same}")
    print(search(audit_tuning, cuts=2))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (noise, real, walk)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--folder", help="only tune, keeping the study here")
    options = parser.parse_args()
    if options.folder:
        search(folder=options.folder)
    for name in () if options.folder else options.parts:
        parts[name](options.seeds)
