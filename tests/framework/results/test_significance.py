import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

from factorsieve import Strategy, backtest, risk_table, top_loadings
from factorsieve.results.significance import difference, holm
from markets import null_pair, returns_panel, returns_table


@pytest.mark.parametrize("statistic", ["variance", "sharpe"])
@pytest.mark.parametrize("process", ["normal", "heavy tails", "autoregressive", "shared garch"])
def test_the_size_holds_on_null_data(statistic, process):
    rng, options = np.random.default_rng(0), {"block_sizes": [6], "resamples": 199}
    tests = [difference(*null_pair(rng, process), statistic, rng, **options) for _ in range(600)]
    assert 0.01 <= np.mean([test.p_value <= 0.05 for test in tests]) <= 0.08


def test_the_variance_test_holds_where_each_series_has_a_volatility_of_its_own():
    rng, options = np.random.default_rng(0), {"block_sizes": [6], "resamples": 199}

    def rejected(scale, samples):
        pairs = (null_pair(rng, "separate garch") for _ in range(samples))
        tests = [difference(scale * x, y, "variance", rng, **options) for x, y in pairs]
        return np.mean([test.p_value <= 0.05 for test in tests])

    assert rejected(1, 600) <= 0.07
    assert rejected(2, 50) >= 0.8


def test_on_normal_data_the_intervals_are_the_classical_ones():
    """With correlation ρ = 0.5 and Sharpe ratios of 0.25: Memmel's and Lo's standard errors."""
    rng, periods = np.random.default_rng(1), 600
    pairs = [null_pair(rng, "normal", periods) for _ in range(20)]

    def error(statistic, alone=False):
        options = {"block_sizes": [1], "resamples": 999}
        tests = [difference(x, None if alone else y, statistic, rng, **options) for x, y in pairs]
        return np.median([test.high - test.estimate for test in tests]) / 1.96 * np.sqrt(periods)

    assert error("variance") == pytest.approx(np.sqrt(4 * (1 - 0.5**2)), rel=0.05)
    assert error("sharpe") == pytest.approx(np.sqrt(1 + 0.25**2 * (1 - 0.5**2)), rel=0.05)
    assert error("sharpe", alone=True) == pytest.approx(np.sqrt(1 + 0.25**2 / 2), rel=0.05)
    x, y = pairs[0]
    assert difference(2 * x, y, "variance", rng).estimate == pytest.approx(
        np.log(4 * x.var() / y.var())
    )


def test_degenerate_series_claim_nothing():
    rng = np.random.default_rng(0)
    x, y = null_pair(rng, "normal")
    assert difference(x, x, "variance", rng).p_value == 1
    assert np.isnan(difference(x, np.zeros(120), "sharpe", rng).p_value)
    assert np.isnan(difference(x[:10], y[:10], "sharpe", rng).p_value)


def test_holm_matches_statsmodels():
    p_values = np.array([0.04, 0.001, 0.6, 0.02, 0.021, np.nan])
    np.testing.assert_allclose(holm(p_values)[:5], multipletests(p_values[:5], method="holm")[1])


def test_the_risk_table_stars_a_real_difference_only():
    table = returns_table(periods=150)
    same = {name: Strategy(allocator="equal_weight") for name in ("base", "same")}
    levered = Strategy(generator="pca", allocator={"use": "tangency", "gross": 8})
    result = backtest(returns_panel(table), same | {"levered": levered}, start="2003")
    cells = risk_table({"N = 12": result}, "base")["N = 12"]
    expected = f"{100 * np.sqrt(12) * table['2003':].mean(axis=1).std():.2f}"
    assert cells.loc[["base", "same"], "SD"].tolist() == [expected] * 2
    assert cells.loc["levered", "SD"].endswith("***")
    assert cells["RK"].tolist() == ["1", "1", "3"]


def test_top_loadings_carry_their_sectors():
    loadings = pd.DataFrame({"f1": [0.1, -0.9, 0.5]}, ["A", "B", "C"])
    table = top_loadings(loadings, pd.Series({"C": "oil", "B": "banks"}), count=2)
    assert table.values.tolist() == [["f1", 1, "B", -0.9, "banks"], ["f1", 2, "C", 0.5, "oil"]]
