from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from factorsieve import Ensemble, InputError, Result, Strategy, backtest, combine, judge
from factorsieve.results.overfitting import overfitting_probability
from factorsieve_adapters.cli import main
from markets import month_ends, returns_panel, returns_table, stock_table


@pytest.fixture(scope="module")
def made_up():
    """A result with the given returns, and the given settings for each strategy."""
    base = backtest(returns_panel(), {"s": Strategy(allocator="equal_weight")}, start=2004)

    def result(values, settings=None, goal="return"):
        settings = settings or {f"s{i}": {"draw": i} for i in range(values.shape[1])}
        returns = pd.DataFrame(values, month_ends(len(values)), list(settings))
        return replace(
            base,
            returns=returns,
            turnover=0 * returns,
            market=pd.DataFrame({"risk_free": 0.0}, returns.index),
            settings=base.settings | {"strategies": settings},
            data=base.data | {"goals": dict.fromkeys(settings, goal)},
        )

    return result


def noise(seed, periods=120, count=100):
    return np.random.default_rng(seed).normal(0, 0.03, (periods, count))


def test_the_probability_of_overfitting_follows_the_paper():
    values = noise(0, 32, 6) + np.linspace(0, 0.01, 6)
    blocks, below = np.arange(32) // 2, []
    for half in combinations(range(16), 8):
        chosen = np.isin(blocks, half)
        inside, outside = (
            v.mean(axis=0) / v.std(axis=0) for v in (values[chosen], values[~chosen])
        )
        share = (outside <= outside[inside.argmax()]).sum() / 7
        below.append(np.log(share / (1 - share)) <= 0)
    assert overfitting_probability(values) == pytest.approx(np.mean(below))


def test_noise_is_no_discovery_and_a_real_strategy_among_it_is(made_up):
    assert np.mean([overfitting_probability(noise(s, count=20)) for s in range(20)]) == (
        pytest.approx(0.5, abs=0.1)
    )
    values = noise(0, count=40)
    nothing = judge(made_up(values))
    assert nothing.discoveries == []
    assert "no discovery" in repr(nothing)
    assert len(nothing.tied) > 35
    values[:, 7] += 0.025
    found = judge(made_up(values))
    assert found.discoveries == found.tied == ["s7"]
    assert found.overfitting < 0.05
    assert found.deflated_sharpe > 0.95


def test_seeds_are_repetitions_and_the_luckiest_does_not_lead(made_up):
    means = {"a": [0.1, 0.1, 0.7], "b": [0.35, 0.4, 0.45]}
    settings = {
        f"g[forecaster={name},seed={seed}]": {"forecaster": {"use": name}, "seed": seed}
        for name in means
        for seed in range(3)
    }
    values = noise(0, count=6)
    values = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    found = judge(made_up(0.03 * (values + np.ravel([*means.values()]) / 12**0.5), settings))
    assert found.best == "g[forecaster=b]"
    assert found.table.loc[found.best, ["seeds", "score", "low", "high"]].tolist() == (
        pytest.approx([3, 0.4, 0.35, 0.45])
    )
    assert found.effects["setting"].tolist() == ["seed", "forecaster"]
    assert found.effects["gap"].tolist() == pytest.approx([0.35, 0.1])
    assert found.effects["share"].tolist() == pytest.approx([0.245 / 0.26, 0.015 / 0.26])
    assert "the seed mattered more than any setting" in found.sentences()[-1]


def test_low_risk_strategies_are_judged_by_their_volatility(made_up):
    found = judge(made_up(noise(0, count=3) * [1, 0.4, 1], goal="risk"))
    assert (found.measure, found.tied) == ("volatility", ["s1"])


def test_a_baseline_takes_out_what_all_share(made_up):
    result = made_up(0.2 * noise(0, count=4) + 0.02 + noise(1, count=1))
    assert len(judge(result).discoveries) == 4
    assert judge(result, baseline="s0").discoveries == []
    with pytest.raises(InputError, match="'s0' has no benchmark"):
        judge(result, baseline="benchmark")


def test_a_strategy_that_lost_everything_is_no_winner(made_up):
    values = noise(0, count=2) + np.array([0.1, 0])
    values[-1, 0] = -1
    found = judge(made_up(values))
    assert (found.best, found.discoveries) == ("s1", [])


def test_flat_twin_and_short_returns_give_a_verdict(made_up):
    values = noise(0, count=3) * [1, 0, 1]
    assert np.isnan(judge(made_up(values[:, [0, 1, 0]])).table["score"].iloc[-1])
    assert "never vary" in judge(made_up(0 * values)).sentences()[0]
    assert "show nothing" in judge(made_up(values[:10])).sentences()[-1]
    with pytest.raises(InputError, match="No result has 't'"):
        judge(made_up(values), ["t"])


def test_a_grid_is_judged_by_run_by_judge_and_combined_by_its_base_name(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    stock_table(assets=20).to_parquet("stocks.parquet")
    (tmp_path / "grid.toml").write_text("""
        data = { path = "stocks.parquet", kind = "forward_returns", asset = "asset", value = "next_return" }
        backtest = { start = "2002-01" }
        [strategies.g]
        generator = { use = "pca", factors = { grid = [2, 3] } }
        selector = { use = "fixed", kappa = 1 }
        ranker = "random"
        allocator = "tangency"
        refit_every = 24
    """)  # noqa: E501
    for seed in "01":
        assert main(["run", "grid.toml", "--out", seed, "--set", f"backtest.seed={seed}"]) == 0
    assert "probability of overfitting" in capsys.readouterr().out
    assert main(["judge", "0", "1"]) == 0
    said = capsys.readouterr().out
    assert "on average over 2 seeds" in said
    assert "g.generator.factors" in said
    mixed = combine({"0": Result.load("0")}, {"all": Ensemble(members=["g"])})
    assert mixed.member_weights("all").columns.tolist() == ["g[factors=2]", "g[factors=3]"]
    assert judge(mixed).effects["setting"].tolist() == ["factors"]


def test_funds_are_judged_against_their_mandates_benchmark(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (returns_table(assets=5, periods=40) + 0.03).to_csv("returns.csv")
    (tmp_path / "funds.toml").write_text("""
        data = { path = "returns.csv", kind = "returns", risk_free = 0.05 }
        backtest = { start = "2001-03" }
        [strategies.f]
        allocator = { use = "faulty:Only", asset = { grid = ["A000", "A001"] } }
        mandate = { long_only = true, benchmark = "equal_weight" }
    """)
    assert main(["run", "funds.toml", "--out", "out"]) == 0
    assert "By information ratio" in capsys.readouterr().out
    result = Result.load("out")
    active = result.returns.sub(result.benchmark_of("f[asset=A000]"), axis=0)
    scores = judge(result, baseline="benchmark").table["score"]
    assert scores.to_dict() == pytest.approx((active.mean() / active.std() * 12**0.5).to_dict())
