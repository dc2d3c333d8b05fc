import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import mean_pinball_loss

from factorsieve import Ensemble, InputError, Strategy, backtest, score
from factorsieve.results import confidence_set
from factorsieve.results.league import league_table
from factorsieve_adapters.cli import main
from factorsieve_plugins import Scaled
from known_factors import Normal, factor_table
from markets import month_ends, returns_panel

TABLE = factor_table(150, 8, persistence=0.4, common=0.3)
TAILS = (0.05, 0.5, 0.95)


@pytest.fixture(scope="module")
def league():
    entrants = {
        "true": Normal(slope=0.4),
        "twin": Normal(slope=0.4),
        "tails": Normal(slope=0.4, levels=TAILS),
        "noisy": Normal(noise=0.5, width=0.5),
        "mean": {"use": "bootstrap", "resamples": 10},
    }
    return score(TABLE, entrants, start="2002-01")


def test_the_figures_match_a_calculation_by_hand(league):
    line, outcomes, centers = league.table.loc["tails"], TABLE[24:], 0.4 * TABLE.shift()[24:]
    rows = league.forecasts.query("strategy == 'tails'")[:24]
    first = Scaled(levels=TAILS).forecast(TABLE[:24], None).quantiles
    np.testing.assert_allclose(rows["baseline"], first.to_numpy().ravel())
    shifts = {0.05: -0.02 * 1.6448536, 0.5: 0, 0.95: 0.02 * 1.6448536}
    losses = [mean_pinball_loss(outcomes, centers + s, alpha=level) for level, s in shifts.items()]
    assert line["pinball"] == pytest.approx(np.mean(losses))
    assert line["gain"] == pytest.approx(1 - line["pinball"] / line["baseline_pinball"])
    inside = (outcomes - centers).abs() <= shifts[0.95]
    assert (line["interval"], line["coverage"]) == pytest.approx((0.9, inside.mean(axis=None)))
    means = TABLE.expanding().mean().shift()[24:]
    errors = [((outcomes - each) ** 2).to_numpy().sum() for each in (centers, means)]
    assert line["center_r_squared"] == pytest.approx(1 - errors[0] / errors[1])
    assert line["dates"] == 126


def test_the_interval_is_near_that_of_newey_and_west(league):
    rows = league.forecasts.query("strategy == 'true'").dropna()
    misses = rows[["baseline", "quantile"]].rsub(rows["outcome"], axis=0)
    losses = np.maximum(misses.mul(rows["level"], axis=0), misses.mul(rows["level"] - 1, axis=0))
    base, own = losses.groupby(rows["date"]).mean().to_numpy().T
    fit = sm.OLS(base - own, np.ones(126)).fit(cov_type="HAC", cov_kwds={"maxlags": 4})
    line = league.table.loc["true"]
    assert line["gain_high"] - line["gain"] == pytest.approx(
        1.96 * fit.bse[0] / base.mean(), rel=0.25
    )


def test_the_best_cannot_be_told_apart_and_the_rest_can(league):
    table = league.table
    assert set(table.index[table["among_best"]]) == {"true", "twin", "tails"}
    assert list(table.index[-3:]) == ["scaled", "noisy", "mean"]
    assert table.loc["true", "center_p_value"] < 0.001 < table.loc["noisy", "center_p_value"]
    assert table.loc["mean", ["gain", "coverage"]].isna().all()
    assert (table["seconds"] > 0).all()


def test_a_constant_factor_does_not_count_as_covered():
    plain, padded = (score(t[:70], Normal()).table for t in (TABLE, TABLE.assign(a=0.0, b=0.01)))
    pd.testing.assert_series_equal(plain["coverage"], padded["coverage"])


def test_copies_of_one_factor_add_no_evidence():
    rng = np.random.default_rng(0)
    columns = {
        name: rng.normal(size=60) for name in ("quantile", "historical", "center", "outcome")
    }
    one = pd.DataFrame(columns).assign(date=month_ends(60), strategy="s", level=0.5, mean=0.0)
    one = one.assign(predictive=True)
    alone, copied = (league_table(pd.concat([one] * n), "historical", {}) for n in (1, 50))
    pd.testing.assert_frame_equal(alone, copied)


def test_a_result_has_the_same_league_but_for_its_baseline(league):
    parts = {"generator": "series", "allocator": "tangency", "selector": "all"}
    strategies = {"true": Strategy(**parts, forecaster=Normal(slope=0.4))}
    result = backtest(returns_panel(TABLE), strategies, start="2002-01")
    same = ["dates", "pinball", "coverage", "center_r_squared"]
    line = result.league().loc["true"]
    assert line[same].tolist() == pytest.approx(league.table.loc["true", same].tolist())
    assert line["baseline_pinball"] == pytest.approx(
        result.calibration()["pinball_historical"].mean()
    )
    assert result.league("2012-01")["p_value"].isna().all()


def test_a_confidence_set_needs_periods_and_takes_many_models():
    losses = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 35)))
    losses[3] += 2
    assert confidence_set(losses[:10]).isna().all()
    assert list(losses.columns[confidence_set(losses, 199) < 0.01]) == [3]


@pytest.mark.parametrize(
    ("data", "forecasters", "message"),
    [
        (TABLE.reset_index(), "scaled", "dates as its index"),
        (TABLE, "scald", "scaled"),
        (TABLE, [], "nothing to score"),
        (TABLE, {"mix": Ensemble(members=["a"])}, "nothing to score"),
    ],
)
def test_bad_input_is_named(data, forecasters, message):
    with pytest.raises(InputError, match=message):
        score(data, forecasters)


def test_the_command_ranks_each_set_of_factors_and_keeps_other_files(tmp_path, capsys):
    TABLE.to_csv(tmp_path / "returns.csv")
    (file := tmp_path / "study.toml").write_text("""
        data = { path = "returns.csv", kind = "returns" }
        backtest = { start = "2010-01", cost_bps = 20 }
        strategies."=a" = { generator = "series", forecaster = "momentum" }
        strategies.b = { forecaster = "scaled" }
        strategies.index = { allocator = "equal_weight" }
        ensembles.mix = { members = ["=a", "b"] }
    """)
    for _ in range(2):
        assert main(["score", str(file), "--out", str(tmp_path / "out")]) == 0
    table = pd.read_csv(tmp_path / "out" / "league.csv", index_col=0)
    assert set(table.index) == {"'=a", "scaled on series", "b"}
    assert "On the factors of pca, at 30 dates" in capsys.readouterr().out
    (tmp_path / "league.csv").write_text("mine")
    assert main(["score", str(file), "--out", str(tmp_path)]) == 2
    assert (tmp_path / "league.csv").read_text() == "mine"
