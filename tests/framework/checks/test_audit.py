import pandas as pd
import pytest

import faulty
from factorsieve import Allocator, Ensemble, Forecast, Forecaster, InputError, Strategy
from factorsieve.checks import audit
from factorsieve_plugins import CAE, AsymmetricAE
from markets import month_ends, stock_panel

SOUND = Strategy(generator="managed")


def test_the_built_ins_pass():
    series = pd.Series(0.002, month_ends(49))
    strategies = {
        "cae": Strategy(generator=CAE(factors=4, experts=2, max_epochs=2)),
        "boost": Strategy(generator="managed", forecaster="quantile_boost", ranker="random"),
        "batched": Strategy(
            generator=AsymmetricAE(max_epochs=3),
            selector="all",
            allocator="min_variance",
            refit_every=4,
        ),
        "large": Strategy(allocator="equal_weight", universe={"largest": 20, "by": "c1"}),
        "mix": Ensemble(members=["cae", "boost", "large", "benchmark"], max_positions=30),
    }
    outcome = audit(stock_panel(risk_free=series, benchmark=series), strategies, start="2002-06")
    assert outcome, outcome
    assert len(outcome.cuts) == 3
    assert "Passed" in str(outcome)
    assert not outcome.unvaried


@pytest.mark.parametrize(
    ("parts", "culprit", "cause"),
    [
        ({"generator": faulty.PooledScale()}, "generator 'faulty:PooledScale'", "sees the future"),
        ({"allocator": faulty.Burrows()}, "allocator 'faulty:Burrows'", "sees the future"),
        ({"forecaster": faulty.GlobalNumpy()}, "forecaster 'faulty:GlobalNumpy'", "second run"),
        ({"forecaster": faulty.RunningMean()}, "forecaster 'faulty:RunningMean'", "keeps state"),
        ({"ranker": faulty.GlobalPython()}, "ranker 'faulty:GlobalPython'", "second run"),
    ],
)
def test_the_first_decision_to_move_and_its_component_are_named(parts, culprit, cause):
    strategies = {"sound": SOUND, "mine": Strategy(**{"generator": "managed"} | parts)}
    outcome = audit(stock_panel(), strategies, start="2003-01", end="2003-11", batch_fits=True)
    assert not outcome
    assert (outcome.strategy, outcome.component) == ("mine", culprit)
    assert outcome.date <= pd.Timestamp("2003-01-31")
    assert cause in str(outcome)


class ReadsAFile(Forecaster):
    stem: str
    table: str = ""

    def forecast(self, history, rng):
        tilt = pd.read_csv(f"{self.stem}.csv")["x"].iloc[-1]
        return Forecast(history.mean() + tilt, history.quantile([0.1, 0.9]))


def test_files_that_a_plugin_reads_are_named(tmp_path):
    read, named = tmp_path / "macro.csv", tmp_path / "macro.parquet"
    read.write_text("x\n0.001\n")
    named.touch()
    forecaster = ReadsAFile(stem=str(tmp_path / "macro"), table=str(named))
    strategy = Strategy(generator="managed", forecaster=forecaster)
    outcome = audit(stock_panel(), {"s": strategy}, start="2003-10", cuts=1)
    assert outcome.unvaried == dict.fromkeys([read.resolve(), named.resolve()], "ReadsAFile")
    assert f"ReadsAFile reads {read.resolve()}, which the audit could not vary" in str(outcome)


class ReadsLaterCovariates(Allocator):
    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        whole = panel._market.covariates
        while whole.base is not None:
            whole = whole.base
        return pd.Series(whole.flat[-1], panel.assets[:1])


def test_covariates_are_altered_too():
    covariates = pd.DataFrame({"x": 0.5}, month_ends(49))
    strategies = {"s": Strategy(allocator=ReadsLaterCovariates())}
    assert not audit(stock_panel(covariates=covariates), strategies, start="2003-10", cuts=1)


def test_absurdly_many_cuts_are_refused():
    with pytest.raises(InputError, match="from 1 to 1000"):
        audit(stock_panel(), {"s": SOUND}, cuts=10**9)
