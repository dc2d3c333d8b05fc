"""One convex mandate through factorsieve and cvxportfolio: the time, the weights and the costs.

python benchmarks/trader_peer.py [--assets 500 3000]        (needs cvxportfolio 1.5)

Both get the same expected returns and 30-factor risk model, and weigh a spread, impact and a
borrow fee for one period, under caps, gross and net exposure, turnover and ten sectors.
cvxportfolio's time is its policy's alone, once compiled. Ours is everything from the target to
verified weights. Its simulator then books our trades.
"""

import argparse
import time
import warnings

import cvxportfolio as cvx
import numpy as np
import pandas as pd

from factorsieve import Allocator, LowRankCovariance, Outlook, Strategy, backtest
from factorsieve.engine.desk import Desk
from factorsieve_adapters import read_panel

DATES = pd.date_range("2020-01-31", periods=11, freq="ME")
CAPITAL, AVERSION, SPREAD, BORROW = 1e8, 30.0, 5e-4, 50e-4
GROSS, TURNOVER, SECTOR = 2.0, 0.3, 0.02


class World:
    def __init__(self, count):
        rng, self.cap = np.random.default_rng(count), 6 / count
        self.assets = assets = pd.Index([f"S{i:04d}" for i in range(count)])
        self.root = pd.DataFrame(rng.normal([0.04] + [0] * 29, 0.008, (count, 30)), assets)
        self.specific = pd.Series(rng.uniform(0.003, 0.02, count), assets)
        shape = len(DATES), count
        means = rng.normal(0, 0.003, count) + rng.normal(0, 0.002, shape)
        self.means = pd.DataFrame(means, DATES, assets)
        self.returns = self.means + rng.normal(0, 0.08, shape)
        self.volume = pd.Series(rng.lognormal(17, 1, count), assets)
        self.volatility = np.sqrt(self.specific / 21)
        self.sector = pd.Series(rng.integers(0, 10, count), assets)


def ours(world):
    class Given(Allocator):
        @property
        def needs(self):
            return frozenset()

        def allocate(self, panel, factors, forecast, chosen):
            return world.means.loc[panel.date]

        def outlook(self, inputs):
            risk = LowRankCovariance(world.root, world.specific)
            return Outlook(world.means.loc[inputs.panel.date], risk, AVERSION)

    table = world.returns.rename_axis(index="date", columns="asset").stack().reset_index(name="r")
    for name in "volume", "volatility", "sector":
        table[name] = getattr(world, name)[table["asset"]].to_numpy()
    panel = read_panel(table, kind="forward_returns", asset="asset", value="r", characteristics=[])
    sectors = [{"column": "sector", "categorical": True, "min": -SECTOR, "max": SECTOR}]
    limits = {"max_weight": world.cap, "gross": GROSS, "net": 0, "max_turnover": TURNOVER}
    trader = {"use": "optimise", "look_ahead": False}
    fund = Strategy(allocator=Given(), trader=trader, mandate=limits | {"exposures": sectors})
    costs = {"use": "impact", "volume": "volume", "volatility": "volatility"}
    costs |= {"spread_bps": 1e4 * SPREAD, "borrow_bps": 1e4 * BORROW}
    seconds, wanted = [], Desk.wanted

    def timed(*arguments):
        began = time.process_time()
        answer = wanted(*arguments)
        seconds.append(time.process_time() - began)
        return answer

    Desk.wanted = timed
    try:
        result = backtest(panel, {"s": fund}, start=DATES[1], costs=costs, capital=CAPITAL)
    finally:
        Desk.wanted = wanted
    return result, np.median(seconds[1:])


def theirs(world, weights, solver):
    """From our drifted holdings on each date: the median time, and the largest differences."""
    market = cvx.UserProvidedMarketData(
        world.returns.assign(cash=0.0), cash_key="cash", min_history=pd.Timedelta(0)
    )
    trading = {"a": SPREAD, "b": 1.0, "sigma": world.volatility}
    # Its fee is a yearly percentage, which it compounds.
    fee = {"short_fees": 100 * ((1 + BORROW / 12) ** 12 - 1), "periods_per_year": 12}
    sectors = pd.get_dummies(world.sector).astype(float)
    risk = cvx.FactorModelCovariance(F=world.root.T, d=world.specific)
    costs = cvx.TransactionCost(**trading, volume_hat=world.volume) + cvx.HoldingCost(**fee)
    policy = cvx.SinglePeriodOptimization(
        cvx.ReturnsForecast(world.means) - AVERSION / 2 * risk - costs,
        [
            *[cvx.MaxWeights(world.cap), cvx.MinWeights(-world.cap), cvx.LeverageLimit(GROSS)],
            *[cvx.DollarNeutral(), cvx.TurnoverLimit(TURNOVER / 2)],
            *[cvx.FactorMaxLimit(sectors, SECTOR), cvx.FactorMinLimit(sectors, -SECTOR)],
        ],
        include_cash_return=False,
        solver=solver,
    )
    policy.initialize_estimator_recursive(universe=market.full_universe, trading_calendar=DATES)
    volumes = pd.DataFrame([world.volume] * len(DATES), DATES)
    charged = [cvx.TransactionCost(**trading), cvx.HoldingCost(**fee)]
    market = cvx.UserProvidedMarketData(
        market.returns, volumes, cash_key="cash", min_history=pd.Timedelta(0)
    )
    simulator, rows = cvx.MarketSimulator(market_data=market, costs=charged), {}
    for before, date, after in zip(DATES, DATES[1:], DATES[2:], strict=False):
        earned = world.returns.loc[before]
        held = weights.loc[before] * (1 + earned) / (1 + weights.loc[before] @ earned)
        held["cash"] = 1 - held.sum()
        began = time.process_time()
        wanted = policy.values_in_time_recursive(
            t=date,
            current_weights=held,
            current_portfolio_value=CAPITAL,
            past_returns=market.returns.loc[:before],
            past_volumes=volumes.loc[:before],
            current_prices=None,
        )
        seconds, final = time.process_time() - began, weights.loc[date].copy()
        final["cash"] = 1 - final.sum()
        booked = simulator.backtest(cvx.FixedWeights(final), date, after, h=held * CAPITAL).costs
        paid = [booked[name].iloc[0] / CAPITAL for name in ("TransactionCost", "HoldingCost")]
        paid[1] *= 365.24 / 12 / (after - date).days  # it counts days, and we count periods
        rows[after] = seconds, (wanted - final).abs().max(), *paid
    return pd.DataFrame(rows, ["seconds", "weights", "trading", "holding"]).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, nargs="+", default=[500, 3000])
    parser.add_argument("--solver", default="CLARABEL", help="cvxportfolio's")
    options, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for count in options.assets:
        world = World(count)
        result, seconds = ours(world)
        weights = result.weights("s").reindex(columns=world.assets, fill_value=0.0)
        peer = theirs(world, weights, options.solver)
        ledger = result.ledger.set_index("date").loc[peer.index]
        trading = (ledger["spread"] + ledger["impact"]) / (1 + result.gross_returns["s"])
        slower = peer["seconds"][1:].median()
        rows[count] = {
            "factorsieve, ms": 1e3 * seconds,
            "cvxportfolio, ms": 1e3 * slower,
            "times as fast": slower / seconds,
            "largest difference in a weight": peer["weights"].max(),
            "in trading costs, relative": (trading / peer["trading"] - 1).abs().max(),
            "in borrow fees, relative": (ledger["borrow"] / peer["holding"] - 1).abs().max(),
        }
    print(pd.DataFrame(rows).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
