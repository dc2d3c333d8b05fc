import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorsieve import Strategy, backtest
from factorsieve.checks import audit
from factorsieve_plugins import Series
from factorsieve_plugins.generators.backfill import backfilled
from planted import Autoregressive, factor_panel, planted_returns

RIDGE = Strategy(generator="series", allocator="tangency", selector="all")


def ragged():
    table = planted_returns(0, factors=6, periods=120)
    table.iloc[:55, 1] = table.iloc[90:, 2] = table.iloc[70:73, 3] = np.nan
    return table


def test_under_tangency_it_is_ridge_tangency_on_the_columns():
    table = planted_returns(0, periods=70)
    weights = backtest(factor_panel(table), {"s": RIDGE}, start="1975").weights("s")
    past = table.loc[: weights.index[0]]
    left, sizes, right = np.linalg.svd(past - past.mean(), full_matrices=False)
    specific = (past - sizes[0] * np.outer(left[:, 0], right[0])).var().median()
    exact = np.linalg.solve(past.cov() + specific * np.eye(8), past.mean())
    np.testing.assert_allclose(weights.iloc[0], 2 * exact / np.abs(exact).sum())


def test_a_series_is_held_only_while_it_has_returns_and_enough_of_a_past():
    table, strategy = ragged(), Strategy(generator="series", forecaster=Autoregressive())
    result = backtest(factor_panel(table), {"s": strategy, "ridge": RIDGE}, start="1975")
    for name in result.returns:
        held = result.weights(name).ne(0)
        assert not held.loc[: table.index[82], "f01"].any()
        assert held.loc[table.index[83] :, "f01"].any()
        assert not held.loc[table.index[95] :, "f02"].any()
        assert held.loc[table.index[73] : table.index[82], "f03"].any()
    assert result.repairs["message"].str.contains("missing past").any()


def test_a_late_series_leaves_the_others_history_alone():
    table = ragged()[:89]
    panel = factor_panel(table)
    history = Series().fit(panel, None, None).factors(panel).returns
    assert history.shape == table.shape
    np.testing.assert_allclose(history.where(table.notna().to_numpy()), table)


def test_it_does_not_look_ahead():
    strategy = Strategy(generator="series", forecaster=Autoregressive())
    assert audit(
        factor_panel(ragged()), {"s": strategy}, start="1976-10", end="1977-09", refit_every=4
    )


def test_the_filled_past_keeps_volatility_correlation_and_persistence():
    whole = planted_returns(0, factors=20, periods=600, rho=0.3, correlation=0.6).to_numpy()
    cut = whole.copy()
    cut[:450, 10:] = np.nan
    filled = backfilled(cut, 60)

    def moments(values):
        late = values[:, 10:]
        correlations = np.corrcoef(values.T)[10:]
        persistence = np.mean([np.corrcoef(x[1:], x[:-1])[0, 1] for x in late.T])
        volatility = np.mean(late.std(axis=0) / whole[:, 10:].std(axis=0))
        return [volatility, correlations[:, :10].mean(), correlations[:, 10:].mean(), persistence]

    assert moments(filled) == pytest.approx(moments(whole), abs=0.06)


def test_a_short_lucky_record_does_not_pass_for_a_long_one():
    values = np.random.default_rng(0).normal(0, 0.02, (600, 2))
    values[-20:, 1] += 0.03 - values[-20:, 1].mean()
    values[:-20, 1] = np.nan
    assert backfilled(values, 60)[:-20, 1].mean() == pytest.approx(0.03 * 20 / 80, abs=0.002)


@settings(max_examples=30)
@given(st.integers(0, 10_000), st.floats(0, 0.9), st.booleans())
def test_any_gaps_are_filled_and_what_is_known_stays(seed, share, constant):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 0.02, (20, 4))
    values[:, 0] = 0.01 if constant else values[:, 0]
    values[2:][rng.random((18, 4)) < share] = np.nan
    filled = backfilled(values, 60)
    assert np.abs(filled).max() < 1
    np.testing.assert_array_equal(filled[np.isfinite(values)], values[np.isfinite(values)])
