import pytest

import faulty
from factorsieve import CostModel, CostRates, Trader
from factorsieve.checks import check, conformance_test
from factorsieve.contracts.registry import installed

SMALL = {
    "score": {"column": "c1"},
    "impact": {"volume": "dolvol"},
    "cae": {"factors": 6, "experts": 2, "max_epochs": 3},
    "chronos": {"model": "amazon/chronos-bolt-tiny"},
    "quantile_boost": {"trees": 10},
    **{name: {"max_epochs": 20} for name in ("asymmetric_ae", "symmetric_ae", "rank_ae")},
}
BUILT_IN = [e for e in installed().entries if e.package == "factorsieve" and e.name != "gluonts"]


@pytest.mark.parametrize("entry", BUILT_IN, ids=lambda entry: f"{entry.kind}/{entry.name}")
@pytest.mark.usefixtures("forked_kit")
def test_every_built_in_passes(entry):
    findings = check(f"{entry.kind}/{entry.name}", **SMALL.get(entry.name, {}))
    assert len(findings) == 12
    assert [finding for finding in findings if finding.problem] == []


test_a_plain_outside_plugin_passes = conformance_test("faulty:Recent")


@pytest.mark.parametrize(
    ("plugin", "failure", "advice"),
    [
        (faulty.PooledScale, "the fast path agrees", "see the future"),
        (faulty.SloppyNesting, "the fast path agrees", "allocate_nested"),
        (faulty.GlobalNumpy, "the same result from the same seed", "global random generator"),
        (faulty.GlobalPython, "the same result from the same seed", "`rng`"),
        (faulty.RunningMean, "the same result from the same seed", "Keep nothing between calls"),
        (faulty.SwappedFactors, "shapes, labels and finite values", "same order"),
        (faulty.SortedColumns, "indifference to order", "by label"),
        (faulty.EditsItsInput, "inputs left unchanged", "changed its argument history"),
        (faulty.EditsThePanel, "inputs left unchanged", "Work on a copy"),
        (faulty.Crossed, "ordered quantiles", "from_quantiles"),
        (faulty.UnpicklableModel, "pickling", "lambda"),
        (faulty.NeedsAYear, "a short history", "faulty.py, line"),
        (faulty.DividesByDeviation, "constant series", "standard deviation of zero"),
        (faulty.HoldsLeavers, "assets that come and go", "can differ"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.usefixtures("forked_kit")
def test_a_planted_fault_is_named(plugin, failure, advice):
    assert advice in dict(check(plugin))[failure]


@pytest.mark.parametrize("forked", [False, True])
def test_state_that_only_a_new_process_shows_is_named(forked, request):
    if forked:
        request.getfixturevalue("forked_kit")
    assert "new process" in dict(check(faulty.RemembersItsFirstScale))["no state between calls"]


class InPercent(faulty.Recent):
    def forecast(self, history, rng):
        return super().forecast(100 * history, rng)


class InBasisPoints(CostModel):
    def rates(self, panel, capital):
        return CostRates(buy=10, sell=10)


class ForgetsNewcomers(CostModel):
    def rates(self, panel, capital):
        return CostRates(buy=panel.returns.dropna(axis=1).std() / 100, sell=0)


class SellsTheHalted(Trader):
    def rebalance(self, target, holdings, inputs):
        return target.add(inputs.frozen / 2, fill_value=0)


class EditsItsTarget(Trader):
    def rebalance(self, target, holdings, inputs):
        target *= 0.5
        return target


@pytest.mark.parametrize(
    ("plugin", "failure"),
    [
        (InPercent, "answers in decimals"),
        (InBasisPoints, "answers in decimals"),
        (ForgetsNewcomers, "assets that come and go"),
        (SellsTheHalted, "assets that come and go"),
        (EditsItsTarget, "inputs left unchanged"),
    ],
)
def test_a_wrong_unit_or_a_wrong_trade_is_the_only_finding(plugin, failure, monkeypatch):
    monkeypatch.setattr("factorsieve.checks.conformance._in_a_new_process", lambda *_: None)
    assert [name for name, problem in check(plugin) if problem] == [failure]


def test_the_pytest_line_fails_with_the_advice():
    with pytest.raises(AssertionError, match="inputs left unchanged: It changed"):
        conformance_test(faulty.EditsItsInput())()
