"""A small version of the recommended set on a simulated market."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from factorsieve import InputError, Result, backtest, recommended, simulate_market
from factorsieve_adapters.reading import read_panel
from factorsieve_plugins import CAE, Chronos

LABEL = "A SIMULATED market of 400 stocks. These numbers say nothing about real ones."


def run_demo(say: Callable[[str], None], observers: Iterable[object] = ()) -> Result:
    """Run it with a small Chronos model or, if that cannot be had, without, and `say` so."""
    table = simulate_market(assets=400, periods=180)
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    chronos: Chronos | None
    notes = [LABEL]
    try:
        chronos = Chronos(model="amazon/chronos-bolt-tiny")
        chronos.check(panel)
    except InputError as error:
        chronos = None
        notes.append(f"The demo left Chronos out: {error}")
    for note in notes:
        say(note)
    strategies = recommended(CAE(factors=10, experts=8), chronos)
    result = backtest(
        panel, strategies, start="2007-01", sell_on_exit=True, controls=19, observers=observers
    )
    return replace(result, data=result.data | {"notes": notes})
