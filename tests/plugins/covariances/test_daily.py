import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from factorsieve import InputError, LowRankCovariance, Strategy, backtest
from factorsieve.checks import audit
from factorsieve_plugins import DCC, Blend, Dynamic, MinVariance, SampleCovariance
from factorsieve_plugins.covariances.dcc import forecast_covariance
from factorsieve_plugins.covariances.garch import fit_dcc, fit_garch
from factorsieve_plugins.covariances.shrinkage import (
    quadratic_inverse_parts,
    quadratic_inverse_shrinkage,
)
from markets import returns_panel, stock_panel


def daily_table(assets=8, days=300, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 0.01, (days, 1)) * rng.uniform(0.5, 1.5, assets)
    values += rng.normal(0, rng.uniform(0.005, 0.02, assets), (days, assets))
    names = [f"A{i:03d}" for i in range(assets)]
    return pd.DataFrame(values, pd.bdate_range("2010-01-04", periods=days), names)


def estimate(estimator, table):
    found = estimator.estimate(returns_panel(table), None, None)
    return found.dense() if isinstance(found, LowRankCovariance) else found


def correlations(matrix):
    return matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))


def dcc_returns(assets=4, days=500, a=0.05, b=0.9):
    rng, target = np.random.default_rng(1), 0.5 + 0.5 * np.eye(assets)
    q, h, rows = target, np.ones(assets), []
    for _ in range(days):
        shock = np.linalg.cholesky(correlations(q)) @ rng.normal(size=assets)
        rows.append(np.sqrt(h) * shock)
        q, h = (1 - a - b) * target + a * np.outer(shock, shock) + b * q, 0.05 + 0.85 * h
        h += 0.1 * rows[-1] ** 2
    return np.array(rows) / 100


def test_garch_is_that_of_arch():
    returns = dcc_returns()
    returns = (returns - returns.mean(axis=0)) / returns.std(axis=0)
    omega, persistence, paths = fit_garch(np.ascontiguousarray(returns.T**2))
    for i, column in enumerate(returns.T):
        fit = arch_model(column, mean="Zero", rescale=False).fit(disp="off", backcast=1.0)
        expected = fit.params.iloc[0], fit.params.iloc[1:].sum()
        np.testing.assert_allclose((omega[i], persistence[i]), expected, atol=1e-3)
        np.testing.assert_allclose(paths[i, :-1], fit.conditional_volatility**2, 3e-3)


def correlation_path(scores, target, a, b):
    path = [target]
    for row in scores:
        path.append((1 - a - b) * target + a * np.outer(row, row) + b * path[-1])
    scale = np.sqrt(np.einsum("tii->ti", path))
    return np.array(path) / scale[:, None] / scale[:, :, None]


def test_dcc_maximises_the_likelihood_of_neighbouring_pairs():
    scores = dcc_returns(3, 300)
    scores /= scores.std(axis=0)
    target = np.corrcoef(scores.T)

    def loss(point):
        path, total = correlation_path(scores, target, *point)[:-1], 0
        for pair in (slice(0, 2), slice(1, 3)):
            matrices, x = path[:, pair, pair], scores[:, pair, None]
            total += np.linalg.slogdet(matrices)[1].sum() + (x * np.linalg.solve(matrices, x)).sum()
        return total

    first = multivariate_normal(cov=target[:2, :2]).logpdf(scores[:, :2]).sum()
    second = multivariate_normal(cov=target[1:, 1:]).logpdf(scores[:, 1:]).sum()
    assert loss((0, 0)) == pytest.approx(-2 * (first + second) - 1200 * np.log(2 * np.pi))
    expected = minimize(loss, [0.02, 0.85], method="Nelder-Mead", bounds=[(0, 0.04), (0, 0.96)]).x
    found = fit_dcc(np.ascontiguousarray(scores.T), np.diagonal(target, 1).copy())
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_dcc_adds_up_its_forecasts_for_each_day_ahead():
    returns = dcc_returns()
    returns = 100 * (returns - returns.mean(axis=0))
    models = [arch_model(column, mean="Zero", rescale=False) for column in returns.T]
    fits = [model.fit(disp="off", backcast=model.y.var()) for model in models]
    scores = np.column_stack([fit.std_resid for fit in fits])
    ahead = np.sqrt([fit.forecast(horizon=5).variance.iloc[-1] for fit in fits]).T
    target = correlations(quadratic_inverse_shrinkage(scores - scores.mean(axis=0)))
    a, b = fit_dcc(np.ascontiguousarray(scores.T), np.diagonal(target, 1).copy())
    moved = correlation_path(scores, target, a, b)[-1] - target
    expected = sum(np.outer(s, s) * (target + (a + b) ** k * moved) for k, s in enumerate(ahead))
    np.testing.assert_allclose(forecast_covariance(returns, 5), expected, 3e-3)
    given = forecast_covariance(returns, 1, (0.1, 0.85), (0.0, 0.0))
    fits = [m.fix([0.05 * m.y.var(), 0.1, 0.85]) for m in models]
    np.testing.assert_allclose(np.diag(given), [f.forecast().variance.iloc[-1, 0] for f in fits])


