import pickle

import numpy as np
import pytest
import statsmodels.api as sm

from factorsieve import InputError, Strategy, backtest
from factorsieve_plugins.allocators.min_variance import MinVariance
from factorsieve_plugins.generators.observed import Observed
from markets import returns_panel, returns_table

FACTORS = returns_table(3, seed=1).set_axis(["market", "size", "value"], axis=1)


def run(generator, allocator=None, **options):
    strategy = Strategy(generator=generator, selector="all", allocator=allocator or MinVariance())
    return backtest(returns_panel(**options), {"s": strategy}, start="2004-09", window=36)


def test_loadings_and_residuals_are_each_assets_regression():
    table = returns_table()
    table.iloc[5:9, 0] = np.nan
    panel = returns_panel(table, factors=FACTORS)
    model = Observed(columns=["value", "market"]).fit(panel, None, np.random.default_rng(0))
    factors = pickle.loads(pickle.dumps(model)).factors(panel)
    chosen = FACTORS[["value", "market"]]
    assert factors.names.tolist() == ["value", "market"]
    np.testing.assert_allclose(factors.covariance, chosen.cov())
    for asset in table:
        regression = sm.OLS(table[asset], sm.add_constant(chosen), missing="drop").fit()
        np.testing.assert_allclose(factors.loadings.loc[asset], regression.params.iloc[1:])
        np.testing.assert_allclose(factors.residuals[asset].dropna(), regression.resid, atol=1e-12)


def test_collinear_factors_work_and_are_recorded():
    result = run(Observed(), factors=FACTORS.assign(twice=2 * FACTORS["size"]))
    assert result.repairs["message"].str.contains("collinear").any()
    np.testing.assert_allclose(result.weights("s").sum(axis=1), 1)


@pytest.mark.parametrize(
    ("generator", "options", "message"),
    [
        (Observed(), {}, "needs observed factors"),
        (Observed(columns=["Size"]), {"factors": FACTORS}, "'Size'.*'market', 'size', 'value'"),
        (Observed(), {"factors": FACTORS.iloc[30:]}, "lack 10 of the window's periods"),
        (Observed(), {"factors": FACTORS, "allocator": "tangency"}, "portfolios"),
    ],
)
def test_what_cannot_work_is_refused(generator, options, message):
    with pytest.raises(InputError, match=message):
        run(generator, **options)
