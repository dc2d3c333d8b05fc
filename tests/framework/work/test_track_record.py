import pickle
from functools import reduce
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from factorsieve import Allocator, Factors, Forecast, Forecaster, Generator, Strategy, backtest
from markets import returns_panel, returns_table

LEVELS = [0.05, 0.3, 0.9]


class Leading:
    def __init__(self, count):
        self.count = count

    def factors(self, panel):
        returns = panel.returns.iloc[:, : self.count] * self.count
        return Factors(returns)


class Changing(Generator):
    """Each refit has another number of factors, and the same labels on another scale."""

    provides: ClassVar = frozenset()

    def fit(self, panel, previous, rng):
        return Leading(2 + len(panel.dates) % 3)


class Echo(Forecaster):
    def forecast(self, history, rng):
        last = history.iloc[-1]
        return Forecast(last, pd.DataFrame([last + 0.02 * z for z in norm.ppf(LEVELS)], LEVELS))


class Watching(Allocator):
    seen: ClassVar[list] = []

    def allocate(self, panel, factors, forecast, chosen):
        self.seen.append((panel.date, forecast.record))
        return pd.Series(1.0, panel.assets[:1])


@pytest.fixture(scope="module")
def seen():
    parts = {"generator": Changing(), "forecaster": Echo(), "allocator": Watching()}
    strategy = Strategy(**parts, selector="all", refit_every=4)
    backtest(returns_panel(returns_table(periods=40)), {"s": strategy}, start="2002-01")
    return Watching.seen


def test_an_allocator_sees_each_earlier_forecast_beside_its_own_fits_outcome(seen):
    table = returns_table(periods=40)
    for count, (date, record) in enumerate(seen):
        assert len(record) == len(list(record)) == count
        assert record.latest.date == date
        assert np.isnan(record.latest.outcome).all()
    record = seen[-1][1]
    assert {len(each.factors) for each in record} == {2, 3, 4}
    for each in record:
        scaled = table[each.factors] * len(each.factors)
        past = scaled[: each.date]
        np.testing.assert_allclose(each.center, past.iloc[-1])
        np.testing.assert_allclose(each.spread, 0.02)
        np.testing.assert_allclose(each.mean, past.mean())
        np.testing.assert_allclose(each.volatility, past.std())
        np.testing.assert_allclose(each.outcome, scaled.iloc[len(past)])
    assert record.table().groupby("date").size().tolist() == [len(e.factors) for e in record]


def test_a_fold_takes_one_step_a_date_and_survives_pickling(seen):
    steps = []

    def step(total, issued):
        steps.append(issued.date)
        return total + issued.outcome.sum()

    totals = [record.fold(step, 0.0) for _, record in seen]
    assert seen[3][1].fold(step, 0.0) == totals[3]
    assert len(steps) == len(seen) - 1
    assert totals == [reduce(step, record, 0.0) for _, record in seen]
    assert pickle.loads(pickle.dumps(seen[5][1])).fold(step, 0.0) == totals[5]
