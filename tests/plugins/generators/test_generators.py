from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import sklearn.decomposition

from factorsieve import Strategy, Universe
from factorsieve_plugins import CAE, PCA, Managed
from markets import returns_panel, returns_table, stock_panel, stock_table

GENERATORS = [CAE(factors=7, experts=2, max_epochs=3), Managed(), Managed(ridge=0), PCA(factors=3)]


def fit(generator, past):
    return generator.fit(past, None, np.random.default_rng(0))


@pytest.mark.parametrize("generator", GENERATORS, ids=lambda g: type(g).__name__)
@pytest.mark.parametrize("universe", [None, Universe(largest=40, by="c1")], ids=["all", "largest"])
def test_each_factors_portfolio_earns_that_factors_return(generator, universe):
    table = stock_table(assets=100)
    table.loc[table.sample(frac=0.03, random_state=0).index, "next_return"] = np.nan
    panel = stock_panel(table)
    model = fit(generator, panel.until("2002-06", universe=universe))
    dates = panel.until("2003-12").dates[28:]
    for today, tomorrow in pairwise(dates):
        portfolios = model.factors(panel.until(today, universe=universe)).portfolios
        earned = table[table["date"] == today].set_index("asset")["next_return"].fillna(0)
        returns = model.factors(panel.until(tomorrow, universe=universe)).returns
        np.testing.assert_allclose(
            earned[portfolios.index] @ portfolios, returns.iloc[-1], atol=1e-14
        )


@pytest.mark.parametrize("generator", GENERATORS, ids=lambda g: type(g).__name__)
def test_factors_have_gross_one_and_a_mean_that_is_not_negative(generator):
    past = stock_panel().until("2002-06")
    factors = fit(generator, past).factors(past)
    assert factors.portfolios.abs().sum().to_numpy() == pytest.approx(1)
    assert (factors.returns.mean() >= 0).all()
    assert list(factors.residuals.columns) == list(factors.loadings.index)


def test_the_managed_model_explains_returns_by_its_characteristics():
    past = stock_panel().until("2002-06")
    factors = fit(Managed(), past).factors(past)
    fitted = factors.loadings @ factors.returns.iloc[-1]
    expected = past.section.ranked @ past.managed_returns(0.1).to_numpy()[-1]
    np.testing.assert_allclose(fitted, expected, atol=1e-10)


@pytest.mark.parametrize("assets", [12, 80])
def test_pca_matches_scikit_learn(assets):
    table = returns_table(assets)
    panel = returns_panel(table)
    factors = fit(PCA(factors=3), panel).factors(panel)
    reference = sklearn.decomposition.PCA(3, svd_solver="full")
    standardised = (table - table.mean()) / table.std()
    scores = reference.fit_transform(standardised)
    likeness = factors.returns.corrwith(pd.DataFrame(scores, table.index, factors.names))
    assert likeness.abs().to_numpy() == pytest.approx(1)
    residuals = (standardised - reference.inverse_transform(scores)) * table.std()
    np.testing.assert_allclose(factors.residuals, residuals, atol=1e-12)


def test_pca_drops_leavers_and_entrants_wait_for_a_refit():
    table = returns_table(assets=5)
    table.iloc[45:, 0] = table.iloc[:42, 1] = np.nan
    panel = returns_panel(table)
    model = fit(PCA(factors=2), panel.until(table.index[40]))
    assert list(model.factors(panel).portfolios.index) == ["A002", "A003", "A004"]


@pytest.mark.parametrize("name", ["managed", "pca", "ipca"])
def test_a_generator_can_be_tried_by_hand_on_forward_returns(name):
    panel, generator = stock_panel(), Strategy(generator=name).generator
    generator.check(panel)
    factors = generator.fit(panel, None, np.random.default_rng(0)).factors(panel)
    assert factors.returns.index[-1] == panel.date
    assert panel.assets.equals(panel.until(panel.dates[-2]).assets)
    assert np.allclose(factors.portfolios.abs().sum(), 1)
