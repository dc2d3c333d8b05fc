"""A long-only minimum-variance walk-forward, beside other libraries, in one run.

python benchmarks/long_only.py [--case libraries] [--case dense]

Every contender refits five principal components with diagonal residuals on 120 months of a
simulated market. `backtest` is timed on everything, accounting included. A peer is timed on a
plain NumPy estimate of that covariance plus its optimiser, and on its optimiser alone.

Install PyPortfolioOpt and skfolio in an environment of their own: skfolio brings cvxpy-base,
which overwrites the files of cvxpy.
"""

import argparse
import statistics
import time

import cvxpy as cp
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from factorsieve import Strategy, backtest
from factorsieve_adapters import read_panel
from factorsieve_plugins import PCA
from factorsieve_plugins.allocators.min_variance import MinVariance
from factorsieve_plugins.covariances.factor import FactorCovariance

WINDOW, FACTORS, DECISIONS = 120, 5, 100


def simulated_returns(assets):
    rng, periods = np.random.default_rng(0), WINDOW + DECISIONS - 1
    market = np.outer(rng.normal(0.006, 0.045, periods), rng.normal(1, 0.3, assets))
    styles = rng.normal(0, 0.02, (periods, 4)) @ rng.normal(0, 0.7, (4, assets))
    noise = rng.normal(0, rng.uniform(0.04, 0.12, assets), (periods, assets))
    dates = pd.date_range("2000-01", periods=periods, freq="ME")
    return pd.DataFrame(market + styles + noise, dates, [f"A{i:04d}" for i in range(assets)])


def plain_covariance(window):
    """The same model, written independently."""
    deviation = window.std(axis=0, ddof=1)
    scores = (window - window.mean(axis=0)) / deviation
    root = scores.T @ np.linalg.eigh(scores @ scores.T)[1][:, -FACTORS:] / np.sqrt(WINDOW - 1)
    correlation = root @ root.T
    np.fill_diagonal(correlation, 1)
    return correlation * np.outer(deviation, deviation)


def exact_weights(covariance, held):
    """Solve on the assets held, and prove that to be the optimum by its KKT conditions."""
    weights = np.zeros(len(held))
    weights[held] = np.linalg.solve(covariance[np.ix_(held, held)], np.ones(held.sum()))
    assert weights.min() >= 0
    assert (covariance @ weights).min() > 1 - 1e-9
    return weights / weights.sum()


def with_pyportfolioopt(window, covariance):
    from pypfopt import EfficientFrontier

    return np.array(list(EfficientFrontier(None, covariance).min_volatility().values()))


def with_skfolio(window, covariance):
    from skfolio.moments import BaseCovariance
    from skfolio.optimization import MeanRisk
    from skfolio.prior import EmpiricalPrior

    class Given(BaseCovariance):
        def __init__(self):
            super().__init__(nearest=False)

        def fit(self, returns, y=None):
            self.covariance_ = covariance
            return self

    prior = EmpiricalPrior(covariance_estimator=Given())
    return MeanRisk(prior_estimator=prior).fit(window).weights_


def with_dense_cvxpy(window, covariance):
    weights = cp.Variable(len(covariance))
    variance = cp.quad_form(weights, 1e4 * covariance, assume_PSD=True)
    cp.Problem(cp.Minimize(variance), [cp.sum(weights) == 1, weights >= 0]).solve(cp.CLARABEL)
    return weights.value


def timed(function, *arguments):
    start = time.perf_counter()
    answer = function(*arguments)
    return time.perf_counter() - start, answer


def compare(assets, peers, every):
    """Peers solve each `every`-th window; `backtest` runs them all, and is timed five times."""
    table = simulated_returns(assets)
    panel = read_panel(table, kind="returns")
    allocator = MinVariance(covariance=FactorCovariance(), long_only=True)
    strategy = Strategy(generator=PCA(factors=FACTORS), selector="all", allocator=allocator)

    def walk():
        return backtest(panel, {"gmv": strategy}, start=table.index[WINDOW], window=WINDOW)

    ours = walk().weights("gmv").reindex(columns=table.columns).fillna(0).to_numpy()
    seconds = {"factorsieve": [timed(walk)[0] / DECISIONS for _ in range(5)]}
    errors = {"factorsieve": []}
    for t in range(0, DECISIONS, every):
        window = table.to_numpy()[t : t + WINDOW]
        estimating, covariance = timed(plain_covariance, window)
        exact = exact_weights(covariance, ours[t] > 0)
        errors["factorsieve"].append(np.abs(ours[t] - exact).max())
        for name, peer in peers.items():
            elapsed, weights = timed(peer, window, covariance)
            for row, spent in {name: estimating + elapsed, f"{name}, alone": elapsed}.items():
                seconds.setdefault(row, []).append(spent)
                errors.setdefault(row, []).append(np.abs(weights - exact).max())
    # Medians, so that a peer's first call, which imports it, does not count against it.
    medians = {name: statistics.median(values) for name, values in seconds.items()}
    print(f"N = {assets}: ms a decision, multiple of factorsieve, largest error in a weight")
    for name, median in medians.items():
        ratio = median / medians["factorsieve"]
        print(f"  {name:<24}{1e3 * median:10.2f}{ratio:9.1f}{max(errors[name]):10.1e}")


CASES = {
    "libraries": (200, {"PyPortfolioOpt": with_pyportfolioopt, "skfolio": with_skfolio}, 1),
    "dense": (2000, {"dense cvxpy": with_dense_cvxpy}, 34),
}


def run(cases):
    with threadpool_limits(1):
        for case in cases:
            compare(*CASES[case])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES)
    run(parser.parse_args().case or CASES)
