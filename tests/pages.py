"""Results for the report's tests, and its page as text."""

import re
from html import unescape

import pandas as pd

from factorsieve import Strategy, backtest
from factorsieve_adapters.report import report_files
from fixed_weights import hold
from markets import month_ends, returns_panel

SCRIPT = "<script>window.injected=1</script>"
IMAGE = '"><img src=x onerror="window.injected=1">'
EQUAL = Strategy(allocator="equal_weight")


def earning(returns, benchmark=None, *, long_only=False, ensembles=None):
    """The result of strategies that each earn these returns."""
    table = pd.DataFrame(returns)
    dates = month_ends(len(table) + 1)
    table = table.set_axis(dates[1:]).reindex(dates, fill_value=0.0)
    short = {} if long_only else {"idle": -0.1}
    strategies = {name: hold(**{name: 1} | short) for name in table} | (ensembles or {})
    index = {} if benchmark is None else {"benchmark": pd.Series([0, *benchmark], dates)}
    panel = returns_panel(table.assign(idle=0.0), **index)
    return backtest(panel, strategies, start=f"{dates[1]:%F}", cost_bps=0)


def page(result, **options):
    """The page as a reader without scripts has it."""
    html = report_files(result, **options)["report.html"]
    return unescape(re.sub("<script.*?</script>", "", html, flags=re.S))


def headings(result):
    return [part.partition("</h2>")[0] for part in page(result).split("<h2>")[1:]]
