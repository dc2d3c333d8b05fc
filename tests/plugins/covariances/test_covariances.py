import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.covariance import LedoitWolf

from factorsieve import Factors, InputError, LowRankCovariance, Strategy, backtest
from factorsieve_plugins import PCA, Managed
from factorsieve_plugins.allocators.min_variance import MinVariance
from factorsieve_plugins.covariances.blend import Blend
from factorsieve_plugins.covariances.factor import FactorCovariance, soft_thresholded
from factorsieve_plugins.covariances.shrinkage import (
    LinearShrinkage,
    NonlinearShrinkage,
    SampleCovariance,
)
from markets import returns_panel, returns_table, stock_panel

ESTIMATORS = [
    SampleCovariance(),
    LinearShrinkage(),
    NonlinearShrinkage(),
    NonlinearShrinkage(standardise=True),
    FactorCovariance(),
    FactorCovariance(residuals="shrunk"),
    FactorCovariance(residuals="poet"),
    Blend(),
    Blend(factor_share=0),
]
SHAPES = [(12, 60), (40, 25), (24, 25)]


def dense(result):
    return result.dense() if isinstance(result, LowRankCovariance) else result


def estimate(estimator, table, factors=3, kappa=None):
    panel = returns_panel(table)
    if not estimator.needs:
        return estimator.estimate(panel, None, None)
    found = PCA(factors=factors, coverage=0.1).fit(panel, None, None).factors(panel)
    return dense(estimator.estimate(panel, found, found.names[:kappa]))


def textbook_qis(returns):
    """Ledoit and Wolf (2022), an eigenvalue at a time in real arithmetic."""
    n, p = len(returns) - 1, returns.shape[1]
    values, vectors = np.linalg.eigh(np.cov(returns, rowvar=False))
    c, inverse = p / n, 1 / values[max(0, p - n) :]
    h = min(c**2, c**-2) ** 0.35 / p**0.35
    shrunk = [1 / ((c - 1) * inverse.mean())] * (p - n) if p > n else []
    for x in inverse:
        spread = (inverse - x) ** 2 + (h * inverse) ** 2
        theta = np.mean(inverse * (inverse - x) / spread)
        amplitude = theta**2 + np.mean(h * inverse**2 / spread) ** 2
        mixed = amplitude if p > n else (1 - c) ** 2 + 2 * c * (1 - c) * theta + c**2 * amplitude
        shrunk.append(1 / (x * mixed))
    return vectors @ np.diag(np.array(shrunk) * values.sum() / sum(shrunk)) @ vectors.T


def test_sample_is_that_of_pandas():
    table = returns_table()
    np.testing.assert_allclose(estimate(SampleCovariance(), table), table.cov())


@pytest.mark.parametrize(("assets", "periods"), [*SHAPES, (1, 20)])
def test_linear_shrinkage_is_that_of_scikit_learn(assets, periods):
    table = returns_table(assets, periods)
    expected = LedoitWolf().fit(table).covariance_
    np.testing.assert_allclose(estimate(LinearShrinkage(), table), expected)


@pytest.mark.parametrize(("assets", "periods"), SHAPES)
def test_nonlinear_shrinkage_follows_the_published_formulas(assets, periods):
    table = returns_table(assets, periods)
    np.testing.assert_allclose(estimate(NonlinearShrinkage(), table), textbook_qis(table), 1e-6)
    expected = textbook_qis(table / table.std()) * np.outer(table.std(), table.std())
    found = estimate(NonlinearShrinkage(standardise=True), table)
    np.testing.assert_allclose(found, expected, 1e-6)


@pytest.mark.parametrize("kappa", [1, 2, 3])
def test_factor_covariance_is_truncated_pca_with_the_sample_variances(kappa):
    table = returns_table()
    values, vectors = np.linalg.eigh(table.corr())
    expected = (vectors * values)[:, -kappa:] @ vectors[:, -kappa:].T
    np.fill_diagonal(expected, 1)
    found = estimate(FactorCovariance(), table, kappa=kappa)
    np.testing.assert_allclose(found, expected * np.outer(table.std(), table.std()))


def test_chosen_factors_keep_what_they_explain_of_correlated_and_repeated_ones():
    table = returns_table(6, 80)
    history = table.iloc[:, :2].set_axis(["f", "g"], axis=1).assign(f_again=lambda x: 1e-4 * x.f)
    loadings = pd.DataFrame(np.arange(18).reshape(6, 3) / 10, table.columns, history.columns)
    residuals = returns_table(6, 80, seed=1)
    factors = Factors(history, loadings=loadings, residuals=residuals.iloc[:, ::-1])
    found = FactorCovariance().estimate(None, factors, pd.Index(["f_again", "f"]))
    common = history @ loadings.T
    slopes = common.apply(history.f.cov) / history.f.var()
    np.testing.assert_allclose(
        found.root @ found.root.T, np.outer(slopes, slopes) * history.f.var()
    )
    np.testing.assert_allclose(np.diag(found.dense()), common.var() + residuals.var())


def test_shrunk_residuals_run_from_the_sample_to_the_diagonal():
    table = returns_table()
    none, full = (FactorCovariance(residuals="shrunk", shrinkage=share) for share in (0, 1))
    np.testing.assert_allclose(estimate(none, table, kappa=1), table.cov())
    np.testing.assert_allclose(estimate(full, table), estimate(FactorCovariance(), table))


