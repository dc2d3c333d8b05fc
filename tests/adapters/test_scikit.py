import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn import covariance, decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from factorsieve import InputError, Strategy, backtest
from factorsieve.checks import conformance_test
from factorsieve_adapters.scikit import SklearnCovariance, SklearnGenerator
from factorsieve_adapters.wrapping import require
from factorsieve_plugins import PCA
from factorsieve_plugins.allocators.min_variance import MinVariance
from markets import returns_panel, returns_table

PANEL = returns_panel()
RETURNS = PANEL.returns.to_numpy()
SCORES = (RETURNS - RETURNS.mean(axis=0)) / RETURNS.std(axis=0, ddof=1)

pytestmark = pytest.mark.usefixtures("forked_kit")

test_kernel_conforms = conformance_test(
    SklearnGenerator(estimator=decomposition.KernelPCA(kernel="rbf"))
)


def factors_of(generator, panel=PANEL, seed=0):
    return generator.fit(panel, None, np.random.default_rng(seed)).factors(panel)


def test_scikit_learn_pca_gives_the_built_in_factors():
    ours = factors_of(PCA(factors=3))
    theirs = factors_of(SklearnGenerator(estimator="sklearn.decomposition:PCA", factors=3))
    for part in ("returns", "portfolios", "loadings", "residuals"):
        np.testing.assert_allclose(getattr(theirs, part), getattr(ours, part), atol=1e-10)


@pytest.mark.parametrize(
    "transformer",
    [
        decomposition.FactorAnalysis(2, random_state=0),
        decomposition.FastICA(2, random_state=0, tol=0.01),
        decomposition.KernelPCA(2, kernel="linear"),
        make_pipeline(decomposition.PCA(4), decomposition.TruncatedSVD(2, random_state=0)),
    ],
)
def test_a_linear_transformer_is_traded_exactly(transformer):
    factors = factors_of(SklearnGenerator(estimator=transformer))
    assert not hasattr(transformer, "n_features_in_")
    np.testing.assert_allclose(RETURNS @ factors.portfolios, factors.returns, atol=1e-14)
    correlations = np.corrcoef(transformer.fit(SCORES).transform(SCORES).T, factors.returns.T)
    np.testing.assert_allclose(np.abs(np.diag(correlations, 2)), 1, atol=1e-9)


def test_a_kernel_is_traded_through_mimicking_portfolios():
    kernel = decomposition.KernelPCA(2, kernel="rbf", gamma=0.01)
    factors = factors_of(SklearnGenerator(estimator=kernel))
    np.testing.assert_allclose(factors.portfolios.T @ factors.loadings, np.eye(2), atol=1e-9)
    np.testing.assert_allclose(factors.portfolios.abs().sum(), 1)
    design = np.column_stack([np.ones(len(SCORES)), kernel.fit_transform(SCORES)])
    unexplained = RETURNS - design @ np.linalg.lstsq(design, RETURNS)[0]
    np.testing.assert_allclose(factors.residuals, unexplained, atol=1e-10)


def test_only_an_unset_seed_comes_from_the_loop():
    def draw(seed, **arguments):
        name = "sklearn.random_projection:GaussianRandomProjection"
        generator = SklearnGenerator(estimator=name, arguments={"n_components": 2, **arguments})
        return factors_of(generator, seed=seed).returns

    assert draw(0).equals(draw(0))
    assert not draw(0).equals(draw(1))
    assert draw(0, random_state=5).equals(draw(1, random_state=5))


def test_a_backtest_with_gaps_records_what_was_mended():
    table = returns_table()
    table.iloc[10, 2] = table.iloc[55:, 3] = np.nan
    generator = SklearnGenerator(estimator=decomposition.FastICA(max_iter=1), factors=20)
    result = backtest(returns_panel(table), {"ica": Strategy(generator=generator)}, start="2004-05")
    assert np.isfinite(result.returns["ica"]).all()
    assert {
        "FastICA was used despite a ConvergenceWarning",
        "a factor was dropped, as the returns have too few dimensions",
        "a gap in the window took the asset's mean",
    } <= set(result.repairs["message"])


