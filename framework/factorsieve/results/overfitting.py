"""Whether the best of many strategies is more than the luckiest."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from factorsieve.arrays import Bools, Floats
from factorsieve.results.significance import quick_block_size, quick_resamples

BLOCKS = 16


def overfitting_probability(
    excess: Floats, groups: Sequence[Sequence[int]] | None = None, low_risk: bool = False
) -> float:
    """Bailey, Borwein, López de Prado and Zhu's combinatorially symmetric cross-validation.

    The periods × strategies are cut into 16 blocks of time. For every way of taking half of them,
    the best Sharpe ratio there (or least volatility) is ranked on the other half. The answer is
    how often it falls below the median, a tie counting half. Each of `groups` lists the columns
    that repeat one strategy, whose score is their mean.
    """
    groups = groups or [[column] for column in range(excess.shape[1])]
    if len(groups) < 2 or len(excess) < BLOCKS:
        return np.nan
    centre = excess.mean(axis=0)
    blocks = np.array_split(excess - centre, BLOCKS)
    halves = np.eye(BLOCKS)[list(combinations(range(BLOCKS), BLOCKS // 2))].sum(axis=1)
    counts = (halves @ [len(block) for block in blocks])[:, None]
    means = halves @ [block.sum(axis=0) for block in blocks] / counts
    squares = halves @ [np.square(block).sum(axis=0) for block in blocks] / counts
    spread = np.sqrt(np.maximum(squares - means**2, 0))
    scores = -spread if low_risk else (means + centre) / np.where(spread > 1e-9, spread, np.inf)
    scores = np.column_stack([scores[:, group].mean(axis=1) for group in groups]).round(12)
    # In this order of the halves, each one's complement is as far from the other end.
    others = scores[::-1]
    winners = np.take_along_axis(others, scores.argmax(axis=1)[:, None], axis=1)
    balance = (others > winners).sum(axis=1) - (others < winners).sum(axis=1)
    return float(np.mean((np.sign(balance) + 1) / 2))


def superior(gains: Floats, level: float) -> tuple[float, Bools]:
    """Hansen's test of superior predictive ability, on periods × strategies.

    It gives the p-value of the claim that no column has a positive mean, and the columns that do,
    with a chance of `level` that any of them is wrong.
    """
    found, moves = np.zeros(gains.shape[1], dtype=bool), np.flatnonzero(gains.std(axis=0) > 1e-9)
    if not len(moves):
        return np.nan, found
    from arch.bootstrap import SPA  # it takes over a second to load

    periods, resamples = len(gains), min(quick_resamples(len(gains)), 999)
    size = quick_block_size(periods)
    test = SPA(np.zeros(periods), -gains[:, moves], size, resamples, "circular", seed=0)
    test.compute()
    p_value = (resamples * float(test.pvalues["consistent"]) + 1) / (resamples + 1)
    found[moves[test.better_models(level)]] = p_value <= level
    return p_value, found
