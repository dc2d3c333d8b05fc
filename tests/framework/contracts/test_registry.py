from importlib.metadata import EntryPoint

import pytest

from factorsieve import InputError, Strategy, backtest
from factorsieve.contracts.registry import Registry, installed
from factorsieve_plugins import CAE, Bootstrap, Tangency
from markets import stock_panel

OFFER = """
from factorsieve import hookimpl

@hookimpl
def factorsieve_{hook}():
    return {{"mine": "factorsieve_plugins:Bootstrap"}}
"""


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def build(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source)
        return Registry(EntryPoint(name, name, "factorsieve") for name in sources)

    return build


def test_a_broken_plugin_is_listed_and_the_rest_work(registry):
    found = registry(
        a_broken="import not_installed",
        b_misspelt=OFFER.format(hook="forcasters"),
        c_unmarked="def factorsieve_forecasters(): return {}",
        d_sound=OFFER.format(hook="forecasters"),
    )
    assert found.resolve("forecaster", "mine") is Bootstrap
    broken, misspelt, unmarked = found.failures.values()
    assert "not_installed" in broken
    assert "Did you mean 'factorsieve_forecasters'" in misspelt
    assert "hookimpl" in unmarked
    with pytest.raises(InputError, match=r"a_broken.*failed to load"):
        found.resolve("forecaster", "absent")


def test_two_plugins_with_one_name_are_an_error(registry):
    offer = OFFER.format(hook="forecasters")
    with pytest.raises(InputError, match="both first_twin and second_twin"):
        registry(first_twin=offer, second_twin=offer).resolve("forecaster", "mine")


def test_a_class_of_another_kind_is_an_error(registry):
    with pytest.raises(InputError, match=r"not a subclass of factorsieve\.Ranker"):
        registry(wrong_kind=OFFER.format(hook="rankers")).resolve("ranker", "mine")


def test_the_kind_settles_a_clash():
    with pytest.raises(InputError, match="allocator/tangency or combiner/tangency"):
        installed().find("tangency")
    assert installed().find("allocator/tangency").load() is Tangency


def test_a_strategy_dumps_whole_and_reads_back():
    strategy = Strategy(
        generator=CAE(factors=7), allocator={"use": "tangency", "max_positions": "none"}
    )
    dumped = strategy.model_dump(mode="json")
    assert dumped["generator"]["use"] == "cae"
    assert dumped["generator"]["factors"] == 7
    assert dumped["allocator"]["max_positions"] is None
    assert Strategy(**dumped) == strategy


def test_the_device_does_not_change_the_random_draws():
    assert CAE(device="cpu").statistical_settings() == CAE().statistical_settings()
    assert CAE(experts=3).statistical_settings() != CAE().statistical_settings()


METRICS = """
from factorsieve import hookimpl

@hookimpl
def factorsieve_metrics():
    return {"worst": lambda returns, result: returns.min(), "broken": "math:sqrt"}
"""


def test_a_plugins_metric_is_a_column_of_the_summary(registry, monkeypatch, tmp_path):
    found = registry(first=METRICS, second=METRICS)
    assert "already registered" in found.failures["second (second)"]
    monkeypatch.setattr(installed(), "metrics", found.metrics)
    result = backtest(stock_panel(), {"s": Strategy(allocator="equal_weight")}, start="2003")
    with pytest.warns(UserWarning, match="'broken' of 's' raised TypeError"):
        summary, _ = result.summary(end="2003-04"), result.save(tmp_path / "out")
    assert summary.loc["s", "worst"] == result.returns["s"][:4].min()
    assert summary["broken"].isna().all()
    assert "worst" in (tmp_path / "out/summary.csv").read_text()