def test_poet_moves_correlations_towards_zero_by_the_threshold():
    covariance = np.array([[4, 1, -0.2], [1, 1, -0.3], [-0.2, -0.3, 1]])
    expected = [[4, 0.6, 0], [0.6, 1, -0.1], [0, -0.1, 1]]
    np.testing.assert_allclose(soft_thresholded(covariance, 0.2), expected, atol=1e-15)
    assert np.linalg.eigvalsh(soft_thresholded(np.ones((3, 3)), 1e-9))[0] > 1e-3


def test_blend_at_a_steady_volatility_averages_its_two_parts():
    table = returns_table()
    parts = [FactorCovariance(), NonlinearShrinkage(standardise=True)]
    expected = np.average([estimate(part, table) for part in parts], 0, [0.3, 0.7])
    found = estimate(Blend(recent_share=0, factor_share=0.3, oldest_weight=1), table)
    np.testing.assert_allclose(found, expected)


def test_a_wide_blend_is_low_rank_and_all_but_the_dense_one(monkeypatch):
    table = returns_table(assets=400)
    low_rank = estimate(Blend(), table)
    monkeypatch.setattr("factorsieve_plugins.covariances.blend._WIDE", 99)
    exact = estimate(Blend(), table)
    assert np.linalg.norm(low_rank - exact) < 0.01 * np.linalg.norm(exact)
    weights = np.linalg.solve(low_rank, np.ones(400))
    least = 1 / np.linalg.solve(exact, np.ones(400)).sum()
    assert weights @ np.asarray(exact) @ weights / weights.sum() ** 2 < 1.01 * least


def test_blend_rescales_by_the_latest_volatility():
    table = returns_table()
    table.iloc[-6:, 0] *= 5
    deviations = table - table.mean()
    squares = pd.concat([table.var().to_frame().T, deviations**2])
    moving = squares.ewm(alpha=0.06, adjust=False).mean().iloc[1:]
    volatility = np.sqrt((moving + table.var()) / 2).set_axis(table.index)
    today = volatility.iloc[-1] * (deviations / volatility).std()
    scores = deviations / volatility
    scores = (scores - scores.mean()).mul(0.3 ** np.linspace(0.5, 0, len(table)), axis=0)
    expected = textbook_qis(scores / scores.std()) * np.outer(today, today)
    np.testing.assert_allclose(estimate(Blend(factor_share=0), table), expected)
    assert today.iloc[0] > 1.1 * table.iloc[:, 0].std()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_gaps_that_break_the_pairwise_covariance(estimator):
    gap = np.nan  # The last period keeps all three listed.
    columns = {
        "A": [0.01, -0.01, gap, gap, 0.01, -0.01, 0],
        "B": [0.01, -0.01, 0.01, -0.01, gap, gap, 0],
        "C": [gap, gap, 0.01, -0.01, -0.01, 0.01, 0],
    }
    assert np.linalg.eigvalsh(pd.DataFrame(columns).cov())[0] < 0
    found = estimate(estimator.model_copy(update={"coverage": 0.5}), columns, factors=1)
    assert found.index.tolist() == ["A", "B", "C"]
    assert np.linalg.eigvalsh(found)[0] > -1e-18


def test_an_asset_with_gaps_keeps_its_own_variance():
    table = returns_table()
    table.iloc[5:15, 0] = np.nan
    np.testing.assert_allclose(np.diag(estimate(SampleCovariance(), table)), table.var())


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@given(assets=st.integers(1, 20), periods=st.integers(6, 20), seed=st.integers(0, 999))
def test_any_window_gives_a_positive_semi_definite_matrix(estimator, assets, periods, seed):
    table = returns_table(assets, periods, seed).assign(twin=lambda x: x["A000"])
    table.iloc[1 + seed % (periods - 2), 1 :: 1 + seed % 5] = np.nan if seed % 2 else 0.0
    found = estimate(estimator, table).to_numpy()
    np.testing.assert_allclose(found, found.T, atol=1e-15)
    assert np.linalg.eigvalsh(found)[0] > -1e-12
    assert (np.diag(found) > 0).all()


@pytest.mark.parametrize("estimator", [SampleCovariance(), FactorCovariance(), Blend()], ids=repr)
def test_a_short_history_is_left_out_and_recorded(estimator):
    table = returns_table(periods=40)
    table.iloc[:25, 0] = np.nan
    allocator = MinVariance(covariance=estimator)
    strategy = Strategy(generator=PCA(factors=2, coverage=0.2), selector="all", allocator=allocator)
    result = backtest(returns_panel(table), {"s": strategy}, start=table.index[-2])
    assert "A000" not in result.weights("s")
    assert result.repairs.message.str.contains("left out of the covariance").any()


def test_no_usable_asset_names_the_remedy():
    with pytest.raises(InputError, match="coverage"):
        estimate(SampleCovariance(), {"A": [0.01] * 6, "B": [0.02] * 6})


@pytest.mark.parametrize("estimator", [FactorCovariance(), Blend()], ids=repr)
def test_a_generator_of_characteristics_serves_too(estimator):
    panel = stock_panel().until("2003-01", window=24)
    factors = Managed().fit(panel, None, None).factors(panel)
    found = dense(estimator.estimate(panel, factors, factors.names[:2]))
    assert found.index.isin(factors.loadings.index).all()
    assert np.linalg.eigvalsh(found)[0] > 0
