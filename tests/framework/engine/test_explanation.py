from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

from factorsieve import Factors, InputError, PluginError, Result, Strategy, backtest, hookimpl
from factorsieve.engine import explanation as explaining
from factorsieve_plugins import IPCA
from markets import assert_same, returns_panel, returns_table, stock_panel, stock_table

RATE = 1.03 ** (1 / 12) - 1


def keeping_all(generator, allocator="tangency", **parts):
    return Strategy(generator=generator, selector="all", allocator=allocator, **parts)


class Fits(dict):
    @hookimpl
    def factorsieve_fit_done(self, date, model):
        self[date] = model

    def on(self, date):
        return self[max(each for each in self if each <= date)]

    __hash__ = object.__hash__


def with_function(function):
    """IPCA, with `function(model, z)` as its `loadings_from`."""

    class Model:
        def __init__(self, inner):
            self.inner = inner

        def factors(self, panel):
            whole = self.inner.factors(panel)
            return Factors(
                whole.returns,
                portfolios=whole.portfolios,
                loadings=whole.loadings,
                loadings_from=lambda z: function(self.inner, z),
            )

    class Wrapped(IPCA):
        def fit(self, panel, previous, rng):
            return Model(super().fit(panel, previous, rng))

    return {"s": keeping_all(Wrapped(factors=2))}


def test_ipca_against_regressions_on_the_raw_table():
    table, fits = stock_table(), Fits()
    table.loc[::17, "next_return"] = np.nan
    result = backtest(
        stock_panel(table, risk_free=0.03),
        {"s": keeping_all(IPCA(factors=2), refit_every=5)},
        start="2002-01",
        end="2003-10",
        explain=True,
        observers=[fits],
    )
    names = ["c1", "c2", "c3", "c4"]
    sections = {
        date: (
            (2 * rows[names].rank() / (len(rows) + 1) - 1).assign(constant=1.0),
            rows["next_return"] - RATE,
        )
        for date, rows in table.groupby("date")
    }
    sums = {}
    for date, earned in zip(result.kappa.index, result.returns.index, strict=False):
        gamma, (z, r) = fits.on(date).gamma, sections[date]
        *history, realised = (
            np.linalg.lstsq(ranks @ gamma, returns.fillna(0))[0]
            for day, (ranks, returns) in sections.items()
            if day <= date
        )
        errors = {name: r - z.assign(**{name: 0.0}) @ gamma @ realised for name in names}
        errors["total"] = r - z @ gamma @ realised
        errors["predictive"] = r - z @ gamma @ np.mean(history, axis=0)
        sums[earned] = (pd.DataFrame(errors | {"r": r}) ** 2).sum().to_dict() | {"n": r.count()}
    sums = pd.DataFrame(sums).T
    for period in [(None, None), ("2002-06", "2003-01")]:
        total = sums.loc[slice(*period)].sum()
        expected = [*(1 - total[["total", "predictive"]] / total["r"]), total["n"]]
        assert result.r_squared(*period).loc["s"].tolist() == pytest.approx(expected, abs=1e-6)
    falls = (sums[names].sum() - sums["total"].sum()) / sums["r"].sum()
    assert result.importance("s").to_dict() == pytest.approx(falls.to_dict(), abs=1e-6)
    assert result.importance("s").is_monotonic_decreasing


def test_observed_factors_against_rolling_regressions():
    returns, factors = returns_table(), returns_table(assets=2, seed=1)
    strategies = {
        "s": keeping_all("observed", "min_variance", window=36, refit_every=1),
        "equal": Strategy(allocator="equal_weight"),
    }
    panel = returns_panel(returns, factors=factors)
    result = backtest(panel, strategies, start="2004-01", explain=True)
    r, f, errors = returns.to_numpy(), factors.to_numpy(), []
    for t in range(48, 60):
        slopes = np.linalg.lstsq(np.c_[np.ones(36), f[t - 36 : t]], r[t - 36 : t])[0][1:]
        errors.append([r[t] - f[t] @ slopes, r[t] - f[t - 36 : t].mean(axis=0) @ slopes])
    expected = 1 - np.square(errors).sum(axis=(0, 2)) / np.square(r[48:]).sum()
    assert result.r_squared().to_numpy().tolist() == [pytest.approx([*expected, 144])]
    for name in strategies:
        with pytest.raises(InputError, match="function of the characteristics"):
            result.importance(name)


