from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorsieve import (
    Allocator,
    CostModel,
    CostRates,
    Ensemble,
    Factors,
    Generator,
    InputError,
    Result,
    Strategy,
    backtest,
    combine,
)
from fixed_weights import hold
from markets import month_ends, returns_panel, returns_table, stock_panel, stock_table

VIEWS = ("leg", "sector", "factor")


class TwoFactors(Allocator):
    """Twice the first factor, less the second."""

    @property
    def needs(self):
        return frozenset({"factors", "portfolios"})

    def allocate(self, panel, factors, forecast, chosen):
        return factors.portfolios.iloc[:, :2] @ np.array([2, -1])


class OnlyReturns(Generator):
    """It does not say that it lacks portfolios and loadings."""

    def fit(self, panel, previous, rng):
        return self

    def factors(self, panel):
        return Factors(panel.returns.iloc[:, :2])


class Equally(Allocator):
    def allocate(self, panel, factors, forecast, chosen):
        return pd.Series(1 / len(panel.assets), panel.assets)


class EveryCost(CostModel):
    def rates(self, panel, capital):
        return CostRates(0.001, 0.002, 0.01, 0.012)


def assert_adds_up(result):
    summary = result.summary()
    for name in result.returns:
        for by in VIEWS:
            parts = result.attribution(name, by)
            assert np.abs(parts.sum(axis=1) - result.returns[name]).max() < 1e-12
            assert not parts.isna().any(axis=None)
        totals = result.contributions(name, "leg").sum()
        assert totals["return"] == pytest.approx(summary["annual_return"][name], abs=1e-12)
        assert totals["risk"] == pytest.approx(summary["volatility"][name], abs=1e-9)


@pytest.fixture(scope="module")
def table():
    """Stocks that come and go, and that change their sector."""
    table = stock_table(assets=30, periods=40, characteristics=3)
    return table.assign(sector=np.select([table["c1"] > 0.5, table["c1"] < -0.5], ["a", "b"], None))


@pytest.fixture(scope="module")
def result(table):
    series = returns_table(assets=3, periods=45)
    panel = stock_panel(
        table, benchmark=series.iloc[:, 0], factors=series.iloc[:, 1:], risk_free=0.03
    )
    plain = {"selector": "all", "allocator": "tangency"}
    strategies = {
        "managed": Strategy(generator="managed", **plain),
        "twin": Strategy(generator="managed", selector="all", allocator=TwoFactors()),
        "slow": Strategy(generator={"use": "pca", "factors": 2}, rebalance_every=3, **plain),
        "observed": Strategy(generator="observed", selector="all", allocator="min_variance"),
        "alike": Ensemble(members=["managed", "twin"], combiner="equal_weight"),
        "mix": Ensemble(members=["alike", "slow", "benchmark"], combiner="equal_weight"),
    }
    return backtest(panel, strategies, start="2002-01", delay=1, costs=EveryCost())


def test_legs_cash_and_costs_by_hand():
    panel = returns_panel(
        {"A": [0, 0.11], "B": [0, 0.05]}, risk_free=pd.Series(0.01, month_ends(2))
    )
    done = backtest(panel, {"s": hold(A=1, B=-0.25)}, start="2000-02", costs=EveryCost())
    expected = {
        "long": 0.1,
        "short": -0.01,
        "risk-free": 0.01,
        "spread cost": -0.0015 * 1.1,
        "impact cost": -0.01125 * 1.1,
        "borrow cost": -0.00025,
    }
    assert done.attribution("s", "leg").iloc[0].to_dict() == pytest.approx(expected)
    assert done.exposure("s").iloc[0].to_dict() == pytest.approx(
        {"long": 1, "short": -0.25, "positions": 2, "net": 0.75, "gross": 1.25, "frozen": 0}
    )


def test_the_parts_add_up_with_schedules_a_delay_and_ensembles(result, tmp_path):
    assert_adds_up(result)
    result.save(tmp_path)
    assert Result.load(tmp_path).attribution("mix").equals(result.attribution("mix"))
    both = {"both": Ensemble(members=["managed", "slow"])}
    combined = combine({"a": result}, both, cost_bps=5)
    assert_adds_up(combined)
    assert "slow: f1" in combined.attribution("both")
    with pytest.raises(InputError, match="no exposure of 'both' by beta"):
        combined.exposure("both", "beta")


def test_factors_that_are_only_returns_leave_everything_specific():
    strategy = Strategy(generator=OnlyReturns(), selector="all", allocator=Equally())
    done = backtest(returns_panel(returns_table(4, 40)), {"s": strategy}, start="2003-01")
    assert_adds_up(done)
    np.testing.assert_allclose(done.attribution("s", "factor")["specific"], done.gross_returns["s"])


def test_a_result_of_format_1_has_legs_and_costs():
    old = Result.load(Path(__file__).parents[2] / "fixtures/format1/result")
    assert_adds_up(old)
    assert {"long", "short"} <= set(old.attribution("a", "leg"))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([1, 2]), st.sampled_from([1, 9]))
