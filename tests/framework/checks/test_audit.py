import pandas as pd
import pytest

import faulty
from factorsieve import Ensemble, Strategy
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
