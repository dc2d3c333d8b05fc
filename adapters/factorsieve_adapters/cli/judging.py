"""The verdict on a grid at the command line."""

from argparse import Namespace

from rich import box
from rich.table import Table

import factorsieve
from factorsieve import Judgement, Result
from factorsieve_adapters.cli import terminal

_MOST_ROWS = 20


def judge(options: Namespace) -> None:
    """Say whether the best strategy of some saved results is more than the luckiest."""
    results = {folder.as_posix(): Result.load(folder) for folder in options.folders}
    print_judgement(factorsieve.judge(results, options.strategies, baseline=options.baseline))


def print_judgement(judgement: Judgement) -> None:
    """The leading rows, how much each setting matters, and the verdict."""
    output, shown = terminal.console(), judgement.table[:_MOST_ROWS]
    form = "{:.1%}" if judgement.measure == "volatility" else "{:.2f}"
    table = _table("strategy", "seeds", "mean", "range", "turnover", "tied with best", "discovery")
    for name, row in shown.iterrows():
        mean, low, high = (form.format(row[key]) for key in ("score", "low", "high"))
        span = f"{low} to {high}" if row["seeds"] > 1 else ""
        marks = ["yes" if row[key] else "" for key in ("tied", "discovery")]
        table.add_row(str(name), str(row["seeds"]), mean, span, f"{row['turnover']:.2f}", *marks)
    if hidden := len(judgement.table) - len(shown):
        table.add_row(f"and {hidden} more")
    output.print(f"\nBy {judgement.measure}, with seeds as repetitions")
    output.print(table)
    if len(judgement.effects):
        table = _table("setting", "best", "worst", "gap", "share of variance")
        for _, row in judgement.effects.iterrows():
            setting = f"{row['grid']}.{row['setting']}".lstrip(".")
            gap, share = form.format(row["gap"]), f"{row['share']:.0%}"
            table.add_row(setting, row["best"], row["worst"], gap, share)
        output.print(table)
    terminal.say("\n".join(judgement.sentences()))


def _table(first: str, *rest: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(first, overflow="fold")
    for title in rest:
        table.add_column(title, justify="right")
    return table
