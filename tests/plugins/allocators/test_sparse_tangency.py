import numpy as np
import pandas as pd
import pytest

from factorsieve import Ensemble, Strategy, backtest
from factorsieve_plugins import SparseTangency
from factorsieve_plugins.allocators.sparse_tangency import common_root
from factorsieve_plugins.covariances.statistical import own_variances
from markets import month_ends, returns_panel, returns_table, stock_panel, stock_table


def test_the_risk_model_gives_the_factors_their_sample_covariance():
    rng = np.random.default_rng(0)
    portfolios, returns = rng.normal(size=(30, 3)), rng.normal(size=(50, 3))
    exposures = portfolios.T @ common_root(portfolios, returns, 1e-3)
    implied = exposures @ exposures.T + 1e-3 * portfolios.T @ portfolios
    np.testing.assert_allclose(implied, np.cov(returns, rowvar=False), atol=1e-12)


def test_an_asset_without_history_has_the_median_variance():
    returns = np.outer(np.resize([1, -1], 24), [0.1, -0.1, 0.2, -0.2, 0, np.nan])
    returns[:, 4] = np.nan
    assert own_variances(returns, 12)[4:] == pytest.approx((0.01 + 0.04) / 2)


def test_final_holdings_keep_the_limit_and_a_cost_cuts_the_turnover():
    strategies = {
        f"{cost} bp": Strategy(
            generator="managed", allocator=SparseTangency(cost_bps=cost, max_positions=20)
        )
        for cost in (0, 10, 50)
    }
    mix = {"mix": Ensemble(members=list(strategies))}
    result = backtest(stock_panel(stock_table(assets=120)), strategies | mix, start="2002")
    for name in result.returns:
        weights = result.weights(name)
        assert weights.ne(0).sum(axis=1).max() == 20
        gross = weights.abs().sum(axis=1).to_numpy()
        assert gross.max() <= 2 + 1e-9 if name == "mix" else gross == pytest.approx(2)
    assert (np.diff(result.summary()["turnover"].iloc[:3]) < 0).all()


def test_it_holds_a_single_asset():
    strategy = Strategy(generator={"use": "pca", "factors": 1})
    result = backtest(returns_panel(returns_table(assets=1)), {"s": strategy}, start="2003")
    assert result.weights("s").abs().to_numpy() == pytest.approx(2)


def test_without_costs_many_near_copies_of_a_few_factors_are_held_as_the_target():
    rng = np.random.default_rng(0)
    values = rng.normal(0.004, 0.03, (90, 5)) @ rng.normal(size=(5, 60)) / 2
    table = pd.DataFrame(values + rng.normal(0.001, 0.004, values.shape), month_ends(90))
    parts = {
        "default": Strategy(generator="series", forecaster="pool"),
        "direct": Strategy(generator="series", forecaster="pool", trader="direct"),
    }
    result = backtest(returns_panel(table), parts, start="2005", cost_bps=0)
    np.testing.assert_allclose(result.weights("default"), result.weights("direct"), atol=1e-5)
