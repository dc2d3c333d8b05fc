"""What is kept running from date to date must be what a fresh start gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorsieve import Panel
from factorsieve_plugins import (
    CAE,
    IPCA,
    PCA,
    Cautious,
    LinearShrinkage,
    Managed,
    NonlinearShrinkage,
    SampleCovariance,
)
from markets import returns_panel, returns_table, stock_panel, stock_table

COVARIANCES = [
    SampleCovariance(),
    LinearShrinkage(),
    NonlinearShrinkage(),
    NonlinearShrinkage(standardise=True),
]


@pytest.mark.parametrize("window", [None, 280])
@pytest.mark.parametrize(
    "generator",
    [
        PCA(factors=2),
        Managed(),
        IPCA(factors=2),
        CAE(factors=2, experts=1, max_epochs=1, factors_from="loadings"),
    ],
    ids=lambda generator: type(generator).__name__,
)
def test_factors_are_those_of_a_fresh_start(generator, window, monkeypatch):
    table = stock_table(assets=12, periods=330, characteristics=2)
    panel = stock_panel(table)
    dates = panel.dates[[300, 317, 318, 319, 325]]
    model = generator.fit(panel.until(dates[0], window), None, np.random.default_rng(0))
    found = [model.factors(panel.until(date, window)) for date in dates]
    found = [(each.returns, each.covariance) for each in found]
    alone = model.factors(stock_panel(table).until(dates[-1], window))
    assert alone.returns.equals(found[-1][0])
    assert alone.covariance.equals(found[-1][1])
    monkeypatch.setattr(Panel, "split", None)
    for date, (returns, covariance) in zip(dates, found, strict=True):
        expected = model.factors(panel.until(date, window))
        pd.testing.assert_frame_equal(returns, expected.returns, rtol=1e-9, atol=1e-15)
        np.testing.assert_allclose(covariance, expected.covariance, 1e-9)


@pytest.mark.parametrize("estimator", COVARIANCES, ids=repr)
def test_covariances_are_those_of_a_fresh_start(estimator, monkeypatch):
    table = returns_table(8, 330).assign(cash=0.01)
    table.iloc[:200, 0] = table.iloc[:30, 1] = table.iloc[[100, 322], 2] = np.nan
    panel, dates = returns_panel(table), table.index[[300, 319, 320, 325]]
    with monkeypatch.context() as patch:
        patch.delattr("factorsieve_plugins.covariances.shrinkage.WithoutFactors.estimate")
        found = [estimator.estimate(panel.until(date), None, None) for date in dates]
    assert found[-1].equals(estimator.estimate(returns_panel(table[: dates[-1]]), None, None))
    monkeypatch.setattr(Panel, "split", None)
    for date, matrix in zip(dates, found, strict=True):
        expected = estimator.estimate(panel.until(date), None, None)
        pd.testing.assert_frame_equal(matrix, expected, rtol=1e-9, atol=0)


@settings(max_examples=10)
@given(seed=st.integers(0, 999))
def test_cautious_chooses_as_it_would_from_the_whole_record(seed):
    record = pd.DataFrame(np.random.default_rng(seed).normal(0.01, 0.02, (40, 4)))
    record[0], selector, state = 0.003, Cautious(margin=0.3), None
    for count in range(len(record)):
        seen = record.iloc[:count, : 4 if count < 30 else 3]
        kappa, state = selector.select(seen, state)
        assert kappa == selector.select(seen, None)[0]


def test_once_never_hands_over_another_dates_answer():
    panel = returns_panel()
    late, early = panel.until("2004"), panel.until("2002")
    for past in (late, early, early.last(12), late):
        assert past.once("dates", lambda each: each.dates).equals(past.dates)
