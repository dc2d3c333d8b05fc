"""Work is shared or cached only where every nested part of a component is the same."""

import importlib
import os
import sys
import threading
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from factorsieve import Cache, Forecast, Forecaster, InputError, Settings, Strategy, backtest
from factorsieve.contracts import Contents, anchored, components_in
from factorsieve.work import keys, source_code
from factorsieve.work.keys import Identity
from factorsieve_adapters import SklearnGenerator
from factorsieve_plugins import CAE, Bootstrap, Chronos, QuantileBoost
from markets import stock_panel


class Up(Settings):
    sign: int = 1


class Down(Up):
    pass


@dataclass
class Left:
    size: int = 1


@dataclass
class Right:
    size: int = 1


Red, Blue = Enum("Red", "one"), Enum("Blue", "one")


class Holding(Forecaster):
    held: Any = None

    def forecast(self, history, rng):
        sign = -1 if Down in map(type, Contents(self.held).objects) else 1
        return Forecast(sign * history.mean(), history.quantile([0.1, 0.9]))


class Reading(Holding):
    paths = frozenset({"held"})


class Replacing(Reading):
    def forecast(self, history, rng):
        Path(self.held).write_text("x" * len(history))
        return super().forecast(history, rng)


class Noisy(Holding):
    def forecast(self, history, rng):
        assert history.index.freqstr == "ME"
        warnings.warn("it did not converge", stacklevel=1)
        return super().forecast(history, rng)


def made(sign):
    class Made(Settings):
        def sign(self):
            return sign

    return Made()


def scaled(by):
    return lambda x, *, scale=by: scale * x


def run(*forecasters, **options):
    parts = {"generator": "managed", "selector": "all", "allocator": "tangency"}
    strategies = {f"s{i}": Strategy(forecaster=each, **parts) for i, each in enumerate(forecasters)}
    return backtest(stock_panel(), strategies, **{"start": "2003-10", "cost_bps": 0} | options)


NESTINGS = [
    lambda x: x,
    lambda x: (1, [x]),
    lambda x: {"a": {"b": x}},
    lambda x: Holding(held=(Holding(held=x),)),
    lambda x: partial(max, x),
    Left,
]


@pytest.mark.parametrize("nest", NESTINGS)
@pytest.mark.parametrize(
    "pair",
    [
        (Up(), Down()),
        (Left(), Right()),
        (Red.one, Blue.one),
        (made(1), made(-1)),
        (scaled(1), scaled(-1)),
        ((1, 2), [1, 2]),
        (1, 1.0),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (np.arange(2000), np.where(np.arange(2000) == 1000, 0, np.arange(2000))),
        (np.mean, np.median),
    ],
)
def test_parameters_that_differ_at_any_depth_have_other_keys(nest, pair):
    first, again, second = (Holding(held=nest(pair[i])) for i in (0, 0, 1))
    assert Contents(first).sharing_key == Contents(again).sharing_key
    assert Contents(first).sharing_key != Contents(second).sharing_key
    assert Identity(first).key is None or Identity(first).key != Identity(second).key


def test_what_cannot_be_looked_into_is_neither_shared_nor_cached():
    locked = Holding(held=threading.Lock())
    assert Contents(locked).sharing_key != Contents(locked).sharing_key
    assert Identity(locked).key is None


@pytest.mark.parametrize("nest", NESTINGS)
def test_a_class_without_a_source_is_not_cached_at_any_depth(nest, monkeypatch):
    monkeypatch.setattr(source_code, "_STARTED", np.inf)
    monkeypatch.setitem(sys.modules, __name__.partition(".")[0], sys.modules["markets"])
    assert Identity(Holding(held=nest(Up()))).key
    assert Identity(Holding(held=nest(made(1)))).key is None
    assert Identity(Holding(held=nest(type("Typed", (), {})()))).key is None


