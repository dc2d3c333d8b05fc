import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from factorsieve import Cache, Ensemble, Strategy, backtest
from factorsieve.work.tasks import Done
from factorsieve_plugins import CAE, PCA
from markets import assert_same, stock_panel, stock_table

CAE_SETTINGS = {"factors": 4, "experts": 2, "max_epochs": 2}


class Counting(Cache):
    """Whatever is put had to be computed. Whole runs are not kept, as they would hide the rest."""

    fits = forecasts = 0

    def put(self, key, done):
        if not isinstance(done, Done):
            return
        is_fit = isinstance(done.value, list)
        self.fits, self.forecasts = self.fits + is_fit, self.forecasts + (not is_fit)
        super().put(key, done)


def run(folder, table=None, cae=None, parts=None, **options):
    generator = CAE(**CAE_SETTINGS | (cae or {}))
    strategies = {
        "boot": Strategy(generator=generator, **parts or {}),
        "boost": Strategy(generator=generator, forecaster={"use": "quantile_boost", "trees": 3}),
        "mix": Ensemble(members=["boot", "boost"]),
    }
    cache = folder and Counting(folder)
    options = {"start": "2003-01", "refit_every": 5} | options
    result = backtest(stock_panel(table), strategies, cache=cache, **options)
    return result, cache and (cache.fits, cache.forecasts)


@pytest.fixture
def warm(tmp_path):
    assert run(tmp_path)[1] == (3, 26)
    return tmp_path


@pytest.mark.parametrize(
    ("change", "work"),
    [
        ({}, (0, 0)),
        ({"cost_bps": 25, "parts": {"selector": "all", "ranker": "random"}}, (0, 0)),
        ({"end": "2003-08"}, (0, 0)),
        ({"parts": {"forecaster": {"use": "bootstrap", "resamples": 50}}}, (0, 13)),
        ({"seed": 1}, (3, 26)),
        ({"window": 30}, (3, 26)),
        ({"universe": {"largest": 40, "by": "c1"}}, (3, 26)),
        ({"cae": {"l1": 0}}, (3, 26)),
        ({"start": "2003-06"}, (2, 16)),  # the same dates, but without the first warm start
    ],
)
def test_only_what_a_change_touches_is_computed(warm, change, work):
    result, computed = run(warm, **change)
    assert computed == work
    assert_same(result, run(None, **change)[0])


def test_a_revised_value_is_noticed_from_its_date_on(warm):
    table = stock_table()
    table.loc[table.index[table["date"] == "2003-06-30"][0], "next_return"] += 0.5
    result, computed = run(warm, table)
    assert computed == (1, 12)
    assert_same(result, run(None, table)[0])


def test_one_more_month_costs_one_more_forecast(tmp_path):
    def known_on(date):
        table = stock_table().query("date <= @date")
        if date == "2003-09-30":  # a newcomer whose name shifts every other asset's position
            table = table.assign(asset=table["asset"].mask(table.index == table.index[-1], "AAA"))
        return table.assign(
            next_return=np.where(table["date"] == date, np.nan, table["next_return"])
        )

    before, _ = run(tmp_path, known_on("2003-08-31"))
    after, computed = run(tmp_path, known_on("2003-09-30"))
    assert computed == (0, 2)
    earlier = before.weights("mix")
    assert after.weights("mix").loc[earlier.index, earlier.columns].equals(earlier)


def test_damaged_entries_are_computed_again(warm):
    expected, (first, second, third, *_) = run(warm)[0], sorted(warm.iterdir())
    first.write_bytes(first.read_bytes()[:-9])
    second.write_bytes(third.read_bytes())
    result, computed = run(warm)
    assert sum(computed) == 2
    assert_same(result, expected)


def test_an_executor_fills_and_reads_the_same_cache(tmp_path):
    expected = run(None)[0]
    with ThreadPoolExecutor(2) as pool:
        for work in [(3, 26), (0, 0)]:
            result, computed = run(tmp_path, executor=pool)
            assert computed == work
            assert_same(result, expected)
    assert run(tmp_path)[1] == (0, 0)


def test_a_cache_that_cannot_be_written_does_not_stop_a_run(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="not cached"):
        result, _ = run(tmp_path / "file" / "cache")
    assert_same(result, run(None)[0])


def test_the_cap_drops_the_longest_unused_and_spares_other_files(tmp_path):
    cache = Cache(tmp_path, max_gb=3500 / 1e9)
    (tmp_path / "notes.txt").write_text("x" * 9000)
    for age, key in enumerate("abc"):
        cache.put(key, bytes(1000))
        os.utime(next(tmp_path.glob(f"{key}.*")), (age, age))
    cache.get("a")
    cache.put("d", bytes(1000))
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c", "d"]
    cache.trim(0)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_class_without_a_source_file_is_never_cached(tmp_path):
    class Local(PCA):
        pass

    strategy = Strategy(generator=Local(), selector="all", allocator="min_variance")
    backtest(stock_panel(), {"s": strategy}, start="2003-12", cache=tmp_path)
    assert Cache(tmp_path).usage() == (0, 0)


PLUGIN = """
from factorsieve import Forecast, Forecaster

class Mine(Forecaster):
    def forecast(self, history, rng):
        from formula import center
        print("computing")
        return Forecast(center(history), history.quantile([0.1, 0.9]))
"""
SCRIPT = """
from factorsieve import Strategy, backtest
from markets import stock_panel
mine = {"s": Strategy(generator="managed", forecaster="mine:Mine", allocator="tangency")}
print(backtest(stock_panel(), mine, start="2004", cost_bps=0, cache="cache").returns["s"].item())
"""


def test_an_author_who_edits_a_plugin_or_what_it_imports_gets_new_numbers(tmp_path):
    def output():
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "formula.py").write_text("def center(history): return history.mean()")
    computing, number = output()
    assert (computing, output()) == ("computing", [number])
    (tmp_path / "formula.py").write_text("def center(history): return -history.mean()")
    assert float(output()[-1]) == -float(number)
    (tmp_path / "mine.py").write_text(PLUGIN.replace("(center(", "(-center("))
    assert output() == ["computing", number]
