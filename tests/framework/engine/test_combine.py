import pandas as pd
import pytest

from factorsieve import Ensemble, InputError, Result, Strategy, backtest, combine
from markets import month_ends, stock_panel, stock_table

LIMITED = {"use": "tangency", "max_positions": 20}
PARTS = {
    "a": Strategy(generator="managed", allocator=LIMITED),
    "b": Strategy(generator="pca", allocator=LIMITED),
}


def run(strategies, table=None, **options):
    series = {"risk_free": 0.03, "benchmark": pd.Series(0.01, month_ends(49)).cumsum() / 20}
    options = {"start": "2002-01", "cost_bps": 10} | options
    return backtest(stock_panel(table, **series), strategies, **options)


def test_an_ensemble_of_saved_runs_is_that_of_one_run(tmp_path):
    mix = {"mix": Ensemble(members=["a", "b", "benchmark"])}
    for name, part in PARTS.items():
        run({name: part}).save(tmp_path / name)
    combined = combine({name: Result.load(tmp_path / name) for name in PARTS}, mix)
    together = run(PARTS | mix)
    pd.testing.assert_frame_equal(combined.returns, together.returns, rtol=1e-9)
    pd.testing.assert_frame_equal(combined.weights("mix"), together.weights("mix"))
    combined.save(tmp_path / "mix")
    pd.testing.assert_frame_equal(Result.load(tmp_path / "mix").summary(), together.summary())


def test_runs_combine_over_the_dates_that_they_share():
    results = {
        "x": run({"s": PARTS["a"]}, end="2003-06", sell_on_exit=True),
        "y": run({"s": PARTS["b"]}, start=2003, sell_on_exit=True),
    }
    mix = Ensemble(members=["x/s", "y/s"], combiner="equal_weight", max_positions=None)
    gross = combine(results, {"mix": mix}).gross_returns
    expected = (results["x"].gross_returns["s"] + results["y"].gross_returns["s"]).dropna() / 2
    assert gross["mix"].to_dict() == pytest.approx(expected.to_dict())
    with pytest.raises(InputError, match="has the member 's'"):
        combine(results, {"mix": Ensemble(members=["s"])})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": stock_table(seed=1)}, "disagree on the return"),
        ({"cost_bps": 0}, "differ in cost_bps"),
        ({"start": "2001-06", "end": "2001-11"}, "no period in common"),
    ],
)
def test_runs_that_do_not_belong_together_are_refused(options, message):
    results = {"x": run({"a": PARTS["a"]}), "y": run({"b": PARTS["b"]}, **options)}
    with pytest.raises(InputError, match=message):
        combine(results, {"mix": Ensemble(members=["a", "b"])})


def test_a_mix_is_measured_against_the_benchmark_that_its_members_share():
    fund = {"long_only": True, "benchmark": "equal_weight"}
    parts = {name: Strategy(allocator={"use": "score", "column": name}) for name in ("c1", "c2")}
    funds = {f"fund {n}": Strategy(allocator=s.allocator, mandate=fund) for n, s in parts.items()}
    saved = run(parts | funds, start="2003-06")
    mixes = {"same": Ensemble(members=list(funds)), "not": Ensemble(members=["c1", "fund c2"])}
    combined = combine({"saved": saved}, mixes)
    assert combined.benchmark_of("same").tolist() == saved.benchmark_of("fund c1").tolist()
    assert "not" not in set(combined.benchmark_returns["strategy"])