@pytest.mark.parametrize(
    "generator",
    [
        "managed",
        {"use": "ipca", "factors": 4},
        {"use": "cae", "factors": 4, "experts": 2, "max_epochs": 30, "learning_rate": 0.01},
    ],
    ids=["managed", "ipca", "cae"],
)
def test_the_characteristics_behind_the_loadings_matter_most(generator):
    panel = stock_panel(stock_table(assets=300, periods=96, characteristics=8))
    strategies = {"s": keeping_all(generator, refit_every=36)}
    result = backtest(panel, strategies, start="2005-01", explain=True)
    importance = result.importance("s")
    assert set(importance.index[:3]) == {"c1", "c2", "c3"}
    assert importance[["c5", "c6", "c7", "c8"]].max() < 0.2 * importance.iloc[0]
    assert 0.2 < result.r_squared()["total"]["s"] < 0.4


def test_importance_is_measured_on_a_bounded_sample(monkeypatch):
    rows = []

    def counted(model, z):
        rows.append(len(z))
        return model.loadings_from(z)

    def run():
        rows.clear()
        panel = stock_panel(stock_table(assets=200))
        return backtest(panel, with_function(counted), start="2002-01", explain=True)

    whole = run()
    monkeypatch.setattr(explaining, "_SAMPLE", 2000)
    monkeypatch.setattr(explaining, "_ROWS_A_CALL", 250)
    sampled = run()
    assert sum(rows) <= 2000 * 5
    assert max(rows) <= 250
    pd.testing.assert_frame_equal(sampled.r_squared(), whole.r_squared())
    assert sampled.importance("s").to_dict() == pytest.approx(
        whole.importance("s").to_dict(), abs=0.015
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda model, z: z, "the shape"), (lambda model, z: np.nan * z[:, :2], "finite")],
)
def test_a_faulty_function_is_laid_at_the_generators_door(function, message):
    with pytest.raises(PluginError, match=f"The generator .* of 's' .*loadings_from .*{message}"):
        backtest(stock_panel(), with_function(function), start="2003-10", explain=True)


def test_a_shared_fit_is_scored_once_and_saved(tmp_path):
    class Unloaded(IPCA):
        provides: ClassVar = frozenset({"portfolios"})

    strategies = {
        "a": keeping_all("managed"),
        "b": Strategy(generator="managed", allocator="tangency"),
        "c": keeping_all(Unloaded(factors=2)),
    }
    result = backtest(stock_panel(), strategies, start="2003-01", explain=True)
    assert set(result.squares["strategy"]) == set(result.importances["strategy"]) == {"a"}
    result.save(tmp_path / "out")
    loaded = Result.load(tmp_path / "out")
    assert_same(loaded, result)
    table = loaded.r_squared()
    assert list(table.index) == ["a", "b"]
    assert table.loc["a"].equals(table.loc["b"])
    assert loaded.importance("b").equals(result.importance("a"))
    with pytest.raises(InputError, match="no 'd'"):
        loaded.importance("d")


def test_without_the_switch_the_error_names_it_and_without_loadings_there_is_no_row():
    equal = {"s": Strategy(allocator="equal_weight")}
    plain = backtest(stock_panel(), equal, start="2003-10")
    for ask in (plain.r_squared, lambda: plain.importance("s")):
        with pytest.raises(InputError, match="explain=True"):
            ask()
    assert backtest(stock_panel(), equal, start="2003-10", explain=True).r_squared().empty


def test_the_market_factor_has_no_tilt():
    result = backtest(stock_panel(), {"s": Strategy(generator="managed")}, start="2003-10")
    tilts = result.tilts("s")
    assert not tilts["constant"].any()
    assert tilts.loc["c1", "c1"] ** 2 > 0.9
