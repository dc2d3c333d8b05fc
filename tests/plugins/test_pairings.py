"""Every generator with every allocator, under adaptive selection."""

import numpy as np
import pandas as pd
import pytest

from factorsieve import InputError, Strategy, backtest
from factorsieve.contracts.registry import installed
from markets import month_ends, returns_panel, stock_panel, stock_table

QUICK = {"factors": 3, "max_epochs": 3, "experts": 2, "alphas": [0.5, 1]}
COVARIANCES = ["factor", "sample", "linear_shrinkage", "nonlinear_shrinkage", "blend"]
ALLOCATORS = {
    **{name: name for name in ("tangency", "sparse_tangency", "mean_variance")},
    **{name: name for name in ("equal_weight", "value_weight")},
    **{name: {"use": "min_variance", "covariance": name} for name in COVARIANCES},
    "long_only": {"use": "min_variance", "long_only": True},
}
GENERATORS = [e for e in installed().entries if (e.kind, e.package) == ("generator", "factorsieve")]


@pytest.mark.parametrize("entry", GENERATORS, ids=lambda entry: entry.name)
def test_it_runs_with_every_allocator(entry):
    cls = entry.load()
    generator = cls(**{key: value for key, value in QUICK.items() if key in cls.model_fields})
    table = stock_table(assets=25).assign(me=lambda rows: np.exp(rows["c1"]))
    observed = pd.DataFrame(np.random.default_rng(0).normal(0, 0.03, (49, 3)), month_ends(49))
    common = {"generator": generator, "selector": {"use": "adaptive", "lookback": 2}}
    strategies = {
        name: Strategy(**common, allocator=allocator)
        for name, allocator in ALLOCATORS.items()
        if "tangency" not in name or "portfolios" in generator.provides
    }
    result = backtest(
        stock_panel(table, factors=observed), strategies, start="2003-08", refit_every=4
    )
    assert result.returns.shape == result.kappa.shape == (6, len(strategies))
    assert result.returns.abs().gt(0).all(axis=None)
    for name in (*COVARIANCES, "long_only", "equal_weight", "value_weight"):
        assert result.weights(name).sum(axis=1).to_numpy() == pytest.approx(1)
    assert result.record("factor").T.nunique().min() > 1


def test_a_pairing_that_cannot_work_is_refused_with_the_reason():
    with pytest.raises(
        InputError, match="portfolios, which the generator 'observed' does not give"
    ):
        Strategy(generator="observed", allocator="tangency")
    reasons = {"cae": "characteristics", "ipca": "characteristics", "observed": "factors"}
    for generator, reason in reasons.items():
        strategy = Strategy(generator=generator, allocator="min_variance")
        with pytest.raises(InputError, match=reason):
            backtest(returns_panel(), {"s": strategy}, start="2003")
