"""What a forecaster earns under the default allocator."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from factorsieve import Factors, Forecaster, Generator, Result, Strategy, backtest
from planted import Autoregressive, Moving, factor_panel, normal_forecast, planted_returns


def run(table, **strategies):
    # Without costs the default trader holds the target too, but takes longer to find it.
    forecaster = {"use": "bootstrap", "resamples": 50}
    usual = {"generator": "series", "forecaster": forecaster, "trader": "direct"}
    strategies = {name: Strategy(**usual | parts) for name, parts in strategies.items()}
    return backtest(factor_panel(table), strategies, start="1975", cost_bps=0)


@pytest.fixture(scope="module")
def persistent():
    return run(
        planted_returns(0, periods=180, rho=0.25, sharpe=2),
        plain={},
        skilled={"forecaster": Autoregressive(), "trader": None},
        timid={"forecaster": Autoregressive(rho=0.025, with_mean=False)},
        guessing={"forecaster": Autoregressive(guessing=True)},
        plain_tangency={"allocator": "tangency", "selector": "all"},
        tangency={"forecaster": Autoregressive(), "allocator": "tangency", "selector": "all"},
    )


def test_skill_reaches_the_portfolio_however_timid_and_guessing_costs_little(persistent):
    sharpe = persistent.summary()["sharpe"]
    worth = sharpe["tangency"] - sharpe["plain_tangency"]
    assert worth > 1
    assert (sharpe[["skilled", "timid"]] - sharpe["plain"] > 0.8 * worth).all()
    assert sharpe["guessing"] > 0.97 * sharpe["plain"]


def test_the_result_shows_trust_growing_from_nothing_to_what_is_due(persistent, tmp_path):
    persistent.save(tmp_path)
    result = Result.load(tmp_path)
    skilled = result.trust("skilled")
    assert skilled.index.equals(result.decisions)
    assert skilled.iloc[0].to_dict() == pytest.approx({"center": 0, "spread": 0}, abs=1e-9)
    assert skilled["center"].iloc[-1] == pytest.approx(1, abs=0.35)
    assert result.trust("timid")["center"].iloc[-1] == pytest.approx(10, abs=3.5)
    assert result.trust("guessing")["center"].iloc[-1] == 0
    assert not result.trust("plain").any(axis=None)


def test_a_spread_that_knows_the_volatility_moves_risk_and_a_random_one_does_not():
    result = run(
        planted_returns(0, periods=150, sharpe=2, clustering=0.7),
        plain={},
        knows={"forecaster": Moving()},
        wide={"forecaster": Moving(multiple=3)},
        guessing={"forecaster": Moving(guessing=True)},
    )
    sharpe = result.summary()["sharpe"]
    assert sharpe["knows"] > 1.05 * sharpe["plain"]
    assert sharpe["wide"] == pytest.approx(sharpe["knows"], rel=1e-3)
    assert result.trust("knows")["spread"].iloc[-1] > 0.5
    assert result.trust("guessing")["spread"].iloc[-1] == 0
    assert not result.trust("knows")["center"].any()


@dataclass
class Renamed:
    names: list

    def factors(self, panel):
        portfolios = pd.DataFrame(np.eye(len(panel.assets))[:, : len(self.names)], panel.assets)
        portfolios = portfolios.set_axis(self.names, axis=1)
        return Factors(panel.returns @ portfolios, portfolios=portfolios)


class Renaming(Generator):
    """Each refit has other labels, and another number of factors."""

    def fit(self, panel, previous, rng):
        return Renamed([f"{panel.date.year} {k}" for k in range(7 + panel.date.year % 2)])


def test_trust_is_carried_across_refits_that_change_the_factors():
    table = planted_returns(1, periods=130, rho=0.3)
    trust = run(table, s={"generator": Renaming(), "forecaster": Autoregressive()}).trust("s")
    assert trust["center"].iloc[24:].min() > 0.5


class Joint(Forecaster):
    """Knows that the first two factors move together in even years and apart in odd ones."""

    sign: int = 1

    def forecast(self, history, rng):
        year = (history.index[-1] + pd.Timedelta(days=15)).year
        correlation = np.eye(history.shape[1])
        correlation[0, 1] = correlation[1, 0] = self.sign * 0.9 * (-1) ** year
        spread = history.std().to_numpy()
        joint = pd.DataFrame(correlation * np.outer(spread, spread), *[history.columns] * 2)
        return normal_forecast(history.mean().to_numpy(), spread, history.columns, joint)


def test_a_joint_covariance_counts_if_it_has_been_right():
    table = planted_returns(2, factors=3, periods=110, sharpe=0)
    table /= table.std() / 0.03
    table["f01"] = 0.9 * (-1.0) ** table.index.year * table["f00"] + 0.44 * table["f01"]
    result = run(table + 0.01, right={"forecaster": Joint()}, wrong={"forecaster": Joint(sign=-1)})
    assert result.trust("right")["correlation"].iloc[-1] > 0.5
    assert result.trust("wrong")["correlation"].iloc[-1] == 0
    assert result.summary()["volatility"].idxmin() == "right"
