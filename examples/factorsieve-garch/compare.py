"""Rank factors by their GARCH uncertainty, and by the bootstrap's, on a simulated market."""

from factorsieve import Strategy, backtest, simulate_market
from factorsieve_adapters import read_panel

table = simulate_market(assets=200, periods=120, characteristics=8, seed=0)
panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
strategies = {
    name: Strategy(generator="managed", forecaster=name) for name in ("garch", "bootstrap")
}
result = backtest(panel, strategies, start=panel.dates[60], cost_bps=10)
print(result.summary()[["sharpe", "volatility", "turnover"]].round(2))
print(f"Fallbacks: {result.repairs['times'].sum()}")
