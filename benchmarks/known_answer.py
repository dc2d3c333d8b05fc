"""Gu, Kelly and Xiu's simulation: test total R² of IPCA and the CAE, beside the true model's.

python benchmarks/known_answer.py [--seeds 30] [--first-seed 0]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import rankdata

from factorsieve_adapters import read_panel
from factorsieve_plugins import CAE, IPCA

ASSETS, THIRD, CHARACTERISTICS = 200, 60, 50
# The panel holds a tenth of each return, so that none is below −100%. R² does not depend on the
# scale, and L1 scales as variance does.
SCALE = 0.1
# Chosen for the last model, on seeds 100 to 102. The other CAE has the default L1.
SETTINGS = {"factors": 3, "hidden": (32,), "validation": THIRD, "tolerance": 0}
MODELS = {
    "ipca": IPCA(factors=3, constant=False),
    "cae": CAE(**SETTINGS, l1=1e-6 * SCALE**2),
    "cae, factors from loadings": CAE(**SETTINGS, l1=1e-4 * SCALE**2, factors_from="loadings"),
}


def market(case, seed):
    """The panel, and what the true loadings and factors leave of each return."""
    rng, shape = np.random.default_rng(seed), (3 * THIRD, ASSETS)
    levels = [
        lfilter([1], [1, -persistence], rng.standard_normal(shape), axis=0)
        for persistence in rng.uniform(0.9, 1, CHARACTERISTICS)
    ]
    ranks = 2 * rankdata(levels, axis=2) / (ASSETS + 1) - 1
    a, b, c = ranks[:3]
    loadings = [1.2 * a, b, 0.8 * c] if case == "a" else [a**2, 2 * a * b, 0.6 * np.sign(c)]
    factors = rng.normal(0.03, 0.1, (3, shape[0])) + rng.normal(0, 0.01, (3, shape[0]))
    noise = 0.1 * rng.standard_t(5, shape)
    returns = np.einsum("ktn,kt->tn", loadings, factors) + noise
    table = pd.DataFrame(ranks.reshape(CHARACTERISTICS, -1).T).add_prefix("c")
    table.insert(0, "date", pd.date_range("2000-01-31", periods=shape[0], freq="ME").repeat(ASSETS))
    table["asset"], table["r"] = np.tile(np.arange(ASSETS), shape[0]), SCALE * returns.ravel()
    panel = read_panel(table, kind="forward_returns", asset="asset", value="r")
    return panel, 1 - np.square(noise[-THIRD:]).sum() / np.square(returns[-THIRD:]).sum()


def r_squared(generator, panel, seed):
    """1 − Σ(r − βᵀf)²/Σr² over the last third, from one fit on the first two."""
    past = panel.until(panel.periods[2 * THIRD - 1].date)
    model = generator.fit(past, None, np.random.default_rng(seed))
    history, errors, total = model.factors(panel).returns.to_numpy(), 0, 0
    loadings_from = model.factors(past).loadings_from
    for period, factors in zip(panel.periods[-THIRD:], history[-THIRD:], strict=True):
        errors += np.square(period.returns - loadings_from(period.section.ranked) @ factors).sum()
        total += np.square(period.returns).sum()
    return 1 - errors / total


def study(case, seeds, models=MODELS):
    """Seeds × models."""
    rows = []
    for seed in seeds:
        panel, true = market(case, seed)
        fits = {name: r_squared(model, panel, seed) for name, model in models.items()}
        rows.append({"true model": true} | fits)
    return 100 * pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for case in "ab":
        table = study(case, range(options.first_seed, options.first_seed + options.seeds))
        print(f"case ({case}), R² in percent\n{table.agg(['mean', 'sem']).T.round(1)}", flush=True)
