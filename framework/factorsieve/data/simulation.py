"""A simulated stock market, for the demo, tests and benchmarks. It says nothing about real ones."""

from itertools import pairwise

import numpy as np
import pandas as pd


def simulate_market(
    assets: int = 300, periods: int = 180, characteristics: int = 12, seed: int = 0
) -> pd.DataFrame:
    """A long monthly table: `date`, `asset`, `next_return`, and characteristics `c1`, `c2`, ...

    Returns are a market factor, five priced factors and heavy-tailed noise. Loadings on the
    priced factors are functions of the first few characteristics, two of them non-linear; the
    other characteristics are noise. About a fifth of the assets enter late or leave early.
    """
    rng = np.random.default_rng(seed)
    persistence = rng.uniform(0.9, 0.99, characteristics).astype(np.float32)
    levels = rng.standard_normal((periods, assets, characteristics), dtype=np.float32)
    for before, now in pairwise(levels):
        now[:] = persistence * before + np.sqrt(1 - persistence**2) * now

    a, b, c, d = (np.tanh(levels[..., i % characteristics]) for i in range(4))
    loadings = np.stack([1 + 0.3 * a, a, b, c, np.abs(d) - 0.55, b * c], axis=-1)
    means = [0.006, 0.004, 0.004, 0.002, 0.004, 0.004]
    factors = rng.normal(means, [0.045, 0.02, 0.015, 0.03, 0.02, 0.02], (periods, 6))
    returns = np.einsum("tnk,tk->tn", loadings, factors) + 0.06 * rng.standard_t(5, a.shape)

    enters = np.where(rng.random(assets) < 0.1, rng.integers(0, periods // 2, assets), 0)
    leaves = np.where(
        rng.random(assets) < 0.1, rng.integers(periods // 2, periods, assets), periods
    )
    times = np.arange(periods)[:, None]
    t, n = np.nonzero((enters <= times) & (times < leaves))
    table = pd.DataFrame(levels[t, n], columns=[f"c{i + 1}" for i in range(characteristics)])
    names = pd.Index([f"SIM{i:05d}" for i in range(assets)])
    table.insert(0, "date", pd.date_range("2000-01-31", periods=periods, freq="ME")[t])
    table.insert(1, "asset", names[n])
    table.insert(2, "next_return", np.maximum(returns[t, n], -0.95))
    return table
