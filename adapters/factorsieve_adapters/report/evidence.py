"""The tests behind the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from factorsieve import Result
from factorsieve.engine import BENCHMARK
from factorsieve.results import quick_block_size, quick_resamples
from factorsieve_adapters.report.lineup import (
    CONTROL,
    aiming_at,
    benchmarks,
    ruined,
    seeks_low_risk,
)

LEVEL = 0.05


@dataclass(frozen=True)
class Evidence:
    """Bootstrap tests of a measure. For the information ratio, the returns are active ones."""

    result: Result
    measure: Literal["net Sharpe ratio", "volatility", "information ratio"]

    @classmethod
    def of(cls, result: Result) -> "Evidence":
        """By volatility in a minimum-variance study, and otherwise by the Sharpe ratio."""
        return cls(result, "volatility" if seeks_low_risk(result) else "net Sharpe ratio")

    @classmethod
    def against_benchmarks(cls, result: Result) -> "Evidence | None":
        """Of the strategies that are judged against a benchmark, if there are any."""
        if (indices := benchmarks(result)).empty:
            return None
        yardsticks = dict.fromkeys(aiming_at(result, "index"), "index")
        own = replace(
            result,
            returns=(result.returns[indices.columns] - indices).clip(lower=-1),
            market=result.market[["risk_free"]] * 0,
            benchmark_returns=result.benchmark_returns[:0],
            data=result.data | {"goals": yardsticks},
        )
        return cls(own, "information ratio")

    @property
    def low_risk(self) -> bool:
        """Whether less is better."""
        return self.measure == "volatility"

    @property
    def form(self) -> str:
        """The format of its numbers."""
        return ".1%" if self.low_risk else ".2f"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The net metrics."""
        return self.result.summary()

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
        kinds = self.result.data["factor_kinds"] if self.low_risk else {}
        rivals = [CONTROL, *(name for name, kind in kinds.items() if kind == "observed")]
        rivals = [name for name in rivals if name in names and len(names) > 1]
        return [*rivals[:1], *self.result.market.columns.intersection([BENCHMARK])]

    def levels(self, names: Sequence[str]) -> pd.DataFrame:
        """Each strategy's `estimate`, in an interval from `low` to `high`."""
        tests = self.own.loc[list(names)]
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

    @cached_property
    def own(self) -> pd.DataFrame:
        """Each strategy's test against zero."""
        return self._compare(None)

    def _compare(self, baseline: str | None) -> pd.DataFrame:
        return self.result.compare(
            baseline,
            "variance" if self.low_risk else "sharpe",
            block_size=self.block_size,
            resamples=self.resamples,
        )
