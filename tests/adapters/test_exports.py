import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
import quantstats

from factorsieve import Ensemble, InputError, Result, Strategy, backtest
from factorsieve_adapters import read_panel
from factorsieve_adapters.exports import CASH, to_quantstats, to_skfolio
from fixed_weights import hold
from markets import month_ends, returns_panel, returns_table, stock_panel, stock_table


def run(table, **options):
    strategies = {
        "pca": Strategy(generator={"use": "pca", "factors": 3}),
        "equal": Strategy(allocator="equal_weight"),
        "mix": Ensemble(members=["pca", "equal"]),
    }
    return backtest(returns_panel(table, **options), strategies, start=table.index[30], cost_bps=20)


@pytest.fixture(scope="module")
def monthly():
    """With a moving risk-free rate, a benchmark and a delisting."""
    table = returns_table()
    rate = pd.Series(np.linspace(0.001, 0.004, len(table)), table.index)
    benchmark = table.mean(axis=1)
    table.iloc[45:, 0] = np.nan
    return run(table, risk_free=rate, benchmark=benchmark)


@pytest.fixture(scope="module")
def weekly():
    return run(returns_table().set_axis(pd.date_range("2020-01-03", periods=60, freq="W-FRI")))


@pytest.mark.parametrize("gross", [False, True])
@pytest.mark.parametrize("name", ["pca", "mix"])
def test_skfolio_recomputes_our_returns_from_the_holdings(monthly, name, gross):
    portfolio, ours = to_skfolio(monthly, name, gross=gross), monthly.summary(gross=gross).loc[name]
    np.testing.assert_allclose(portfolio.returns, monthly.between(gross=gross)[name], atol=1e-14)
    assert list(portfolio.returns_df.index) == list(monthly.returns.index)
    assert portfolio.annualized_standard_deviation == pytest.approx(ours["volatility"])
    assert portfolio.max_drawdown == pytest.approx(ours["max_drawdown"])
    assert portfolio.annualized_sharpe_ratio == pytest.approx(ours["sharpe"], rel=0.01)
    excess = to_skfolio(monthly, name, gross=gross, excess=True)
    assert excess.annualized_sharpe_ratio == pytest.approx(ours["sharpe"])


@pytest.mark.parametrize(
    ("prices", "weight"), [([1, 1, *[np.nan] * 5, 2, 2], 0.5), ([1, 1, 0.5, *[1] * 6], 3)]
)
def test_skfolio_has_what_a_write_off_recovers_and_stops_at_ruin(prices, weight):
    table = pd.DataFrame({"A": prices, "B": 1.0}, month_ends(9))
    panel = read_panel(table, kind="prices", risk_free=0.03)
    result = backtest(panel, {"s": hold(A=weight)}, start="2000-02")
    assert result.returns["s"].abs().max() > 0.4
    np.testing.assert_allclose(to_skfolio(result, "s").returns, result.returns["s"], atol=1e-14)


def test_skfolio_gets_the_weights_and_the_frequency_of_a_saved_result(weekly, tmp_path):
    weekly.save(tmp_path / "run")
    portfolio = to_skfolio(Result.load(tmp_path / "run"), "pca")
    ours, theirs = weekly.weights("pca")[:-1], portfolio.weights_per_observation
    np.testing.assert_allclose(theirs[ours.columns], ours)
    np.testing.assert_allclose(theirs[CASH], 1 - ours.sum(axis=1), atol=1e-14)
    assert portfolio.annualized_sharpe_ratio == pytest.approx(weekly.summary()["sharpe"]["pca"])


@pytest.mark.parametrize("metric", ["sharpe", "sortino", "omega", "volatility", "cagr"])
@pytest.mark.parametrize("fixture", ["monthly", "weekly"])
def test_quantstats_agrees_with_the_summary(request, fixture, metric):
    result = request.getfixturevalue(fixture)
    theirs = to_quantstats(result, "pca").apply(getattr(quantstats.stats, metric))
    assert theirs == pytest.approx(result.summary().loc["pca", metric])


def test_a_quantstats_report_is_annualised_and_has_the_benchmark(monthly):
    table = to_quantstats(monthly, "pca").apply(quantstats.reports.metrics, display=False)
    assert table.shape[1] == 2
    sharpe = float(table.loc["Sharpe", "Strategy"])
    assert sharpe == pytest.approx(monthly.summary()["sharpe"]["pca"], abs=0.005)


@pytest.mark.filterwarnings("ignore")
def test_a_tear_sheet_takes_a_moving_risk_free_rate(monthly, tmp_path):
    matplotlib.use("Agg")
    to_quantstats(monthly, "pca").apply(quantstats.reports.html, output=tmp_path / "sheet.html")
    sharpe = re.search(
        r"<td>Sharpe</td>.*?<td>([-.\d]+)</td></tr>", (tmp_path / "sheet.html").read_text("utf-8")
    )
    assert float(sharpe[1]) == pytest.approx(monthly.summary()["sharpe"]["pca"], abs=0.01)


def test_a_window_is_not_taken_for_the_frequency(monthly):
    data = to_quantstats(monthly, "pca")
    assert data.apply(quantstats.stats.rolling_greeks, periods=6)["beta"].count() == 25
    own = quantstats.stats.rolling_greeks(data.returns, data.benchmark)
    assert data.apply(quantstats.stats.rolling_greeks).equals(own)


@pytest.mark.parametrize("export", [to_skfolio, to_quantstats])
def test_an_unknown_strategy_gets_a_suggestion(monthly, export):
    with pytest.raises(InputError, match="Did you mean 'mix'"):
        export(monthly, "mixx")


def test_skfolio_gets_the_right_holdings_after_a_period_without_returns():
    table = stock_table()
    table.loc[table["date"] == "2003-05-31", "next_return"] = np.nan
    result = backtest(stock_panel(table), {"s": Strategy(generator="managed")}, start="2003")
    assert pd.Timestamp("2003-06-30") not in result.returns.index
    np.testing.assert_allclose(to_skfolio(result, "s").returns, result.returns["s"], atol=1e-12)
