import numpy as np
import pytest
from sklearn import decomposition

from factorsieve import Strategy, backtest
from factorsieve_plugins.allocators.min_variance import MinVariance
from factorsieve_plugins.generators.pca import PCA
from factorsieve_plugins.generators.sparse_pca import SparsePCA, sparse_components
from markets import returns_panel, returns_table

TABLE = returns_table(30, 80)
SCORES = ((TABLE - TABLE.mean()) / TABLE.std()).to_numpy()


def factors_of(generator):
    panel = returns_panel(TABLE)
    return generator.fit(panel, None, np.random.default_rng(0)).factors(panel)


@pytest.mark.parametrize("alpha", [0.1, 0.5, 1.0, 2.0, 4.0])
def test_the_objective_matches_scikit_learns(alpha):
    theirs = decomposition.SparsePCA(3, alpha=alpha, method="cd", random_state=0).fit(SCORES)
    (u,), (v,) = sparse_components(SCORES, 3, np.array([alpha]), 1000, 1e-8)
    objective = np.square(SCORES - u.T @ v).sum() / 2 + alpha * np.abs(v).sum()
    assert np.linalg.norm(u, axis=1).max() <= 1 + 1e-12
    # The problem is not convex, so the two may end in different minima. Ours must be one.
    assert objective <= theirs.error_[-1] * 1.001
    theirs.set_params(U_init=u.T.copy(), V_init=v.copy(), max_iter=20).fit(SCORES)
    assert theirs.error_[-1] == pytest.approx(objective, rel=1e-6)


@pytest.mark.parametrize("periods", [25, 80])
def test_the_components_solve_the_lasso_of_each_penalty(periods):
    alphas, scores = np.array([0.3, 1.5, 3.0]), SCORES[:periods]
    for alpha, u, v in zip(alphas, *sparse_components(scores, 3, alphas, 1000, 1e-12), strict=True):
        lasso = decomposition.sparse_encode(scores.T, u, algorithm="lasso_lars", alpha=alpha)
        np.testing.assert_allclose(v, lasso.T, atol=1e-3)
        assert (v == 0).any()


@pytest.mark.parametrize("periods", [25, 80])
def test_components_that_empty_are_revived_alike_in_any_order_of_the_assets(periods):
    table = TABLE[:periods]
    scores = ((table - table.mean()) / table.std()).to_numpy()
    alphas = np.sqrt(periods - 1) * np.array([0.5, 0.7, 0.9])
    _, plain = sparse_components(scores, 5, alphas, 1000, 1e-8)
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(scores.shape[1])
        _, shuffled = sparse_components(scores[:, order], 5, alphas, 1000, 1e-8)
        np.testing.assert_allclose(np.abs(shuffled), np.abs(plain[..., order]), atol=1e-6)


def test_without_a_penalty_it_is_pca():
    sparse, plain = factors_of(SparsePCA(factors=3, alphas=[0])), factors_of(PCA(factors=3))
    np.testing.assert_allclose(sparse.residuals, plain.residuals, atol=1e-10)


def test_the_papers_grid():
    assert len(SparsePCA().grid) == 17


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alphas": [50]}, "the penalty left no component"),
        ({"alphas": [0.1], "max_iterations": 2}, "before it had converged"),
    ],
)
def test_fallbacks_are_recorded(settings, message):
    strategy = Strategy(generator=SparsePCA(**settings), selector="all", allocator=MinVariance())
    result = backtest(returns_panel(TABLE), {"s": strategy}, start="2006-07", window=60)
    assert result.repairs["message"].str.contains(message).any()
    np.testing.assert_allclose(result.weights("s").sum(axis=1), 1)
