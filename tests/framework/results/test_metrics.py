import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from factorsieve import InputError, Strategy, backtest
from factorsieve.results.metrics import alphas, performance
from markets import month_ends, returns_panel


def monthly(values, **options):
    return performance(pd.Series(values, month_ends(len(values))), 12, **options)


def test_cagr_counts_periods():
    assert monthly([0.01] * 24)["cagr"] == pytest.approx(0.126825, abs=1e-6)


def test_drawdown_includes_an_opening_loss():
    assert monthly([-0.2, 0.1, -0.05])["max_drawdown"] == pytest.approx(0.2)


def test_sortino_divides_by_the_downside_deviation():
    metrics = monthly([0.04, -0.02, 0.03, -0.01])
    assert metrics["sortino"] == pytest.approx(3.098387, abs=1e-6)
    assert metrics["omega"] == pytest.approx(7 / 3)


def test_rounding_residue_is_no_volatility():
    metrics = monthly([0.1, 0.1, 0.1])
    assert metrics["volatility"] == 0
    assert np.isnan(metrics["sharpe"])


def test_a_yearly_rate_is_compounded_down():
    panel = returns_panel({"A": [0.0, 0.02, 0.0, 0.04]}, risk_free=0.06)
    result = backtest(panel, {"s": Strategy(allocator="equal_weight")}, start="2000-02", cost_bps=0)
    assert result.market["risk_free"].iloc[0] == pytest.approx(0.004868, abs=1e-6)
    assert result.summary().loc["s", "sharpe"] == pytest.approx(2.621017, abs=1e-6)


def test_alphas_match_statsmodels():
    rng, dates = np.random.default_rng(0), month_ends(150)
    factors = pd.DataFrame(rng.normal(0.004, 0.03, (150, 3)), dates, ["a", "b", "c"])
    excess = 0.003 + factors @ [1.0, 0.5, -0.3] + rng.normal(0, 0.01, 150)
    factors.iloc[140:, 2] = np.nan
    table = alphas(excess, factors, 12)
    for count, name in enumerate(factors, 1):
        design = sm.add_constant(factors.iloc[:, :count])
        fit = sm.OLS(excess, design, missing="drop").fit(cov_type="HAC", cov_kwds={"maxlags": 4})
        expected = [12 * fit.params["const"], fit.tvalues["const"], fit.nobs]
        assert table.loc[name].tolist() == pytest.approx(expected)


def test_beta_alpha_and_sub_periods():
    index = pd.Series(np.random.default_rng(1).normal(0.01, 0.04, 36), month_ends(36))
    panel = returns_panel(
        {"A": (0.002 + 1.5 * index).tolist()}, benchmark=index, factors=index.to_frame("index")
    )
    result = backtest(panel, {"s": Strategy(allocator="equal_weight")}, start="2000-02", cost_bps=0)
    assert result.summary().loc["s", ["beta", "alpha"]].tolist() == pytest.approx([1.5, 0.024])
    assert result.alphas().loc[("s", "index"), "alpha"] == pytest.approx(0.024)
    year = (1.002 + 1.5 * index["2001"]).prod() - 1
    assert result.summary(2001, 2001).loc["s", "total_return"] == pytest.approx(year)
    with pytest.raises(InputError, match="No return lies between"):
        result.summary(2010)
