import pickle

import numpy as np
import pandas as pd
import pytest

from factorsieve import Strategy, backtest
from factorsieve_plugins import RandomFeatures
from factorsieve_plugins.generators.random_features import SIGNALS
from markets import month_ends, stock_panel

GENERATOR = RandomFeatures(units=32)


def market(premium, seed=0, assets=150, periods=72):
    """Returns that rise with the product of two characteristics, and with neither alone."""
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [month_ends(periods), [f"A{i:03d}" for i in range(assets)]], names=["date", "asset"]
    )
    table = pd.DataFrame(rng.uniform(-1, 1, (len(index), 3)), index, ["a", "b", "c"])
    table["next_return"] = premium * table["a"] * table["b"] + rng.normal(0, 0.05, len(index))
    return stock_panel(table.reset_index()).until(index[-1][0])


def fitted(panel, generator=GENERATOR):
    return generator.fit(panel, None, np.random.default_rng(0))


def test_it_earns_an_interaction_that_the_managed_portfolios_miss():
    strategies = {"linear": Strategy(generator="managed"), "both": Strategy(generator=GENERATOR)}
    result = backtest(market(0.02), strategies, start="2003-07", cost_bps=0)
    sharpe = result.summary()["sharpe"]
    assert sharpe["both"] > 3 > 2 * abs(sharpe["linear"])


def test_signals_fitted_to_noise_have_no_past_to_show():
    panels = [market(0, seed, assets=60) for seed in range(4)]
    history = pd.concat([fitted(panel).factors(panel).returns[SIGNALS] for panel in panels])
    # In sample, each would have a t-statistic near 8.
    assert (history.mean() / history.sem()).max() < 2


def test_each_signal_earns_what_its_portfolio_does_and_has_no_linear_exposure():
    panel = market(0.02, periods=30)
    before, after = panel.until(panel.dates[-4]), panel.until(panel.dates[-3])
    model = fitted(panel.until(panel.dates[-6]))
    portfolios = model.factors(before).portfolios
    earned = pickle.loads(pickle.dumps(model)).factors(after).returns.iloc[-1]
    assert after.returns.iloc[-1].dot(portfolios).to_numpy() == pytest.approx(earned.to_numpy())
    assert np.abs(before.section.ranked.T @ portfolios[SIGNALS].to_numpy()).max() < 1e-4
    assert portfolios[SIGNALS].abs().sum().to_numpy() == pytest.approx(1)


def test_a_refit_reuses_its_past_and_gives_what_a_fresh_fit_does():
    panel = market(0.02, periods=30)
    warm = GENERATOR.fit(panel, fitted(panel.until(panel.dates[20])), None)
    pd.testing.assert_frame_equal(warm.held_out, fitted(panel).held_out)
