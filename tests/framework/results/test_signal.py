import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from factorsieve import InputError, Strategy, backtest
from factorsieve.results import Signal
from markets import month_ends, stock_panel, stock_table


@pytest.fixture(scope="module", params=[(1, 0), (3, 1)])
def result(request):
    every, delay = request.param
    strategies = {"s": Strategy(generator="managed"), "equal": Strategy(allocator="equal_weight")}
    return backtest(stock_panel(), strategies, start="2002-01", rebalance_every=every, delay=delay)


def test_the_information_coefficient_is_spearmans_on_the_datas_own_returns(result):
    following = stock_table().pivot(index="date", columns="asset", values="next_return")
    trades, signal = result.weights("s").index, result.signal("s")
    for date, end in zip(trades, [*trades[1:], pd.Timestamp.max], strict=True):
        earned = (1 + following[(following.index >= date) & (following.index < end)]).prod(
            min_count=1
        )
        expected = result.expected_returns.query("date == @date").set_index("asset")["expected"]
        pair = pd.concat([expected, earned], axis=1).dropna().to_numpy()
        assert signal.information_coefficient[date] == pytest.approx(spearmanr(pair)[0], abs=1e-9)
    assert len(signal.information_coefficient) == len(trades)


def test_ties_gaps_deciles_and_decay():
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([month_ends(30), range(50)], names=["date", "asset"])
    expected = rng.normal(size=(30, 50))
    # Each outcome is the return that was expected two periods before.
    rows = pd.DataFrame(
        {"expected": expected.ravel(), "outcome": np.roll(expected, 2, 0).ravel()}, cells
    ).reset_index()
    signal = Signal(rows)
    assert signal.decay[2] == pytest.approx(1)
    assert signal.decay.drop(2).abs().max() < 0.1
    groups = rows.groupby("date")["expected"].transform(lambda x: pd.qcut(x, 10, labels=False))
    means = rows.groupby(["date", groups])["outcome"].mean().unstack()
    assert np.allclose(signal.deciles, means, atol=1e-6)
    assert signal.summary()["spread"] == pytest.approx((means[9] - means[0]).mean(), abs=1e-6)

    rows = rows.round({"expected": 0}).assign(outcome=rows["outcome"].mask(rows.index % 7 == 0))
    known = rows.dropna().groupby("date")[["expected", "outcome"]]
    assert np.allclose(Signal(rows).information_coefficient, known.apply(lambda x: spearmanr(x)[0]))


def test_forecast_and_realised_risk(result):
    risk, gross = result.risk("s"), result.gross_returns["s"]
    forecast = result.forecast_risk.set_index("date")["volatility"]
    standing = forecast.reindex(gross.index - pd.offsets.MonthEnd(), method="ffill").dropna()
    count = min(24, len(standing))
    assert risk["realised"].iloc[-1] == pytest.approx(gross[-count:].std() * 12**0.5)
    assert risk["forecast"].iloc[-1] == pytest.approx((standing[-count:] ** 2).mean() ** 0.5)


def test_a_strategy_that_expects_nothing_has_no_signal(result):
    with pytest.raises(InputError, match="no expected returns for 'equal'"):
        result.signal("equal")
    with pytest.raises(InputError, match="no forecast of risk"):
        result.risk("equal")