def test_objects_dump_alike_only_if_they_are_equal():
    def keys(changed):
        start = np.zeros((50, 50))
        start[25, 25] = changed
        generator = SklearnGenerator(estimator=decomposition.SparsePCA(V_init=start))
        assert pickle.loads(pickle.dumps(generator)) == generator
        return generator.model_dump_json(), generator.statistical_settings()

    assert keys(0) == keys(0)
    assert not set(keys(0)) & set(keys(1))
    fitted = SklearnGenerator(estimator=decomposition.PCA(2).fit(SCORES))
    assert fitted == SklearnGenerator(estimator=decomposition.PCA(2))
    assert "n_components=2" in json.loads(fitted.model_dump_json())["estimator"]


def test_an_object_dumps_the_same_in_another_process():
    code = """
import numpy as np
from sklearn import decomposition, pipeline, preprocessing
from factorsieve_adapters.scikit import SklearnGenerator
first = preprocessing.FunctionTransformer(np.tanh, np.clip, kw_args={"names": set("abcdef")})
last = decomposition.PCA(random_state=np.random.RandomState(0))
dump = SklearnGenerator(estimator=pipeline.make_pipeline(first, last)).model_dump_json()
"""
    exec(code, here := {})
    command, env = [sys.executable, "-c", code + "print(dump)"], {"PYTHONHASHSEED": "7"}
    assert subprocess.check_output(command, env=os.environ | env, text=True).strip() == here["dump"]


def test_editing_the_object_later_changes_nothing():
    generator = SklearnGenerator(estimator=(transformer := decomposition.PCA(2)))
    transformer.n_components = 4
    assert len(factors_of(generator).names) == 2


@pytest.mark.parametrize("name", ["LedoitWolf", "OAS", "EmpiricalCovariance"])
def test_covariances_agree_with_scikit_learn(name):
    ours = SklearnCovariance(estimator=f"sklearn.covariance:{name}").estimate(PANEL, None, None)
    np.testing.assert_allclose(ours, getattr(covariance, name)().fit(RETURNS).covariance_)
    assert ours.index.equals(PANEL.assets)


def test_a_standardised_covariance_is_rescaled():
    lasso, scale = covariance.GraphicalLasso(alpha=0.2), RETURNS.std(axis=0, ddof=1)
    ours = SklearnCovariance(estimator=lasso, standardise=True).estimate(PANEL, None, None)
    np.testing.assert_allclose(ours, lasso.fit(SCORES).covariance_ * np.outer(scale, scale), 1e-6)


def test_a_nested_skfolio_covariance_drives_minimum_variance():
    from skfolio.moments import DenoiseCovariance, GerberCovariance

    ours = SklearnCovariance(
        estimator="skfolio.moments:DenoiseCovariance",
        arguments={"covariance_estimator": {"use": "skfolio.moments:GerberCovariance"}},
    )
    strategy = Strategy(generator=None, allocator=MinVariance(covariance=ours))
    weights = backtest(PANEL, {"low": strategy}, start="2004-12").weights("low").iloc[-1]
    matrix = DenoiseCovariance(GerberCovariance()).fit(RETURNS - RETURNS.mean(axis=0)).covariance_
    expected = np.linalg.solve(matrix, np.ones(len(matrix)))
    np.testing.assert_allclose(weights, expected / expected.sum(), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": "sklearn.decomposition:PCB"}, "PCB' cannot be built"),
        ({"arguments": {"components": 2}}, "unexpected keyword argument 'components'"),
        ({"estimator": covariance.OAS}, "no method 'transform'"),
        ({"estimator": decomposition.PCA(), "arguments": {"whiten": True}}, "on the object"),
        ({"estimator": FunctionTransformer(lambda x: x)}, "cannot be pickled"),
        ({"arguments": {"rotation": object()}}, "arguments.rotation"),
    ],
)
def test_mistakes_are_explained_before_any_work(settings, message):
    with pytest.raises(InputError, match=message):
        SklearnGenerator(**settings).check(PANEL)


def test_a_transformer_is_no_covariance():
    with pytest.raises(InputError, match="sets no 'covariance_'"):
        SklearnCovariance(estimator=decomposition.PCA()).estimate(PANEL, None, None)


def test_a_missing_library_names_its_extra():
    with pytest.raises(InputError, match=r"pip install '\.\[gluonts\]'"):
        require("gluonts.absent", "gluonts")
