"""A run that comes from the cache or from a worker is the run that the loop would have made."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from factorsieve import Allocator, Ensemble, Strategy, backtest, hookimpl
from factorsieve.engine.desk import Desk
from factorsieve.work.tasks import Fitting, Forecasting
from markets import assert_same, stock_panel, stock_table

TABLE = stock_table(assets=30, periods=40)
FUND = {"long_only": True, "max_positions": 12, "benchmark": "equal_weight"}
STRATEGIES = {
    "a": Strategy(generator="managed", mandate=FUND, selector="all", refit_every=4),
    "equal": Strategy(allocator="equal_weight", rebalance_every=3),
    "b": Strategy(
        generator="managed", forecaster="pool", mandate=FUND, selector="all", refit_every=4
    ),
    "few": Strategy(generator="pca", allocator="tangency", selector="adaptive", refit_every=4),
    "funds": Ensemble(members=["a", "b"], combiner="exponential"),
    "all": Ensemble(members=["funds", "few", "equal"], combiner="equal_weight"),
}


class Listener:
    def __init__(self):
        self.heard = []

    @hookimpl
    def factorsieve_fit_done(self, strategies, date):
        self.heard.append((date, strategies))

    @hookimpl
    def factorsieve_decision_made(self, strategy, date, kappa, weights):
        self.heard.append((date, strategy, kappa, weights.to_dict()))


def run(strategies=STRATEGIES, table=TABLE, **options):
    options = {"start": "2002-11", "controls": 3, "delay": 1} | options
    return backtest(stock_panel(table), strategies, **options)


@pytest.fixture(scope="module")
def plain():
    return run(observers=[listener := Listener()], explain=True), listener.heard


@pytest.fixture
def calls(monkeypatch):
    """By the strategy that traded, and by the date of each fit and forecast."""
    counts = Counter()

    def count(cls, method, label):
        original = getattr(cls, method)

        def counted(self, *arguments):
            counts[label(self, *arguments)] += 1
            return original(self, *arguments)

        monkeypatch.setattr(cls, method, counted)

    count(Desk, "wanted", lambda desk, *_: desk.caller.strategies[0])
    count(Fitting, "__call__", lambda fit, *_: (fit.caller.label, fit.dates))
    count(Forecasting, "__call__", lambda f, shown: (f.caller.label, shown.history.sum().sum()))
    return counts


def test_workers_make_each_fit_and_forecast_once_and_observers_hear_the_same(plain, calls):
    with ThreadPoolExecutor(1) as executor:
        result = run(executor=executor, observers=[listener := Listener()], explain=True)
    assert_same(result, plain[0])
    assert listener.heard == plain[1]
    assert {count for key, count in calls.items() if isinstance(key, tuple)} == {1}


def test_cached_runs_are_replayed_under_any_ensemble(plain, calls, tmp_path):
    run({name: STRATEGIES[name] for name in ("few", "b")}, cache=tmp_path)
    calls.clear()
    assert_same(run(cache=tmp_path, explain=True), plain[0])
    assert {"a", "funds"} <= calls.keys()
    assert not {"b", "few", "few (random control)"} & calls.keys()
    calls.clear()
    assert_same(run(cache=tmp_path, explain=True, observers=[listener := Listener()]), plain[0])
    assert listener.heard == plain[1]
    assert not calls


@pytest.mark.parametrize(
    "change",
    [
        {"cost_bps": 50},
        {"delay": 0},
        {"end": "2003-02"},
        {"universe": {"largest": 9, "by": TABLE.columns[-1]}},
        {"table": TABLE.assign(next_return=TABLE["next_return"] / 2)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_no_run_is_shared_across_settings_or_data(change, tmp_path):
    equal = {"e": Strategy(allocator="equal_weight"), "mix": Ensemble(members=["e"])}
    run(equal, cache=tmp_path)
    assert_same(run(equal, cache=tmp_path, **change), run(equal, **change))


class Reads(Allocator):
    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        return pd.read_csv("weights.csv", index_col=0)["weight"]


def test_a_plugin_that_has_not_promised_to_be_self_contained_runs_afresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for weight in (0.5, 1.0):
        pd.Series(weight, TABLE["asset"][:1], name="weight").to_csv("weights.csv")
        result = run({"s": Strategy(allocator=Reads())}, cache="cache")
        assert result.weights("s").iloc[0].tolist() == [weight]