@pytest.mark.parametrize(
    "parameters",
    [
        lambda: {"estimator": "top:Top"},
        lambda: {"estimator": "top.Top"},
        lambda: {"estimator": importlib.import_module("top").Top()},
        lambda: {
            "estimator": "sklearn.pipeline:Pipeline",
            "arguments": {"a": [{"use": "top:Top"}]},
        },
    ],
)
def test_a_wrapped_estimator_is_keyed_by_its_source_and_what_that_imports(
    parameters, tmp_path, monkeypatch
):
    (tmp_path / "top.py").write_text("class Top:\n    def fit(self):\n        import os, deep.er\n")
    (tmp_path / "deep").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(source_code, "_STARTED", np.inf)
    seen = []
    for text in ("ROWS = 3", "ROWS = 30", "ROWS = 3"):
        (tmp_path / "deep/er.py").write_text(text)
        seen.append(Identity(SklearnGenerator(**parameters())).key)
    sys.modules.pop("top", None)
    assert seen[0] == seen[2] != seen[1]


def test_nested_paths_are_anchored_and_watched(tmp_path):
    (tmp_path / "table.csv").write_text("1")
    inner = Reading(held=("table.csv", "no such file"))
    moved = anchored(Strategy(forecaster=Holding(held={"a": [inner]})), tmp_path).forecaster
    assert moved.held["a"][0].held == (str(tmp_path / "table.csv"), "no such file")
    watchers = [Identity(moved), Identity(Holding(held=[tmp_path / "table.csv"]))]
    assert all(each.still_holds() for each in watchers)
    (tmp_path / "table.csv").write_text("12")
    assert not any(each.still_holds() for each in watchers)


def test_work_done_while_its_file_changes_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "source_digest", lambda contents: "pinned")
    (file := tmp_path / "weights").touch()
    run(Reading(held=str(file)), cache=tmp_path / "steady")
    run(Replacing(held=str(file)), cache=tmp_path / "moving")
    assert Cache(tmp_path / "steady").usage()[0] > Cache(tmp_path / "moving").usage()[0] == 1


def test_a_nested_device_changes_no_draws():
    cpu, auto = (Holding(held=(Chronos(device=device),)) for device in ("cpu", "auto"))
    assert cpu.statistical_settings() == auto.statistical_settings()
    assert [type(part) for part in components_in(cpu)] == [Holding, Chronos]


def test_the_key_has_the_precision_that_auto_chose(monkeypatch):
    found = set()
    for answer in (True, False):
        monkeypatch.setattr(
            "factorsieve_plugins.pytorch.devices.has_bfloat16", lambda _, a=answer: a
        )
        found.add(Identity(CAE()).key)
    assert len(found) == 2


class Elsewhere:
    """Runs each task at once, as if on another machine."""

    def __init__(self, machine, is_remote):
        self.machine, self.is_remote, self.tasks = machine, is_remote, 0

    def submit(self, function, *arguments):
        self.tasks += function is not Identity
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(keys, "_environment", lambda: self.machine)
            (future := Future()).set_result(function(*arguments))
        return future


def test_work_is_cached_under_the_machine_that_did_it(tmp_path):
    def tasks(machine, is_remote=True):
        run(Bootstrap(), cache=tmp_path, executor=(executor := Elsewhere(machine, is_remote)))
        return executor.tasks

    assert tasks("unannounced", is_remote=False) == 2
    assert Cache(tmp_path).usage()[0] == 0
    assert [tasks("gpu"), tasks("gpu"), tasks("cpu")] == [2, 0, 2]


def test_a_warning_reaches_the_result_on_each_date_and_the_screen_once():
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            with warnings.catch_warnings(record=True) as shown:
                warnings.resetwarnings()
                result = run(Noisy(), executor=executor)
            warned = result.repairs.query("message == 'UserWarning: it did not converge'")
            assert (len(shown), len(warned)) == (1, len(result.kappa))


def test_what_a_killed_process_was_caching_is_removed_by_the_next(tmp_path):
    (left := tmp_path / "partial-abc.fscache").write_text("half")
    os.utime(left, (0, 0))
    Cache(tmp_path).put("key", 1)
    assert [path.name for path in tmp_path.iterdir()] == ["key.fscache"]


def test_nested_settings_of_different_classes_get_their_own_forecasts():
    returns = run(Holding(held=Up()), Holding(held=Down())).gross_returns
    assert returns["s0"].corr(returns["s1"]) < -0.99


def test_a_nested_component_is_checked_and_its_history_is_required():
    with pytest.raises(InputError, match="needs 12 periods"):
        run(Holding(held={"a": (QuantileBoost(),)}), start="2000-08")
    with pytest.raises(InputError, match="cuda:9"):
        run(Holding(held=[Chronos(device="cuda:9")]))