@pytest.mark.parametrize("assets", [100, 240, 400])
def test_shrinkage_of_weighted_periods_finds_each_directions_true_variance(assets):
    truth, weights = np.geomspace(0.3, 3, assets), np.geomspace(1 / 32, 1, 300)[:, None]
    rows = np.random.default_rng(0).normal(0, np.sqrt(truth * weights / weights.mean()))
    vectors, excess, null = quadratic_inverse_parts(rows, 1 / 32)
    best = np.square(vectors).T @ truth
    assert np.sqrt(np.mean(np.log((excess + null) / best) ** 2)) < 0.15
    if assets > 300:
        assert null == pytest.approx((truth.sum() - best.sum()) / (assets - len(best)), rel=0.1)


def test_dynamic_follows_its_formulas():
    table = daily_table()
    table.iloc[-30, :5] = 0.1
    volatility, scores = np.sqrt(np.pi / 2) * table.abs().mean().to_numpy(), []
    clipped = table.to_numpy(copy=True)
    for row in clipped:
        row.clip(-3 * volatility, 3 * volatility, out=row)
        volatility = np.sqrt(volatility**2 + (1 - 0.5 ** (1 / 21)) * (row**2 - volatility**2))
        scores.append(row / np.sqrt(volatility))
    scores = pd.DataFrame(scores)

    def mean(values, half_life=252):
        return values.ewm(halflife=half_life).mean().iloc[-1]

    market = (scores / np.sqrt(mean(scores**2))).mean(axis=1)
    slow, recent = (mean(scores.mul(market, axis=0), h) / mean(market**2, h) for h in (252, 21))
    beta, residuals = (slow + recent) / 2, scores - np.outer(market, slow)
    jumps = ((table**2).sum() / (clipped**2).sum(axis=0) - 1).median() * mean(scores**2)
    lately = [mean(residuals.mul(residuals[i], axis=0).tail(105), 21) for i in residuals]
    expected = np.outer(beta, beta) * mean(market**2) + 0.2 * np.array(lately)
    expected += np.diag(0.8 * mean(residuals**2) + jumps)
    expected *= np.sqrt(np.outer(volatility, volatility))
    np.testing.assert_allclose(estimate(Dynamic(shrinkage=1), table), expected)


def test_dynamic_finds_a_known_covariance():
    rng = np.random.default_rng(0)
    loadings = np.column_stack([rng.uniform(0.5, 1.5, 40), np.arange(40) % 2 - 0.5]) / 100
    truth = loadings @ loadings.T + np.diag(rng.uniform(0.5, 1.5, 40) ** 2) / 1e4
    table = daily_table(40, 1300)
    table[:] = rng.multivariate_normal(np.zeros(40), truth, 1300)
    found = estimate(Dynamic(), table).to_numpy()
    weights = np.linalg.solve(found, np.ones(40))
    least = 1 / np.linalg.solve(truth, np.ones(40)).sum()
    assert np.sqrt(weights @ truth @ weights / weights.sum() ** 2 / least) < 1.15
    assert np.trace(found) == pytest.approx(np.trace(truth), rel=0.15)


