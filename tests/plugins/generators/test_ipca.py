import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from factorsieve import InputError, Strategy, backtest
from factorsieve_plugins.generators.ipca import IPCA
from markets import returns_panel, stock_panel, stock_table


def fit(panel, **settings):
    return IPCA(**settings).fit(panel, None, np.random.default_rng(0))


def with_gaps():
    table = stock_table()
    table.loc[::37, "next_return"] = np.nan
    return stock_panel(table)


@pytest.mark.parametrize("constant", [True, False])
def test_gamma_is_the_pooled_regression_on_its_own_factors(constant):
    panel = with_gaps()
    gamma = fit(panel, factors=2, constant=constant, tolerance=1e-14).gamma.to_numpy()
    used, design, targets = 4 + constant, [], []
    assert not gamma[used:].any()
    for period in panel.periods:
        known = ~np.isnan(period.returns)
        z, returns = period.section.ranked[known, :used].astype(float), period.returns[known]
        design.append(np.kron(z, sm.OLS(returns, z @ gamma[:used]).fit().params))
        targets.append(returns)
    pooled = sm.OLS(np.concatenate(targets), np.vstack(design)).fit().params
    np.testing.assert_allclose(pooled.reshape(used, 2), gamma[:used], atol=1e-4)


def test_a_model_without_noise_is_recovered():
    table, rng = stock_table(), np.random.default_rng(0)
    ranks = table.groupby("date")[["c1", "c2"]].transform(lambda c: 2 * c.rank() / (len(c) + 1) - 1)
    shocks = rng.normal(0, 0.05, (48, 2))[pd.factorize(table["date"])[0]]
    table["next_return"] = (ranks * shocks).sum(axis=1)
    gamma = fit(stock_panel(table), factors=2).gamma
    assert gamma.loc[["c3", "c4", "constant"]].abs().max(axis=None) < 1e-5


def test_each_portfolio_earns_its_factor():
    panel = with_gaps()
    past = panel.until(panel.dates[30])
    model = pickle.loads(pickle.dumps(fit(past, factors=3)))
    np.testing.assert_allclose(model.factors(past).portfolios.abs().sum(), 1)
    assert (model.factors(past).returns.mean() >= 0).all()
    history = model.factors(panel).returns
    for today, tomorrow in pairwise(panel.dates[30:40]):
        portfolios = model.factors(panel.until(today)).portfolios
        earned = panel.returns_of(portfolios.index).loc[tomorrow].fillna(0) @ portfolios
        np.testing.assert_allclose(history.loc[tomorrow], earned, atol=1e-12)


def test_collinear_characteristics_and_too_many_factors_are_repaired():
    table = stock_table().assign(copy=lambda t: t["c1"], flat=1.0)
    result = backtest(
        stock_panel(table), {"s": Strategy(generator=IPCA(factors=9))}, start="2003-06"
    )
    messages = set(result.repairs["message"])
    assert "a collinear or constant characteristic was left out" in messages
    assert "a factor was dropped, as the data has too few dimensions" in messages
    assert np.isfinite(result.returns["s"]).all()


def test_it_needs_characteristics():
    with pytest.raises(InputError, match="needs characteristics"):
        backtest(returns_panel(), {"s": Strategy(generator=IPCA())}, start="2003-01")