def test_the_parts_add_up_through_gaps_write_offs_and_ruin(seed, every, leverage):
    rng = np.random.default_rng(seed)
    returns = pd.DataFrame(rng.normal(0, 0.1, (14, 3)), month_ends(14), list("ABC"))
    returns.iloc[3 : rng.integers(4, 12), 0] = np.nan
    done = backtest(
        returns_panel(returns, risk_free=0.05),
        {"s": hold(A=0.5, B=-leverage, C=0.7)},
        start="2000-02",
        rebalance_every=every,
        missing_return=-0.3,
    )
    assert_adds_up(done)


def test_a_position_counts_in_the_sector_that_it_had_then(result, table):
    sectors = table.fillna({"sector": "none"}).set_index(["date", "asset"])["sector"]
    sectors = sectors.unstack().ffill().stack()
    held = result.holdings("slow").dropna()
    held = held.join(sectors.rename("sector"), on=["date", "asset"])
    assert held.groupby("asset")["sector"].nunique().max() > 1
    held["earned"] = held["weight"] * (held["return"] - result.market["risk_free"].iloc[0])
    sums = held.groupby(["sector", "date"])[["weight", "earned"]].sum().loc["a"]
    assert np.allclose(result.exposure("slow", "sector")["a"][sums.index], sums["weight"])
    ends = sums.index + pd.offsets.MonthEnd()
    assert np.allclose(result.attribution("slow", "sector")["a"][ends], sums["earned"])


def test_a_mix_of_factors_is_attributed_to_them():
    panel = returns_panel(returns_table())
    pca = {"use": "pca", "factors": 3}
    strategies = {"s": Strategy(generator=pca, selector="all", allocator=TwoFactors())}
    strategies["mix"] = Ensemble(members=["s"])
    done = backtest(panel, strategies, start="2004-01", refit_every=99, cost_bps=0)
    rows = done.factors.query("part == 'portfolios'")
    portfolios = rows.pivot(index="name", columns="factor", values="value")
    earned = returns_table().loc[done.returns.index] @ portfolios
    for name in strategies:
        parts = done.attribution(name).reindex(columns=[*earned, "specific"], fill_value=0)
        assert np.allclose(parts, earned.assign(specific=0) * [2, -1, 0, 0], atol=1e-5)


def test_factors_that_cannot_be_traded_earn_their_regression_returns():
    returns = returns_table()
    panel = returns_panel(returns, factors=returns_table(assets=2, seed=1))
    strategy = Strategy(generator="observed", selector="all", allocator="min_variance")
    done = backtest(panel, {"s": strategy}, start="2004-01", refit_every=99)
    loadings, weights = done.loadings("s"), done.weights("s").iloc[0]
    slopes = np.linalg.lstsq(loadings, returns.loc["2004-01-31"])[0]
    expected = weights @ loadings * slopes
    assert np.allclose(done.attribution("s").iloc[0][expected.index], expected, rtol=1e-3)


def test_an_ensemble_of_one_fit_has_its_factors(result):
    assert {"c1", "c2", "specific"} <= set(result.attribution("alike"))
    assert {"managed: c1", "slow: f1"} <= set(result.attribution("mix"))
    risk = result.contributions("alike")["risk"]
    assert abs(risk["specific"]) < 0.1 * risk.sum()


def test_beta_and_characteristics_against_pandas(result, table):
    date = pd.Timestamp("2002-09-30")
    weights = result.holdings("managed").set_index(["date", "asset"])["weight"][date]
    ranks = table[table["date"] == date].set_index("asset")["c2"].rank()
    expected = (weights * (2 * ranks / (ranks.count() + 1) - 1)).sum()
    found = result.exposure("managed", "characteristic").loc[date, "c2"]
    assert found == pytest.approx(expected, abs=1e-6)

    returns = returns_table()
    done = backtest(returns_panel(returns), {"s": hold(A001=1, A002=-0.5)}, start="2004-01")
    past = returns.loc[:"2004-03"].tail(36)
    betas = np.polyfit(past.mean(axis=1), past[["A001", "A002"]], 1)[0]
    assert done.exposure("s", "beta").loc["2004-03-31", "beta"] == pytest.approx(
        betas @ [1, -0.5], abs=1e-6
    )


def test_drawdowns_months_and_years_by_hand():
    returns = [0, -0.2, 0.25, 0.1, -0.5, -0.1, *[0.0] * 6, 0.5]
    done = backtest(returns_panel({"A": returns}), {"s": hold(A=1)}, start="2000-02", cost_bps=0)
    worst, first = done.drawdowns("s").to_dict("records")
    dates = month_ends(13)
    assert [worst["depth"], first["depth"]] == pytest.approx([0.55, 0.2])
    assert [*worst.values()][1:] == [dates[3], dates[5], pd.NaT, 9]
    assert [*first.values()][1:] == [dates[0], dates[1], dates[2], 2]
    assert done.calendar_returns()["s"].tolist() == pytest.approx([-0.505, 0.5])
    assert done.calendar_returns("month")["s"]["2000-05"] == pytest.approx(-0.5)


def test_wrong_names_are_refused(result):
    with pytest.raises(InputError, match="sector"):
        result.attribution("slow", "sectors")
    with pytest.raises(InputError, match="has no 'slw'"):
        result.exposure("slw")
