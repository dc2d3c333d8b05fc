"""What the returns do and do not show, in numbers and in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from factorsieve import Result
from factorsieve.engine import BENCHMARK
from factorsieve.results import performance, quick_block_size, quick_resamples
from factorsieve_adapters.report.lineup import CONTROL, best_first, ruined, using
from factorsieve_adapters.report.wording import listed, number

LEVEL = 0.05


@dataclass(frozen=True)
class Evidence:
    """Bootstrap tests of net Sharpe ratios or, if `low_risk`, of volatilities."""

    result: Result
    low_risk: bool

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The net metrics."""
        return self.result.summary()

    @property
    def measure(self) -> str:
        """What is tested, in words."""
        return "volatility" if self.low_risk else "net Sharpe ratio"

    @property
    def block_size(self) -> int:
        """Of every test on the page."""
        return quick_block_size(len(self.result.returns))

    @property
    def resamples(self) -> int:
        """Of every test on the page."""
        return quick_resamples(len(self.result.returns))

    @cached_property
    def baselines(self) -> list[str]:
        """The control and the benchmark. For volatility, observed factors may be the control."""
        names = list(self.result.returns.columns)
        rivals = [CONTROL, *(using(self.result, "generator", "observed") if self.low_risk else ())]
        rivals = [name for name in rivals if name in names and len(names) > 1]
        return [*rivals[:1], *self.result.market.columns.intersection([BENCHMARK])]

    def levels(self, names: Sequence[str]) -> pd.DataFrame:
        """Each strategy's `estimate`, in an interval from `low` to `high`."""
        tests = self._own.loc[list(names)]
        estimate = self.summary.loc[tests.index, "volatility" if self.low_risk else "sharpe"]
        # The tests are of excess returns and divide by n, so they give the width alone.
        reach = tests["high"] - tests["estimate"]
        if self.low_risk:
            low, high = estimate * np.exp(-reach / 2), estimate * np.exp(reach / 2)
        else:
            low, high = estimate - reach, estimate + reach
        return pd.DataFrame({"estimate": estimate, "low": low, "high": high})

    @cached_property
    def against(self) -> dict[str, pd.DataFrame]:
        """By baseline, each other strategy's test, with a `finding` in words."""
        tables = {}
        for baseline in self.baselines:
            tests = self._compare(baseline)
            cases = {
                "not tested": tests["holm"].isna(),
                "ruined": tests.index.isin(ruined(self.result)),
                "no clear difference": tests["holm"] > LEVEL,
                "higher": tests["estimate"] > 0,
            }
            words = np.select([np.asarray(case) for case in cases.values()], list(cases), "lower")
            tables[baseline] = tests.assign(finding=words)
        return tables

    def sentences(self) -> list[str]:
        """The verdict."""
        lost = ruined(self.result)
        order = [name for name in best_first(self.result) if name not in lost]
        said = [f"{listed(lost)} lost everything, and held nothing after."] if lost else []
        said += ["Of the rest, " * bool(lost) + self._about(name) for name in order[:1]]
        for baseline, tests in self.against.items():
            said.append(self._versus(baseline, tests["finding"].drop(lost, errors="ignore")))
        if not self.baselines:
            said.append("There is no benchmark or control to compare with.")
        if len(self.summary) > LEVEL * (self.resamples + 1):
            said.append(
                "With so many strategies, these tests have too few resamples to find a clear "
                "difference even where there is one. Call Result.compare with more."
            )
        if len(order) > 1:
            said.append(f"The best of {len(order)}, picked in hindsight, is likely to flatter.")
        return [sentence for sentence in said if sentence]

    def method(self) -> str:
        """How the intervals and tests were made."""
        return (
            f"Intervals and tests: Ledoit and Wolf's studentised block bootstrap of net excess "
            f"returns, with {self.resamples:,} resamples and a fixed block size of "
            f"{self.block_size}; Result.compare calibrates the size instead. A difference is clear "
            "if p ≤ 0.05 after Holm's correction for the strategies on this page. Intervals are "
            "not corrected, and nothing here allows for settings that were tried in other runs."
        )

    @cached_property
    def _own(self) -> pd.DataFrame:
        return self._compare(None)

    def _compare(self, baseline: str | None) -> pd.DataFrame:
        return self.result.compare(
            baseline,
            "variance" if self.low_risk else "sharpe",
            block_size=self.block_size,
            resamples=self.resamples,
        )

    def _number(self, value: float) -> str:
        return number(value, ".1%" if self.low_risk else ".2f")

    def _about(self, name: str) -> str:
        estimate, low, high = self.levels([name]).iloc[0]
        if np.isnan(estimate):
            return f"{name} has no {self.measure}: its returns are too few, or never vary."
        best = f"the {'lowest' if self.low_risk else 'highest'}" if len(self.summary) > 1 else "a"
        said = f"{name} had {best} {self.measure}"
        said += f"{' of' if best == 'a' else ','} {self._number(estimate)}"
        if np.isnan(low):
            return f"{said}. A test needs 24 periods of returns that vary, so this shows nothing."
        said += f" (95% interval {self._number(low)} to {self._number(high)})."
        if self.low_risk:
            return said
        if self._own["holm"][name] <= LEVEL:
            return f"{said} That is clearly {'above' if estimate > 0 else 'below'} zero."
        if low > 0 or high < 0:
            return f"{said} Allowing for the number tested, that cannot be told from zero."
        return f"{said} That cannot be told from zero."

    def _versus(self, baseline: str, findings: "pd.Series[str]") -> str:
        result, tested = self.result, findings[findings != "not tested"]
        if tested.empty:
            return ""
        returns = (result.market if baseline == BENCHMARK else result.returns)[baseline]
        own = performance(returns, result.periods_per_year, result.market["risk_free"])
        level = self._number(own["volatility" if self.low_risk else "sharpe"])
        rival = f"{'the ' * (baseline in (BENCHMARK, CONTROL))}{baseline} ({level})"
        good, bad = ("lower", "higher") if self.low_risk else ("higher", "lower")
        better, worse, unclear = (
            list(tested.index[tested == word]) for word in (good, bad, "no clear difference")
        )
        subject = listed(better) if better else "No strategy"
        said = f"{subject} had a clearly {good} {self.measure} than {rival}"
        said += f". It was clearly {bad} for {listed(worse)}" if worse else ""
        return said + (f". For {listed(unclear)} the gap could be chance." if unclear else ".")
