import inspect
import pydoc
from typing import ClassVar

import pytest
from pydantic import Field, PositiveInt

import factorsieve as fs
from factorsieve import Cache, Forecaster, InputError, Settings, machine
from factorsieve.contracts.registry import installed
from factorsieve_plugins import CAE, Bootstrap, MeanVariance, RankAE
from markets import stock_panel

BUILT_IN = [entry.load() for entry in installed().entries if entry.package == "factorsieve"]


def test_an_unannotated_parameter_is_told_its_annotation():
    with pytest.raises(InputError, match=r"Mine\.window needs a type\. Write `window: int = 60`"):

        class Mine(Forecaster):
            window = 60

    with pytest.raises(InputError, match="`resamples: int = 5`"):

        class Fewer(Bootstrap):
            resamples = 5


def test_a_constant_and_a_contracts_attribute_need_no_more():
    class Mine(Bootstrap):
        scale: ClassVar[float] = 2.0
        min_periods = 12

    assert (Mine.scale, Mine.min_periods) == (2.0, 12)


def test_a_parameters_type_may_be_named_in_text():
    class Local(Settings):
        size: int = 1

    class Mine(Bootstrap):
        inner: "Local"

    assert Mine(inner={"size": 2}).inner == Local(size=2)


def test_a_constructor_of_ones_own_is_explained():
    with pytest.raises(InputError, match=r"__init__.*`window: int = 60`"):

        class Mine(Forecaster):
            def __init__(self, window=60):
                self.window = window


def test_state_on_self_is_explained():
    class Mine(Bootstrap):
        def forecast(self, history, rng):
            self.model = history.mean()

    strategy = fs.Strategy(generator="managed", forecaster=Mine())
    with pytest.raises(InputError, match=r"'model' cannot be set.*`train`"):
        fs.backtest(stock_panel(), {"s": strategy}, start="2003-12")


def test_a_type_that_cannot_be_checked_is_explained():
    class Mine(Bootstrap):
        cache: Cache | None = None

    with pytest.raises(InputError, match=r"typing\.Any"):
        Mine()


def test_help_is_short_and_describes_the_parameters():
    text = pydoc.render_doc(MeanVariance, renderer=pydoc.plaintext)
    assert len(text.splitlines()) < 150
    assert "long_only: Allow no short positions." in text
    MeanVariance()  # pydantic sets its own signature at the first use
    assert inspect.signature(MeanVariance).parameters["long_only"].default is False
    assert {"long_only", "allocate"} <= set(dir(MeanVariance()))
    assert "parse_obj" not in dir(MeanVariance)


def test_every_built_in_parameter_is_described():
    fields = [(cls, name, field) for cls in BUILT_IN for name, field in cls.model_fields.items()]
    assert [f"{cls.__name__}.{name}" for cls, name, field in fields if not field.description] == []


def test_no_built_in_takes_an_absurd_count():
    accepted = []
    for cls in [*BUILT_IN, fs.Strategy, fs.Universe]:
        for name in cls.model_fields.keys() - {"seed", "draw"}:
            for value in (10**10, [10**10]):
                try:
                    found = getattr(cls(**{name: value}), name)
                except InputError:
                    continue
                if type(found[0] if isinstance(found, tuple) else found) is int:
                    accepted.append(f"{cls.__name__}.{name}")
    assert accepted == []


def test_a_plugins_counts_are_limited_unless_it_says_otherwise():
    class Mine(Settings):
        rounds: PositiveInt | None = None
        rows: PositiveInt = Field(default=1, le=10**12)
        tag: int = 0

    assert Mine(rows=10**10, tag=10**10, rounds=10**6).rows == 10**10
    with pytest.raises(InputError, match="rounds: The limit is 1,000,000"):
        Mine(rounds=10**6 + 1)


def test_sizes_that_are_absurd_only_together_are_refused():
    with pytest.raises(InputError, match="GB of memory"):
        CAE(experts=1000, hidden=[4096] * 8).check(stock_panel())
    with pytest.raises(InputError, match="fits a window"):
        RankAE(code_l1=range(100), code_l2=range(100))


def test_a_containers_memory_limit_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    for name, text in {"max": "9000", "current": "5000", "stat": "inactive_file 1000\n"}.items():
        (tmp_path / f"memory.{name}").write_text(text)
    assert fs.usable_memory() == 5000
    (tmp_path / "memory.max").write_text("max")
    assert fs.usable_memory() > 10**6