def test_a_young_asset_keeps_its_beta_and_a_wild_or_stale_price_does_no_harm():
    table = daily_table(30, 1300)
    clean = estimate(Dynamic(), table)
    table.iloc[:-130, 0] = np.nan
    table.iloc[-200, 1] = 5.0
    table.iloc[-60:, 2] = 0.0
    table.iloc[:-40, 3] = np.nan
    found = estimate(Dynamic(), table)
    assert found.index.tolist() == table.columns.drop("A003").tolist()
    clean = clean.loc[found.index, found.index]
    np.testing.assert_allclose(np.diag(found)[:3], np.diag(clean)[:3], rtol=0.3)
    np.testing.assert_allclose(found.mean()[:3], clean.mean()[:3], rtol=0.3)


@pytest.mark.parametrize("estimator", [Dynamic(), DCC()], ids=["dynamic", "dcc"])
@settings(max_examples=15)
@given(assets=st.integers(1, 30), days=st.integers(6, 30), seed=st.integers(0, 999))
def test_any_window_gives_a_positive_semi_definite_matrix(estimator, assets, days, seed):
    table = daily_table(assets, days, seed).assign(twin=lambda x: x["A000"])
    table.iloc[1 + seed % (days - 2), 1 :: 1 + seed % 5] = np.nan if seed % 2 else 0.0
    found = estimate(estimator, table).to_numpy()
    np.testing.assert_allclose(found, found.T, atol=1e-15)
    assert np.linalg.eigvalsh(found)[0] > -1e-12
    assert (np.diag(found) > 0).all()


def test_prices_that_never_move_are_refused():
    with pytest.raises(InputError, match="history"):
        estimate(Dynamic(), daily_table() * 0 + 0.001)


def test_a_wide_dynamic_is_low_rank_and_all_but_the_dense_one(monkeypatch):
    table = daily_table(200, 80)
    low_rank = Dynamic().estimate(returns_panel(table), None, None)
    monkeypatch.setattr("factorsieve_plugins.covariances.dynamic._WIDE", 99)
    exact = estimate(Dynamic(), table)
    assert np.linalg.norm(low_rank.dense() - exact) < 0.01 * np.linalg.norm(exact)


@pytest.mark.parametrize("estimator", [SampleCovariance(), Blend(factor_share=0), Dynamic()])
def test_monthly_decisions_get_the_daily_estimate_for_21_days(estimator):
    table, seen = daily_table(), {}

    class Watched(MinVariance):
        def allocate(self, panel, factors, forecast, chosen):
            seen[panel.date] = self.covariance.estimate(panel, factors, chosen)
            return super().allocate(panel, factors, forecast, chosen)

    strategy = Strategy(allocator=Watched(covariance=estimator), rebalance_every="monthly")
    backtest(returns_panel(table), {"s": strategy}, start="2011-01")
    date = pd.Timestamp("2011-01-31")
    np.testing.assert_allclose(seen[date], 21 * estimate(estimator, table[:date]))


def test_defaults_follow_the_data():
    strategy, daily = Strategy(allocator="min_variance"), returns_panel(daily_table())
    for panel, generator, covariance in [
        (daily, "NoneType", Dynamic),
        (returns_panel(), "PCA", Blend),
        (stock_panel(), "CAE", Blend),
    ]:
        suited = strategy.suited_to(panel)
        assert type(suited.generator).__name__ == generator
        assert type(suited.allocator.covariance) is covariance
    named = Strategy(generator="pca", allocator=MinVariance(covariance="blend"))
    assert named.suited_to(daily) == named


@pytest.mark.parametrize("every", ["daily", "monthly"])
def test_plain_daily_returns_need_no_settings_and_pass_the_audit(every):
    table = daily_table(days=330)
    table.iloc[:225, 0] = np.nan
    strategies = {
        "alone": Strategy(allocator="min_variance"),
        "pca": Strategy(allocator="min_variance", generator={"use": "pca", "factors": 2}),
    }
    options = {"start": "2011-02", "rebalance_every": every}
    result = backtest(returns_panel(table), strategies, **options)
    held = result.weights("alone")["A000"].fillna(0)
    assert held.iloc[0] == 0 != held.iloc[-1]
    assert 0 < (result.weights("alone") - result.weights("pca")).abs().max().max() < 0.1
    assert audit(returns_panel(table), strategies, cuts=1, **options)
