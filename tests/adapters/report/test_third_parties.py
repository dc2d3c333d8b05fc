import re

import pandas as pd

from factorsieve import Allocator, Strategy, backtest
from factorsieve_adapters.report import report_files
from markets import returns_panel, returns_table


class InverseVariance(Allocator):
    goal = "risk"
    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        weights = 1 / panel.returns.var()
        return pd.Series(weights / weights.sum())


def test_a_third_partys_low_risk_allocator_gets_the_report_of_a_built_in_one():
    def headings(allocator):
        parts = {"low": Strategy(allocator=allocator), "flat": Strategy(allocator="equal_weight")}
        result = backtest(returns_panel(returns_table(periods=72)), parts, start="2003")
        return re.findall(r"<h2[^>]*>(.*?)</h2>", report_files(result)["report.html"])

    theirs = headings(InverseVariance())
    assert "Risk" in theirs
    assert theirs == headings({"use": "min_variance", "covariance": "sample"})
